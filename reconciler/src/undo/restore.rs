//! The job that puts files back because a person, an import or a revert asks for them.

use blobtend_domain::{ObjectKey, RunId};
use blobtend_projections::{QueueEntry, TrashFilter};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use super::put_back::{PutBack, put_back, restorable};
use crate::error::Result;
use crate::judge::Rules;
use crate::observe::rules;
use crate::reconciler::{Reconciler, enter};
use crate::remove::Pace;
use crate::run::{Context, Control, Journal, Kind, Phase, Run, Steer, Stopped};

/// Files under one commit.
const BATCH: usize = 4_000;

/// Which files to restore.
pub enum ToRestore {
    /// The latest copy of each.
    Keys(Spool<ObjectKey>),
    /// All that this run deleted or removed.
    Run(RunId),
}

/// What a restore did. The run's `restored` and `failed` count the files.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// Its record.
    #[serde(flatten)]
    pub run: Run,
    /// Files that had not been removed yet, or were back already. They are protected like the others.
    pub in_place: u64,
    #[serde(skip)]
    failures: Spool<NotRestored>,
}

/// A file that is not back.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NotRestored {
    /// Where it was wanted.
    pub key: ObjectKey,
    /// The cause, and the next step.
    pub reason: String,
}

impl Restored {
    /// Every failure, in key order. They can be taken once.
    pub fn take_failures(&mut self) -> Result<Sorted<NotRestored>> {
        Ok(std::mem::take(&mut self.failures).into_sorted()?)
    }
}

struct Restorer<'a, 'run> {
    context: &'a Context<'run>,
    rules: Rules,
    pace: Pace<'run>,
    journal: &'a mut Journal,
    in_place: &'a mut u64,
    failures: &'a mut Spool<NotRestored>,
}

/// One file's failure does not stop the others. Run again, it does what is left.
pub async fn restore(
    reconciler: &Reconciler,
    wanted: ToRestore,
    is_dry: bool,
    control: &Control,
) -> Result<Restored, Stopped> {
    let kind = if is_dry { Kind::DryRestore } else { Kind::Restore };
    let (context, mut journal) = reconciler.start(kind, None, control).await?;
    let (mut in_place, mut failures) = (0, Spool::default());
    let work = async {
        let rules = rules(&context, enter(&context, &mut journal.findings).await?).await?;
        control.begin(Phase::Restoring);
        // A limit on removals must not slow an emergency down.
        let pace = Pace::new(&context, Default::default());
        let (journal, in_place, failures) = (&mut journal, &mut in_place, &mut failures);
        let mut restorer = Restorer { context: &context, rules, pace, journal, in_place, failures };
        match wanted {
            ToRestore::Keys(keys) => restorer.keys(keys.into_sorted()?).await?,
            ToRestore::Run(run) => restorer.run(run).await?,
        }
        if !is_dry {
            context.database.release_restored().await?;
        }
        Ok(())
    };
    let result = control.supervise(work).await;
    Ok(Restored { run: journal.close(result).await?, in_place, failures })
}

impl Restorer<'_, '_> {
    async fn keys(&mut self, mut keys: Sorted<ObjectKey>) -> Result<()> {
        while keys.peek().is_some() {
            let mut batch = keys.next_groups(BATCH, usize::MAX, |last, next| last == next)?;
            batch.dedup();
            let entries = self.context.database.removals_of(&batch.iter().collect::<Vec<_>>()).await?;
            let (mut lives, mut chosen) = (entries.chunk_by(|a, b| a.key == b.key).peekable(), Vec::new());
            for key in batch {
                let its_own = lives.next_if(|entries| entries.iter().all(|entry| entry.key == key));
                match restorable(its_own.unwrap_or_default()) {
                    Ok(entry) => chosen.push(entry.clone()),
                    Err(reason) => self.count(key, PutBack::Failed(reason))?,
                }
            }
            self.put_back(chosen).await?;
        }
        Ok(())
    }

    /// The queue first, as a run may still be moving those to the trash. One that had been copied already
    /// then comes up twice.
    async fn run(&mut self, run: RunId) -> Result<()> {
        let began_at = self.context.started_at;
        for filter in [TrashFilter::NotYetMoved(run), TrashFilter::Restorable(Some(run))] {
            let mut last = None;
            loop {
                let mut page = self.context.database.trash(filter, last.as_ref(), BATCH).await?;
                let Some(end) = page.last() else { break };
                last = Some(end.clone());
                page.retain(|entry| !(entry.withdrawn && entry.restore_began_at >= Some(began_at)));
                self.put_back(page).await?;
            }
        }
        Ok(())
    }

    async fn put_back(&mut self, entries: Vec<QueueEntry>) -> Result<()> {
        for (key, answer) in put_back(self.context, &self.rules, entries, &mut self.pace).await? {
            self.count(key, answer)?;
        }
        self.journal.save().await
    }

    fn count(&mut self, key: ObjectKey, answer: PutBack) -> Result<()> {
        self.context.control.advance(1);
        match answer {
            PutBack::Restored => self.journal.findings.counts.restored += 1,
            PutBack::InPlace => *self.in_place += 1,
            PutBack::Failed(reason) => {
                self.journal.findings.counts.failed += 1;
                self.failures.push(NotRestored { key, reason })?;
            }
        }
        Ok(())
    }
}
