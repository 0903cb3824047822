//! Finds each row's object in one listing, by merging sorted lists.

use std::io::Read;

use blobtend_domain::{ObjectKey, OwnerId, Slot};
use blobtend_reconciler::{Control, Phase};
use blobtend_storage::{Listed, Place, Sorted, Spool, Store};
use serde::{Deserialize, Serialize};

use super::reference::{Reading, References, shown};
use super::table::{self, Row, TableError};
use super::{ImportOptions, RefusedRow};
use crate::Result;
use crate::off_thread::off_thread;

type NumberedRows = Spool<(u64, Row)>;

/// A table that has been read and matched, and has changed nothing yet.
#[derive(Default)]
pub(super) struct Table {
    /// The rows that name an owner and a slot.
    pub entries: Spool<Entry>,
    /// Those that do not.
    pub faulty: Spool<RefusedRow>,
    /// Shared keys, and those that a faulty row may mean.
    pub to_protect: Spool<ObjectKey>,
    pub rows: u64,
    /// The rows whose object was found.
    pub found: u64,
}

/// Sorts by owner and slot.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Entry {
    pub owner: OwnerId,
    pub slot: Slot,
    pub line: u64,
    pub image: Image,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Image {
    None,
    Found(Object),
    /// An earlier row gives the key to another slot.
    Shared(ObjectKey),
    /// `keys` are those that the row may mean, likeliest first.
    Unusable {
        value: String,
        reason: String,
        keys: Vec<ObjectKey>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Object {
    pub key: ObjectKey,
    pub size: u64,
    pub etag: Option<String>,
}

impl Image {
    /// Why it cannot be imported, if that is so.
    pub fn objection(&self) -> Option<&str> {
        match self {
            Self::None | Self::Found(_) => None,
            Self::Shared(_) => Some(
                "an earlier row has the same key, and a key can serve only one slot; the file is protected",
            ),
            Self::Unusable { reason, .. } => Some(reason),
        }
    }

    /// The value for a report, and the keys that it may mean.
    pub fn describe(&self) -> (String, Vec<ObjectKey>) {
        match self.clone() {
            Self::None => (String::new(), Vec::new()),
            Self::Found(Object { key, .. }) | Self::Shared(key) => (key.to_string(), vec![key]),
            Self::Unusable { value, keys, .. } => (value, keys),
        }
    }
}

/// A key that row number `row` may mean.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Wish {
    key: ObjectKey,
    row: u64,
    reading: Reading,
}

/// A wish that the listing has.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Hit {
    row: u64,
    reading: Reading,
    object: Object,
}

pub(super) async fn match_table(
    store: &Store,
    input: impl Read + Send + 'static,
    options: &ImportOptions,
    control: &Control,
) -> Result<Table> {
    control.begin(Phase::Reading);
    let matcher =
        Matcher { place: store.place().clone(), options: options.clone(), control: control.clone() };
    let reader = matcher.clone();
    let listing = async { Ok(store.sorted_listing(store.prefix(), |_| {}).await?) };
    let ((rows, wishes), listing) = tokio::try_join!(off_thread(move || reader.read(input)), listing)?;
    off_thread(move || matcher.resolve(rows.into_sorted()?, grant(wishes.into_sorted()?, listing)?)).await
}

#[derive(Clone)]
struct Matcher {
    place: Place,
    options: ImportOptions,
    control: Control,
}

impl Matcher {
    fn references(&self) -> References<'_> {
        References { place: &self.place, relative: self.options.relative }
    }

    fn read(&self, input: impl Read) -> Result<(NumberedRows, Spool<Wish>)> {
        let (mut rows, mut wishes, mut count) = (Spool::default(), Spool::default(), 0);
        table::read(input, &self.options.columns, &mut |mut row| {
            self.control.check()?;
            self.control.advance(1);
            count += 1;
            // Taken, as thousands of rows wait in memory and each can have many.
            let fragments = row.target.as_mut().err().map(|fault| std::mem::take(&mut fault.fragments));
            for (reading, key) in row
                .value
                .iter()
                .chain(fragments.iter().flatten())
                .flat_map(|value| self.references().keys(value))
            {
                wishes.push(Wish { key, row: count, reading })?;
            }
            Ok(rows.push((count, row))?)
        })?;
        if count == 0 { Err(TableError::Empty.into()) } else { Ok((rows, wishes)) }
    }

    fn resolve(&self, rows: Sorted<(u64, Row)>, mut hits: Sorted<Hit>) -> Result<Table> {
        let (mut table, mut by_key) = (Table::default(), Spool::default());
        for row in rows {
            self.control.check()?;
            let (number, Row { line, target, value }) = row?;
            let hits = std::iter::from_fn(|| hits.next_if(|hit| hit.row == number).transpose())
                .collect::<Result<Vec<_>, _>>()?;
            table.rows += 1;
            let (owner, slot) = match target {
                Ok(target) => target,
                Err(fault) => {
                    hits.into_iter().try_for_each(|hit| table.to_protect.push(hit.object.key))?;
                    let (owner, value) = (shown(&fault.owner), shown(&value.unwrap_or_default()));
                    table.faulty.push(RefusedRow { line, owner, value, reason: fault.reason })?;
                    continue;
                }
            };
            match value.map_or(Image::None, |value| self.choose(&value, hits)) {
                Image::Found(object) => by_key.push((object, line, owner, slot))?,
                image => table.entries.push(Entry { owner, slot, line, image })?,
            }
        }
        share_out(by_key.into_sorted()?, &mut table)?;
        Ok(table)
    }

    /// `hits` are plainest first.
    fn choose(&self, value: &str, mut hits: Vec<Hit>) -> Image {
        let reason = match &hits[..] {
            [guess, ..] if guess.reading == Reading::Guess => {
                let hint = if self.options.relative {
                    ""
                } else {
                    "; if values leave out the prefix, pass --relative"
                };
                format!(
                    "it is not a key under the prefix, though {} is, and is protected{hint}",
                    guess.object.key
                )
            }
            [one, other, ..] if one.reading == other.reading => {
                format!("it could mean {} or {}; both are protected", one.object.key, other.object.key)
            }
            [_, ..] => return Image::Found(hits.swap_remove(0).object),
            [] => {
                // Protected although absent, in case it is restored.
                let likeliest =
                    self.references().keys(value).into_iter().find(|(reading, _)| *reading < Reading::Guess);
                let keys: Vec<_> = likeliest.into_iter().map(|(_, key)| key).collect();
                let reason = if keys.is_empty() {
                    format!("it names no key in {}", self.place)
                } else {
                    "the store has no such object".into()
                };
                return Image::Unusable { value: shown(value), reason, keys };
            }
        };
        Image::Unusable {
            value: shown(value),
            reason,
            keys: hits.into_iter().map(|hit| hit.object.key).collect(),
        }
    }
}

fn grant(wishes: Sorted<Wish>, mut listing: Sorted<Listed>) -> Result<Sorted<Hit>> {
    let mut hits = Spool::default();
    for wish in wishes {
        let Wish { key, row, reading } = wish?;
        while listing.next_if(|entry| entry.name.as_str() < key.as_str())?.is_some() {}
        if let Some(entry) = listing.peek().filter(|entry| entry.name == key.as_str() && entry.is_regular) {
            hits.push(Hit {
                row,
                reading,
                object: Object { key, size: entry.size, etag: entry.etag.clone() },
            })?;
        }
    }
    Ok(hits.into_sorted()?)
}

/// A key goes to the first row that names it. If another slot names it too, it is protected.
fn share_out(by_key: Sorted<(Object, u64, OwnerId, Slot)>, table: &mut Table) -> Result<()> {
    let mut first: Option<(ObjectKey, OwnerId, Slot)> = None;
    for row in by_key {
        let (object, line, owner, slot) = row?;
        table.found += 1;
        let image = match &first {
            Some((key, its_owner, its_slot))
                if *key == object.key && (its_owner, its_slot) != (&owner, &slot) =>
            {
                table.to_protect.push(object.key.clone())?;
                Image::Shared(object.key)
            }
            _ => {
                first = Some((object.key.clone(), owner.clone(), slot.clone()));
                Image::Found(object)
            }
        };
        table.entries.push(Entry { owner, slot, line, image })?;
    }
    Ok(())
}
