//! Legacy objects: finding them, and retiring those whose pointers have moved on.

use std::io::Write;

use blobtend_domain::{
    Check, Grounds, LegacyTemplate, Nominee, ObjectKey, OwnerId, Retirement, Verification,
};
use blobtend_projections::Setting;
use blobtend_storage::{Listed, Sorted, Spool};
use serde::{Deserialize, Serialize};

use crate::decide::Candidate;
use crate::error::Result;
use crate::job::Job;
use crate::report::Label;
use crate::{Control, Kind, Phase, Reconciler, Run, Stopped};

const BATCH: usize = 1_000;

/// How many slots fell back to a legacy key when that was last counted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LegacySlots(pub u64);

impl Setting for LegacySlots {
    const NAME: &'static str = "legacy_slots";
}

/// An object that fits the legacy template.
#[derive(Debug)]
pub struct LegacyObject {
    /// The one whose id is in the key.
    pub owner: OwnerId,
    /// Where it lies.
    pub key: ObjectKey,
    /// What the listing said of it.
    pub listed: Listed,
    /// How far it is on its way out.
    pub state: Retirement,
}

/// Every object that fits the template, with what the log says of its owner.
pub struct Census<'a> {
    reconciler: &'a Reconciler,
    template: &'a LegacyTemplate,
    control: &'a Control,
    listing: Sorted<Listed>,
}

/// Which legacy objects a run may remove.
pub struct RetireOptions {
    /// Say what would happen, and change nothing.
    pub dry_run: bool,
    /// The most objects to delete in this run.
    pub limit: u64,
    /// Also those that were written after their pointer moved.
    pub even_if_overwritten: bool,
    /// Gets one JSON line for each object that no longer serves.
    pub report: Option<Box<dyn Write + Send>>,
}

impl Reconciler {
    /// The owner's legacy object, if there is one in the store.
    pub async fn legacy_object(&self, owner: &OwnerId) -> Result<Option<Verification>> {
        let Some(Listed { name, size, etag, .. }) = self.legacy_entry(owner).await? else { return Ok(None) };
        Ok(Some(Verification { key: name.try_into()?, size, etag, check: Check::Head, content: None }))
    }

    pub(crate) async fn legacy_entry(&self, owner: &OwnerId) -> Result<Option<Listed>> {
        let Some(key) = self.store.legacy().and_then(|template| template.key_of(owner)) else {
            return Ok(None);
        };
        Ok(self.store.head_exactly(&key).await?.map(|seen| seen.into_listed(key.to_string())))
    }

    /// Lists the template's folder, to go through the objects that fit it.
    pub async fn census<'a>(
        &'a self,
        template: &'a LegacyTemplate,
        control: &'a Control,
    ) -> Result<Census<'a>> {
        control.begin(Phase::Listing);
        let listing = self.store.sorted_listing(template.folder(), |listed| control.advance(listed)).await?;
        Ok(Census { reconciler: self, template, control, listing })
    }

    /// Counts the objects that fit a template, and those of them that reads would fall back to.
    pub async fn count_legacy(
        &self,
        template: &LegacyTemplate,
        control: &Control,
    ) -> Result<(u64, LegacySlots)> {
        let (mut census, mut found, mut serving) = (self.census(template, control).await?, 0, 0);
        while let Some(objects) = census.next_batch().await? {
            found += objects.len() as u64;
            serving += objects.iter().filter(|object| object.state == Retirement::Serving).count() as u64;
        }
        Ok((found, LegacySlots(serving)))
    }

    /// Deletes and removes legacy objects, a full window after their pointers moved.
    pub async fn retire(
        &self,
        template: &LegacyTemplate,
        mut options: RetireOptions,
        control: &Control,
    ) -> Result<Run, Stopped> {
        let mut job =
            self.start(if options.dry_run { Kind::DryRetire } else { Kind::Retire }, None, control).await?;
        let report = job.reporting_to(options.report.take());
        let result = control.supervise(job.retire(template, options)).await;
        job.finish_with_report(result, report).await
    }
}

impl Census<'_> {
    /// `None` after the last batch.
    pub async fn next_batch(&mut self) -> Result<Option<Vec<LegacyObject>>> {
        self.control.check()?;
        let entries = self.listing.next_batch(BATCH)?;
        if entries.is_empty() {
            return Ok(None);
        }
        let fitting = entries.into_iter().filter(|entry| entry.is_regular).filter_map(|entry| {
            Some((self.template.owner_of(&entry.name)?, entry.name.parse::<ObjectKey>().ok()?, entry))
        });
        let fitting: Vec<_> = fitting.collect();
        let owned: Vec<_> = fitting.iter().map(|(owner, key, _)| (owner, key)).collect();
        let loaded = self.reconciler.database.load_owners(&owned).await?;
        let judged = fitting.into_iter().zip(loaded).map(|((owner, key, listed), mut loaded)| {
            let facts = &mut loaded.facts;
            facts.now = self.reconciler.store.earlier_clock(facts.now);
            // Without a date, it may have been written just now.
            let modified = listed.modified.unwrap_or(blobtend_domain::Time::MAX_UTC);
            let state = loaded.avatar.retirement(&key, modified, self.reconciler.retention, facts);
            LegacyObject { owner, key, listed, state }
        });
        Ok(Some(judged.collect()))
    }
}

impl Job<'_> {
    /// Keeps the figure in `status` fresh while the old application may still be adding owners.
    pub async fn recount_legacy(&self) -> Result<()> {
        let Some(template) = self.store.legacy() else { return Ok(()) };
        let (_, serving) = self.reconciler.count_legacy(template, self.control).await?;
        Ok(self.database.set(&serving).await?)
    }

    async fn retire(&mut self, template: &LegacyTemplate, options: RetireOptions) -> Result<()> {
        self.claim().await?;
        let (candidates, left) =
            self.nominate_retirees(template, options.limit, options.even_if_overwritten).await?;
        let counts = &self.run.counts;
        if counts.held > 0 {
            let advice =
                "so the old application may still write there; once it does not, pass --even-if-overwritten";
            self.run
                .needs
                .push(format!("{} held: written after their pointers moved, {advice}", counts.held));
        }
        if left > 0 {
            self.run.needs.push(format!("{left} more are due than the limit allows; run it again"));
        }
        if !options.dry_run {
            self.database.set(&LegacySlots(counts.live)).await?;
            self.claim().await?;
        }
        self.carry_out(candidates).await
    }

    /// Also returns how many are due beyond the limit.
    async fn nominate_retirees(
        &mut self,
        template: &LegacyTemplate,
        limit: u64,
        even_if_overwritten: bool,
    ) -> Result<(Spool<Candidate>, u64)> {
        let (mut census, mut candidates, mut due) =
            (self.reconciler.census(template, self.control).await?, Spool::default(), 0);
        while let Some(objects) = census.next_batch().await? {
            self.run.counts.listed += objects.len() as u64;
            for LegacyObject { owner, key, listed: Listed { size, modified, .. }, state } in objects {
                let (label, reason) = match (state, modified) {
                    (Retirement::Serving, _) => {
                        self.run.counts.live += 1;
                        continue;
                    }
                    (Retirement::Kept, _) => {
                        (Label::Foreign, "it is selected, protected, or another owner's")
                    }
                    (Retirement::Waiting, _) | (_, None) => {
                        (Label::Retained, "its pointer moved less than a window ago")
                    }
                    (Retirement::Overwritten, _) if !even_if_overwritten => {
                        (Label::Held, "it was written after its pointer moved")
                    }
                    (Retirement::Overwritten | Retirement::Due, Some(modified)) => {
                        due += 1;
                        if due <= limit {
                            let grounds = Grounds::Retired { modified, even_if_overwritten };
                            candidates.push(Candidate { owner, nominee: Nominee { key, size, grounds } })?;
                            continue;
                        }
                        (Label::Retained, "it is due, and beyond this run's limit")
                    }
                };
                self.note(label, key.as_str(), Some(&owner), size, || reason.to_owned())?;
            }
        }
        Ok((candidates, due.saturating_sub(limit)))
    }
}
