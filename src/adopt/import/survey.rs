//! Compares a table with the pointers that earlier imports set, before anything changes.

use blobtend_domain::{ObjectKey, OwnerId, Slot};
use blobtend_projections::{Database, ImportedPointer};
use blobtend_reconciler::{Control, Steer};
use blobtend_storage::{Sorted, Spool};

use super::brake::TooManyChanges;
use super::entry::{Entry, Image, Object, Table};
use super::mentions::mentions;
use super::reference::shown;
use crate::Result;

const EXAMPLES: usize = 3;
/// So many changes pass unasked, however few pointers there are.
const FEW_CHANGES: u64 = 10;
/// So does one change for this many pointers.
const POINTERS_PER_CHANGE: u64 = 20;

/// How a table differs from the imported pointers.
#[derive(Default)]
pub(super) struct Survey {
    /// Rows that only repeat their slot's pointer. They have been taken out of the table.
    pub unchanged: u64,
    /// Pointers for which the table has no row.
    pub absent: u64,
    pub absent_examples: Vec<String>,
    /// Pointers whose rows could not be read.
    unreadable: u64,
    changes: TooManyChanges,
}

impl Survey {
    pub async fn of(table: &mut Table, database: &Database, control: &Control) -> Result<Self> {
        let (mut survey, mut pointers) = (Self::default(), database.imported_pointers().await?);
        let mut page = pointers.next_page().await?;
        if page.is_none() {
            return Ok(survey);
        }
        let mut entries = std::mem::take(&mut table.entries).into_sorted()?;
        while let Some(pointers_of_page) = page {
            control.check()?;
            for pointer in pointers_of_page {
                survey.compare(&pointer, &mut entries, table)?;
            }
            page = pointers.next_page().await?;
        }
        move_while(&mut entries, &mut table.entries, |_| true)?;
        Ok(survey)
    }

    /// The brake.
    pub fn check_changes(&self, allowed: Option<u64>) -> Result<(), Box<TooManyChanges>> {
        let most = self.plausible().max(allowed.unwrap_or(0));
        if self.changes.total() > most { Err(self.changes.clone().into()) } else { Ok(()) }
    }

    /// If they are so many that the table is probably another with the same ids.
    pub fn too_many_unreadable(&self) -> Option<u64> {
        Some(self.unreadable).filter(|unreadable| *unreadable > self.plausible())
    }

    fn plausible(&self) -> u64 {
        FEW_CHANGES.max(self.changes.pointers / POINTERS_PER_CHANGE)
    }

    /// Moves the entries up to this pointer's back into the table, unless they have nothing to commit.
    fn compare(
        &mut self,
        pointer: &ImportedPointer,
        entries: &mut Sorted<Entry>,
        table: &mut Table,
    ) -> Result<()> {
        let slot = (&pointer.owner, &pointer.slot);
        let is_its_row = |entry: &Entry| (&entry.owner, &entry.slot) == slot;
        self.changes.pointers += u64::from(pointer.is_selected);
        move_while(entries, &mut table.entries, |entry| (&entry.owner, &entry.slot) < slot)?;
        let Some(mut first) = entries.next_if(is_its_row)? else {
            self.absent += 1;
            add_example(&mut self.absent_examples, || slot_in_words(&pointer.owner, &pointer.slot));
            return Ok(());
        };
        if !pointer.is_selected {
            return Ok(table.entries.push(first)?);
        }
        if let Image::OnAnotherSite(url) = &first.image
            && mentions(url, &pointer.key)
        {
            let reason = format!("it names no key, and may lead to the slot's file, {}", pointer.key);
            first.image = Image::Unusable { value: shown(url), reason, keys: Vec::new() };
        }
        if matches!(first.image, Image::None | Image::OnAnotherSite(_))
            && table.cut_off_at == Some(first.line)
        {
            let reason = "it would clear its slot, but the table ends in it without a line break".into();
            first.image = Image::Unusable { value: String::new(), reason, keys: Vec::new() };
        }

        let (mut is_alone, mut all_agree) = (true, true);
        while let Some(repeat) = entries.next_if(is_its_row)? {
            (is_alone, all_agree) = (false, all_agree && repeat.image == first.image);
            table.entries.push(repeat)?;
        }
        match &first.image {
            Image::Found(object) if is_recorded(object, pointer) && is_alone => {
                self.unchanged += 1;
                return Ok(());
            }
            Image::Found(object) if object.key != pointer.key && all_agree => {
                self.count_change(first.line, pointer, Some(&object.key));
            }
            Image::Shared(key) if *key != pointer.key && all_agree => {
                self.count_change(first.line, pointer, None)
            }
            Image::None | Image::OnAnotherSite(_) if all_agree && table.may_clear() => {
                self.count_change(first.line, pointer, None);
            }
            Image::Unusable { keys, .. } if !keys.contains(&pointer.key) => self.unreadable += 1,
            _ => {}
        }
        Ok(table.entries.push(first)?)
    }

    fn count_change(&mut self, line: u64, pointer: &ImportedPointer, new: Option<&ObjectKey>) {
        let TooManyChanges { replaced, cleared, examples, .. } = &mut self.changes;
        *(if new.is_some() { replaced } else { cleared }) += 1;
        add_example(examples, || {
            let slot = slot_in_words(&pointer.owner, &pointer.slot);
            format!("line {line}, {slot}: {} -> {}", pointer.key, new.map_or("none", ObjectKey::as_str))
        });
    }
}

/// Whether the pointer has this key, with these bytes.
fn is_recorded(object: &Object, pointer: &ImportedPointer) -> bool {
    let has_bytes = |(size, etag): &(u64, Option<String>)| *size == object.size && *etag == object.etag;
    object.key == pointer.key && pointer.file.as_ref().is_some_and(has_bytes)
}

fn move_while(from: &mut Sorted<Entry>, to: &mut Spool<Entry>, test: impl Fn(&Entry) -> bool) -> Result<()> {
    while let Some(entry) = from.next_if(&test)? {
        to.push(entry)?;
    }
    Ok(())
}

fn add_example(examples: &mut Vec<String>, example: impl FnOnce() -> String) {
    examples.extend((examples.len() < EXAMPLES).then(example));
}

fn slot_in_words(owner: &OwnerId, slot: &Slot) -> String {
    let owner = shown(owner.as_str());
    if *slot == Slot::default() { format!("owner {owner}") } else { format!("owner {owner}, slot {slot}") }
}
