//! Removes everything of one owner, without waiting for the window.

use std::collections::HashSet;

use blobtend_domain::{Command, Event, Grounds, Nominee, ObjectKey, OwnerId, Shape, Standing, Time};
use blobtend_projections::{Answer, Once, Request};
use blobtend_storage::{Listed, Spool};
use futures::TryStreamExt;

use crate::decide::Candidate;
use crate::error::Result;
use crate::job::Job;
use crate::report::Label;
use crate::{Control, Error, Kind, Outcome, Reconciler, Run, Stopped};

const ERASE_AGAIN: &str = "the erase is recorded and the slots are cleared; erase again to remove the bytes";

impl Reconciler {
    /// The commit comes first and needs no proof, so the images stop being served even if the
    /// store is down. It adds no pointer, so there is nothing to warn another database of.
    ///
    /// A repeat of a request takes nothing that came after the first. It answers with the first
    /// run if that was done, and otherwise does what is left.
    pub async fn erase(
        &self,
        owner: &OwnerId,
        once: Option<Once>,
        control: &Control,
    ) -> Result<Run, Stopped> {
        if let Some(once) = &once
            && let answer = self.database.first_answer(owner, once).await.map_err(Error::from)?
            && let Some(first @ Run { outcome: Outcome::Done, .. }) = self.run_of(answer.as_ref()).await?
        {
            return Ok(first);
        }
        let mut job = self.start(Kind::Erase, Some(owner), control).await?;
        let result = control.supervise(job.erase(owner, once)).await;
        job.finish(result).await
    }

    async fn run_of(&self, answer: Option<&Answer>) -> Result<Option<Run>> {
        let Some(id) = answer.and_then(|answer| answer.run) else { return Ok(None) };
        Run::numbered(&self.database, id).await
    }
}

impl Job<'_> {
    async fn erase(&mut self, owner: &OwnerId, once: Option<Once>) -> Result<()> {
        // If the store is down, the recorded erase alone ends the fallback.
        let legacy = self.reconciler.legacy_object(owner).await.unwrap_or_default();
        let command = Command::Erase { run: Some(self.run.id), legacy };
        let request = Request { owner: owner.clone(), command, metadata: self.metadata.clone(), once };
        let outcome = self.database.execute_one(request).await?;
        self.run.erased = true;
        let first_began = match &outcome.earlier {
            Some(answer) => {
                Some(self.reconciler.run_of(Some(answer)).await?.map_or(Time::MIN_UTC, |run| run.started_at))
            }
            None => None,
        };
        for event in outcome.events {
            if let Event::Deleted { key, size, .. } = event {
                self.note(Label::Orphan, key.as_str(), Some(owner), size, String::new)?;
            }
        }
        let is_kept = |key: &&ObjectKey| outcome.avatar.standing(key) != Some(Standing::Deleted);
        for key in outcome.facts.protected.iter().filter(is_kept) {
            self.run.needs.push(format!("{key} is protected, as something else may use it, and was kept"));
        }
        // Before the store is asked anything, so that caches are emptied even while it is down.
        self.tell_hook_of(std::slice::from_ref(owner)).await?;
        let Err(error) = self.remove_erased(owner, first_began).await else { return Ok(()) };
        self.run.needs.push(ERASE_AGAIN.to_owned());
        let Error::Store(why) = error else { return Err(error) };
        // A removal that fails is the operator's concern, and no error of whoever asked.
        self.run.counts.failed = self.database.queue_counts(Some(owner)).await?.waiting.max(1);
        self.run.needs.push(why.to_string());
        Ok(())
    }

    async fn remove_erased(&mut self, owner: &OwnerId, written_by: Option<Time>) -> Result<()> {
        self.reconciler.prove().await?;
        let leftovers = self.leftovers(owner, written_by).await?;
        // Those spared are another owner's by the log, or were uploaded after the erase.
        self.decide(leftovers).await?;
        self.run.searched = true;
        if let kept @ 1.. = self.run.counts.foreign {
            self.run
                .needs
                .push(format!("{kept} in the owner's folder are protected or not blobtend's, and were kept"));
        }
        self.tell_hook_of(std::slice::from_ref(owner)).await?;
        self.remove().await
    }

    /// The owner's legacy object and what lies in their folders, such as uploads never committed.
    async fn leftovers(&mut self, owner: &OwnerId, written_by: Option<Time>) -> Result<Spool<Candidate>> {
        let (mut leftovers, prefix) = (Spool::default(), self.store.prefix());
        let is_newer = |entry: &Listed| {
            written_by.is_some_and(|limit| entry.modified.is_none_or(|written| written > limit))
        };
        let mut nominate = |entry: Listed| {
            let nominee = Nominee { key: entry.name.try_into()?, size: entry.size, grounds: Grounds::Erased };
            Result::<_>::Ok(leftovers.push(Candidate { owner: owner.clone(), nominee })?)
        };
        match self.reconciler.legacy_entry(owner).await? {
            Some(entry) if is_newer(&entry) => self.run.counts.retained += 1,
            Some(entry) => nominate(entry)?,
            None => {}
        }
        let legacy = self.store.legacy().and_then(|template| template.key_of(owner));
        let is_legacy = |name: &str| legacy.as_ref().is_some_and(|key| key.as_str() == name);
        for folder in prefix.folders_of(owner) {
            let mut pages = self.store.list(&folder);
            while let Some(page) = pages.try_next().await? {
                self.run.counts.listed += page.len() as u64;
                let keys: Vec<ObjectKey> = page.iter().filter_map(|entry| entry.name.parse().ok()).collect();
                let protected = self.database.protected_among(&keys).await?;
                let mut kept = Vec::new();
                for entry in page {
                    let is_ours = entry.is_regular
                        && matches!(prefix.shape_of(&entry.name), Shape::Upload(_) | Shape::Staged(_));
                    if is_legacy(&entry.name) {
                        continue;
                    } else if is_newer(&entry) {
                        self.run.counts.retained += 1;
                    } else if is_ours && !protected.contains(&entry.name) {
                        nominate(entry)?;
                    } else if !entry.name.ends_with('/') {
                        kept.push(entry.name);
                    }
                }
                // The receipt has only this count to tell of them.
                self.run.counts.foreign += self.count_unexplained(&kept).await?;
            }
        }
        Ok(leftovers)
    }

    /// Counts the names that neither the log nor the queue explains, such as a deleted key that is back.
    async fn count_unexplained(&self, names: &[String]) -> Result<u64> {
        let keys: Vec<ObjectKey> = names.iter().filter_map(|name| name.parse().ok()).collect();
        let keys: Vec<_> = keys.iter().collect();
        let (events, entries) =
            (self.database.last_events(&keys).await?, self.database.removals_of(&keys).await?);
        let alive = events.iter().filter(|last| !matches!(last.event, Event::Deleted { .. }));
        let under_way = entries.iter().filter(|entry| entry.was_open_after(self.run.started_at));
        let explained: HashSet<_> = alive
            .map(|last| last.event.key())
            .chain(under_way.map(|entry| &entry.key))
            .map(ObjectKey::as_str)
            .collect();
        Ok(names.iter().filter(|name| !explained.contains(name.as_str())).count() as u64)
    }
}
