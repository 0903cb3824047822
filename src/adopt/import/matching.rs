//! Settles which object each row means, and which files to protect where that stays in doubt.

use std::io::Read;

use blobtend_domain::{ObjectKey, OwnerId, Slot};
use blobtend_projections::{Doubtful, Source};
use blobtend_reconciler::{Control, Phase, Steer, may_heal};
use blobtend_storage::{Place, Sorted, Spool};

use super::entry::{Entry, Image, Object, Table};
use super::heal::restorable;
use super::lookup::{CandidateKey, Hit, Lookup, look_up};
use super::mentions::Mentions;
use super::options::ImportOptions;
use super::reference::{Reading, References, host_of, shown};
use super::report::RefusedRow;
use super::table::{self, Row, TableError};
use crate::off_thread::off_thread;
use crate::{Blobtend, Result};

/// A table as it was read.
#[derive(Default)]
struct Rows {
    numbered: Spool<(u64, Row)>,
    /// What the rows that name no owner and slot hold.
    mentions: Mentions,
    /// The keys of a last row without a line break, each of which may be the start of a longer one.
    cut_off: Vec<ObjectKey>,
}

pub(super) async fn match_table(
    blobtend: &Blobtend,
    input: impl Read + Send + 'static,
    options: &ImportOptions,
    control: &Control,
) -> Result<Table> {
    control.begin(Phase::Reading);
    let (store, own_marks) = (blobtend.store().await?, blobtend.db().marks().await?.known);
    let matcher =
        Matcher { place: store.place().clone(), options: options.clone(), control: control.clone() };
    let reader = matcher.clone();
    let listing = async { Ok(store.sorted_listing(store.prefix(), |_| {}).await?) };
    let ((rows, candidates), listing) = tokio::try_join!(off_thread(move || reader.read(input)), listing)?;
    // After the listing, so that a file which is moved meanwhile is in one of the two.
    let trash = restorable(blobtend.db()).await?;
    off_thread(move || {
        let (candidates, trash) = (candidates.into_sorted()?, trash.into_sorted()?);
        matcher.resolve(rows, look_up(candidates, listing, trash, &matcher.place.prefix, &own_marks)?)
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
                let host = host_of(value);
                for (reading, key) in self.references().keys(value) {
                    rows.cut_off
                        .extend((row.is_unterminated && reading < Reading::Guess).then(|| key.clone()));
                    candidates.push(CandidateKey { key, row: count, reading, host })?;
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
                    let doubtful =
                        |hit: Hit| Doubtful { key: hit.object.key, source: Source::Row, row: None };
                    hits.into_iter().try_for_each(|hit| table.to_protect.push(doubtful(hit)))?;
                    let (owner, value) = (shown(&fault.owner), shown(&value.unwrap_or_default()));
                    table.faulty.push(RefusedRow { line, owner, value, reason: fault.reason })?;
                    continue;
                }
            };
            let has_hits = !hits.is_empty();
            let image = match &value {
                None => Image::None,
                Some(url) if host_of(url).is_some_and(|host| !lookup.hosts.contains(&host)) => {
                    Image::OnAnotherSite(url.clone())
                }
                Some(value) => self.choose(value, hits),
            };
            let image = match image {
                Image::Found(Object { key, trashed_for: Some(former), .. })
                    if !may_heal(&key, &owner, &former) =>
                {
                    Image::in_the_trash(key)
                }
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
            let entry = Entry { owner, slot, line, image };
            if has_hits && let Image::Unusable { keys, .. } = &entry.image {
                keys.iter().try_for_each(|key| table.to_protect.push(entry.doubts(key.clone())))?;
            }
            table.entries.push(entry)?;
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
        let plainest_stored = hits.iter().find(|hit| hit.object.trashed_for.is_none()).map(|hit| hit.reading);
        hits.retain(|hit| {
            hit.object.trashed_for.is_none() || plainest_stored.is_none_or(|stored| hit.reading < stored)
        });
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
    let by_mention = |key| Doubtful { key, source: Source::Mention, row: None };
    let mut first: Option<(ObjectKey, OwnerId, Slot)> = None;
    for row in by_key {
        let (object, line, owner, slot) = row?;
        table.found += 1;
        while let Some(key) = mentioned.next_if(|key| *key <= object.key)? {
            if key != object.key {
                table.to_protect.push(by_mention(key))?;
            }
        }
        let image = match &first {
            Some((key, its_owner, its_slot))
                if *key == object.key && (its_owner, its_slot) != (&owner, &slot) =>
            {
                Image::Shared(object.key)
            }
            _ => {
                first = Some((object.key.clone(), owner.clone(), slot.clone()));
                Image::Found(object)
            }
        };
        let entry = Entry { owner, slot, line, image };
        match &entry.image {
            Image::Shared(key) => table.to_protect.push(entry.doubts(key.clone()))?,
            Image::Found(object) if object.trashed_for.is_some() => table.in_trash.push(entry.clone())?,
            _ => {}
        }
        table.entries.push(entry)?;
    }
    Ok(mentioned.try_for_each(|key| table.to_protect.push(by_mention(key?)))?)
}
