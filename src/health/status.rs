//! Is everything well? Answered from counters and records, at the same cost for any size.

use std::time::Duration;

use blobtend_projections::{Claim, Counter, HookBacklog, QueueCounts, Totals, TrashTotals};
use blobtend_reconciler::{Counts, HookPaused, Kind, LegacySlots, Outcome, Run, last_run};
use serde::Serialize;

use crate::{Blobtend, Config, Result};

/// A backlog this old is not being worked on, or not fast enough.
const HOOK_OVERDUE_SECONDS: u64 = 15 * 60;

/// Whether everything is well.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Nothing needs a person. If something does, `needs` says what.
    pub ok: bool,
    /// The settings in force.
    #[serde(flatten)]
    pub config: Config,
    /// How many events the log holds.
    pub position: u64,
    /// How much is stored.
    #[serde(flatten)]
    pub totals: Totals,
    /// How long the oldest unselected object has been so, by the database's clock.
    pub oldest_unselected_seconds: Option<u64>,
    /// Changes that lost a race for a revision, ever.
    pub conflicts: u64,
    /// Removals that are not finished.
    pub queue: QueueCounts,
    /// What the trash holds.
    pub in_trash: TrashTotals,
    /// Attempts at a removal that the store refused, ever.
    pub failed_removals: u64,
    /// `None` unless a cache hook is set.
    pub hook_backlog: Option<HookBacklog>,
    /// Slots that fell back to a legacy key at the last reconcile or `legacy` command.
    pub legacy_slots: u64,
    /// `None` unless ownership is proved.
    pub claim: Option<Claim>,
    /// However it ended.
    pub last_reconcile: Option<Run>,
    /// However it ended.
    pub last_sweep: Option<Run>,
    /// The last reconcile that reached its end.
    pub last_good_reconcile: Option<Run>,
    /// The last sweep that reached its end.
    pub last_good_sweep: Option<Run>,
    /// What a person should do. While `ok` holds, it is only advice from runs that ended well.
    pub needs: Vec<String>,
}

impl Blobtend {
    /// Reads the database, and checks ownership in the store. It lists no images.
    pub async fn status(&self) -> Result<Status> {
        self.status_within(Duration::MAX).await
    }

    /// Gives the store only so long to show ownership. Everything else is the database's to tell.
    pub(crate) async fn status_within(&self, patience: Duration) -> Result<Status> {
        let database = self.db();
        let (totals, now) = (database.totals().await?, database.now().await?);
        let mut status = Status {
            ok: false,
            config: self.config().await?,
            position: database.head().await?.position,
            oldest_unselected_seconds: totals
                .oldest_unselected
                .map(|since| (now - since).num_seconds().max(0).unsigned_abs()),
            totals,
            conflicts: database.counter(Counter::Conflicts).await?,
            failed_removals: database.counter(Counter::FailedRemovals).await?,
            queue: database.queue_counts(None).await?,
            in_trash: database.trash_totals(None).await?,
            hook_backlog: database.hook_backlog().await?,
            legacy_slots: database.setting().await?.map_or(0, |LegacySlots(slots)| slots),
            claim: None,
            last_reconcile: last_run(database, Kind::Reconcile, Outcome::OVER).await?,
            last_sweep: last_run(database, Kind::Sweep, Outcome::OVER).await?,
            last_good_reconcile: last_run(database, Kind::Reconcile, Outcome::FINISHED).await?,
            last_good_sweep: last_run(database, Kind::Sweep, Outcome::FINISHED).await?,
            needs: Vec::new(),
        };
        let ownership = async { Result::Ok(self.ownership().await?.check().await?) };
        let silence = blobtend_storage::Error::Failed {
            action: "reach the store".into(),
            why: "no answer in time".into(),
        };
        match tokio::time::timeout(patience, ownership).await.unwrap_or(Err(silence.into())) {
            Ok(Ok(claim)) => status.claim = claim,
            Ok(Err(unproved)) => status.needs.push(format!("cleanup is refused: {unproved}")),
            Err::<_, crate::Error>(error) => {
                status.needs.push(format!("ownership could not be checked: {error}"))
            }
        }
        status.needs.extend(database.setting().await?.map(|HookPaused| HookPaused::ADVICE.to_owned()));
        status.needs.extend(status.hook_needs());
        status.needs.extend(status.parked_needs());
        status.needs.extend(status.earlier_findings());
        status.ok = status.needs.is_empty() && status.last_runs().all(|run| run.outcome == Outcome::Done);
        let of_runs: Vec<_> = status.last_runs().flat_map(needs_of).collect();
        status.needs.extend(of_runs);
        Ok(status)
    }
}

impl Status {
    fn last_runs(&self) -> impl Iterator<Item = &Run> {
        self.last_reconcile.iter().chain(&self.last_sweep)
    }

    /// A run that met parked removals tells of them itself, and does not end as done.
    fn parked_needs(&self) -> Option<String> {
        let parked = self.queue.parked;
        (parked > 0 && self.last_runs().all(|run| run.counts.parked == 0)).then(|| {
            format!(
                "removals that the store refused, now parked: {parked}; see `blobtend queue list`, then \
                 `blobtend queue retry`"
            )
        })
    }

    /// A later reconcile that did not reach its end has not shown these to be mended.
    fn earlier_findings(&self) -> Option<String> {
        let run =
            self.last_good_reconcile.as_ref().filter(|run| Some(*run) != self.last_reconcile.as_ref())?;
        let (id, Counts { missing, changed, held, .. }) = (run.id, &run.counts);
        ([*missing, *changed, *held] != [0; 3]).then(|| {
            format!("reconcile run {id}, the last to reach its end, found {missing} missing, {changed} changed and {held} held")
        })
    }

    fn hook_needs(&self) -> Option<String> {
        let backlog = self.hook_backlog.as_ref()?;
        let trouble = match (&backlog.last_error, backlog.oldest_seconds) {
            (Some(error), _) => format!("the cache hook is failing, and will be tried again: {error}"),
            (None, Some(HOOK_OVERDUE_SECONDS..)) => {
                "the cache hook is far behind; `blobtend serve` and `blobtend sweep` deliver to it".to_owned()
            }
            _ => return None,
        };
        Some(match self.queue.awaiting_hook {
            0 => trouble,
            held => format!("{trouble}; {held} erased images are kept until it answers or is unset"),
        })
    }
}

/// Never empty for a run that ended other than done.
fn needs_of(run: &Run) -> Vec<String> {
    let mut problems: Vec<_> = run.error.iter().chain(&run.needs).map(String::as_str).collect();
    if problems.is_empty() && run.outcome != Outcome::Done {
        problems.push(run.outcome.in_words());
    }
    problems.iter().map(|problem| format!("{} run {}: {problem}", run.kind.as_str(), run.id)).collect()
}
