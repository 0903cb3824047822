//! What becomes of each row, and how that adds up.

use blobtend_domain::{Admission, Check, ImportRow, ObjectKey, RowImage, Verification};
use blobtend_projections::Outcome;
use blobtend_storage::{Sorted, Spool};

use super::matching::{Entry, Image, Object};
use super::reference::shown;
use super::{Imported, RefusedRow};
use crate::Result;

pub(super) enum Fate {
    Imported,
    Replaced,
    Cleared,
    Unchanged,
    Empty,
    Outdated,
    /// With the keys that it may mean.
    Refused(RefusedRow, Vec<ObjectKey>),
}

/// Of several rows for one slot, the first stands if all agree. Otherwise none does.
pub(super) fn settle_repeats<'a>(rows: &'a [Entry], fates: &mut Vec<Fate>) -> Option<&'a Entry> {
    let (first, rest) = rows.split_first()?;
    match rest.iter().find(|row| row.image != first.image) {
        None => {
            let repeat =
                |row: &Entry| row.image.objection().map_or(Fate::Unchanged, |reason| row.refused(reason));
            fates.extend(rest.iter().map(repeat));
            Some(first)
        }
        Some(other) => {
            let reason = format!(
                "lines {} and {} give this slot different images; both are protected",
                first.line, other.line
            );
            fates.extend(rows.iter().map(|row| row.refused(&reason)));
            None
        }
    }
}

impl Entry {
    pub(super) fn row(&self) -> ImportRow {
        let image = match self.image.clone() {
            Image::None => RowImage::None,
            Image::Found(Object { key, size, etag }) => {
                RowImage::Seen(Verification { key, size, etag, check: Check::Listing, content: None })
            }
            Image::Shared(key) => RowImage::Unseen(Some(key)),
            Image::Unusable { keys, .. } => RowImage::Unseen(keys.into_iter().next()),
        };
        ImportRow { slot: self.slot.clone(), image }
    }

    pub(super) fn fate_if_unmoved(&self, after: &Outcome) -> Fate {
        match (after.avatar.admit(&self.row(), &after.facts), &self.image) {
            (Admission::Outdated, _) => Fate::Outdated,
            (Admission::Unchanged, Image::Shared(_)) => Fate::Unchanged,
            (_, image) if let Some(reason) = image.objection() => self.refused(reason),
            (Admission::Refused(refusal), _) => self.refused(&format!("{refusal}; the file is protected")),
            (_, Image::None) => Fate::Empty,
            _ => Fate::Unchanged,
        }
    }

    pub(super) fn refused(&self, reason: &str) -> Fate {
        let (value, keys) = self.image.describe();
        Fate::Refused(
            RefusedRow {
                line: self.line,
                owner: shown(self.owner.as_str()),
                value,
                reason: reason.to_owned(),
            },
            keys,
        )
    }
}

impl Imported {
    pub(super) fn count(&mut self, fate: Fate, protected: &mut Spool<ObjectKey>) -> Result<()> {
        match fate {
            Fate::Imported => self.imported += 1,
            Fate::Replaced => (self.imported, self.replaced) = (self.imported + 1, self.replaced + 1),
            Fate::Cleared => self.cleared += 1,
            Fate::Unchanged => self.unchanged += 1,
            Fate::Empty => self.empty += 1,
            Fate::Outdated => self.outdated += 1,
            Fate::Refused(row, keys) => {
                self.refusals.push(row)?;
                keys.into_iter().try_for_each(|key| protected.push(key))?;
            }
        }
        Ok(())
    }

    pub(super) fn conclude(
        mut self,
        mut protected: Sorted<ObjectKey>,
        matched_nothing_in: Option<String>,
    ) -> Result<Self> {
        while let Some(key) = protected.next().transpose()? {
            self.protected += u64::from(protected.peek() != Some(&key));
        }
        self.refused =
            self.rows - (self.imported + self.cleared + self.unchanged + self.empty + self.outdated);
        if let Some(place) = matched_nothing_in {
            self.needs.push(format!(
                "no row matches an object in {place}; check the store, the prefix and the key column"
            ));
        }
        if self.refused > 0 {
            self.needs.push(format!(
                "{} of {} rows were refused; correct them and import again",
                self.refused, self.rows
            ));
        }
        Ok(self)
    }
}
