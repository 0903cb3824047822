//! Settles which object each row means, and which files to protect where that stays in doubt.

use std::collections::BTreeSet;
use std::io::Read;

use blobtend_domain::{ObjectKey, OwnerId, Slot};
use blobtend_reconciler::{Control, Phase, Steer};
use blobtend_storage::{Place, Sorted, Spool, Store};

use super::entry::{Entry, Image, Object, Table};
use super::lookup::{CandidateKey, Hit, Lookup, look_up};
use super::mentions::Mentions;
use super::options::ImportOptions;
use super::reference::{Reading, References, shown};
use super::report::RefusedRow;
use super::table::{self, Row, TableError};
use crate::Result;
use crate::off_thread::off_thread;

/// A table as it was read.
#[derive(Default)]
struct Rows {
    numbered: Spool<(u64, Row)>,
    /// What the rows that name no owner and slot hold.
    mentions: Mentions,
    /// The keys of a last row without a line break, each of which may be the start of a longer one.
    cut_off: Vec<ObjectKey>,
}

/// `own_marks` tell this database's marks from another's.
pub(super) async fn match_table(
    store: &Store,
    own_marks: BTreeSet<String>,
    input: impl Read + Send + 'static,
    options: &ImportOptions,
    control: &Control,
) -> Result<Table> {
    control.begin(Phase::Reading);
    let matcher =
        Matcher { place: store.place().clone(), options: options.clone(), control: control.clone() };
    let reader = matcher.clone();
    let listing = async { Ok(store.sorted_listing(store.prefix(), |_| {}).await?) };
    let ((rows, candidates), listing) = tokio::try_join!(off_thread(move || reader.read(input)), listing)?;
    off_thread(move || {
        matcher.resolve(rows, look_up(candidates.into_sorted()?, listing, &matcher.place.prefix, &own_marks)?)
    })
    .await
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

    fn read(&self, input: impl Read) -> Result<(Rows, Spool<CandidateKey>)> {
        let (mut rows, mut candidates, mut count) = (Rows::default(), Spool::default(), 0);
        table::read(input, &self.options.columns, &mut |mut row| {
            self.control.check()?;
            self.control.advance(1);
            count += 1;
            // Taken, as thousands of rows wait in memory and each can have many.
            let fragments = row.target.as_mut().err().map(|fault| std::mem::take(&mut fault.fragments));
            for value in row.value.iter().chain(fragments.iter().flatten()) {
                if row.target.is_err() {
                    rows.mentions.add(value)?;
                }
                for (reading, key) in self.references().keys(value) {
                    rows.cut_off
                        .extend((row.is_unterminated && reading < Reading::Guess).then(|| key.clone()));
                    candidates.push(CandidateKey { key, row: count, reading })?;
                }
            }
            Ok(rows.numbered.push((count, row))?)
        })?;
        if count == 0 { Err(TableError::Empty.into()) } else { Ok((rows, candidates)) }
    }

    fn resolve(&self, rows: Rows, lookup: Lookup) -> Result<Table> {
        let Rows { numbered, mut mentions, cut_off } = rows;
        let (mut table, mut by_key) = (Table::default(), Spool::default());
        let (mut all_hits, mut ends_in_a_found_key) = (lookup.hits.into_sorted()?, false);
        for row in numbered.into_sorted()? {
            self.control.check()?;
            let (number, Row { line, target, value, is_unterminated }) = row?;
            let hits = std::iter::from_fn(|| all_hits.next_if(|hit| hit.row == number).transpose())
                .collect::<Result<Vec<_>, _>>()?;
            table.rows += 1;
            (table.cut_off_at, ends_in_a_found_key) = (is_unterminated.then_some(line), false);
            let (owner, slot) = match target {
                Ok(target) => target,
                Err(fault) => {
                    hits.into_iter().try_for_each(|hit| table.to_protect.push(hit.object.key))?;
                    let (owner, value) = (shown(&fault.owner), shown(&value.unwrap_or_default()));
                    table.faulty.push(RefusedRow { line, owner, value, reason: fault.reason })?;
                    continue;
                }
            };
            let has_hits = !hits.is_empty();
            let image = match value.as_deref().map_or(Image::None, |value| self.choose(value, hits)) {
                Image::Found(object) => match lookup.other_databases.folder_of(&object.key) {
                    Some(folder) => in_another_databases_folder(&object.key, folder),
                    None => {
                        ends_in_a_found_key = true;
                        by_key.push((object, line, owner, slot))?;
                        continue;
                    }
                },
                image => value.iter().try_for_each(|value| mentions.add(value)).map(|()| image)?,
            };
            // Here and not with its refusal, as the slot's state may make the row merely outdated.
            if has_hits && let Image::Unusable { keys, .. } = &image {
                keys.iter().try_for_each(|key| table.to_protect.push(key.clone()))?;
            }
            table.entries.push(Entry { owner, slot, line, image })?;
        }
        let mentioned = mentions.among(lookup.unnamed, &cut_off)?;
        if ends_in_a_found_key && !mentioned.has_continuations {
            table.cut_off_at = None;
        }
        share_out(by_key.into_sorted()?, mentioned.keys, &mut table)?;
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

fn in_another_databases_folder(key: &ObjectKey, folder: &str) -> Image {
    let reason = format!("it lies in another database's folder, {folder}; the file is protected");
    Image::Unusable { value: key.to_string(), reason, keys: vec![key.clone()] }
}

/// A key goes to the first row that names it. If another slot names it too, it is protected. So is
/// a mentioned key that no row names.
fn share_out(
    by_key: Sorted<(Object, u64, OwnerId, Slot)>,
    mut mentioned: Sorted<ObjectKey>,
    table: &mut Table,
) -> Result<()> {
    let mut first: Option<(ObjectKey, OwnerId, Slot)> = None;
    for row in by_key {
        let (object, line, owner, slot) = row?;
        table.found += 1;
        while let Some(key) = mentioned.next_if(|key| *key <= object.key)? {
            if key != object.key {
                table.to_protect.push(key)?;
            }
        }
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
    Ok(mentioned.try_for_each(|key| table.to_protect.push(key?))?)
}
