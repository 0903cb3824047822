//! Is everything well? Answered from counters and records, at the same cost for any size.

use blobtend_projections::{Claim, QueueCounts, Totals};
use blobtend_reconciler::{Kind, LegacySlots, Outcome, Run};
use serde::Serialize;

use crate::{Blobtend, Config, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Status {
    #[serde(flatten)]
    pub config: Config,
    /// How many events the log holds.
    pub position: u64,
    #[serde(flatten)]
    pub totals: Totals,
    pub queue: QueueCounts,
    /// Slots that fell back to a legacy key at the last reconcile or `legacy` command.
    pub legacy_slots: u64,
    /// `None` unless ownership is proved.
    pub claim: Option<Claim>,
    pub last_reconcile: Option<Run>,
    pub last_sweep: Option<Run>,
    /// The last reconcile that reached its end.
    pub last_good_reconcile: Option<Run>,
    /// What a person should do. Empty when all is well.
    pub needs: Vec<String>,
}

impl Blobtend {
    pub async fn status(&self) -> Result<Status> {
        let database = self.database();
        let mut status = Status {
            config: self.config().await?,
            position: database.head().await?.position,
            totals: database.totals().await?,
            queue: database.queue_counts(None).await?,
            legacy_slots: database.setting().await?.map_or(0, |LegacySlots(slots)| slots),
            claim: None,
            last_reconcile: Run::last(database, Kind::Reconcile, Outcome::OVER).await?,
            last_sweep: Run::last(database, Kind::Sweep, Outcome::OVER).await?,
            last_good_reconcile: Run::last(database, Kind::Reconcile, Outcome::FINISHED).await?,
            needs: Vec::new(),
        };
        let ownership = async { Result::Ok(self.reconciler().await?.check_ownership().await?) };
        match ownership.await {
            Ok(Ok(claim)) => status.claim = claim,
            Ok(Err(unproved)) => status.needs.push(format!("cleanup is refused: {unproved}")),
            Err::<_, crate::Error>(error) => {
                status.needs.push(format!("ownership could not be checked: {error}"))
            }
        }
        for run in [&status.last_reconcile, &status.last_sweep].into_iter().flatten() {
            let problems = run.error.iter().chain(&run.needs);
            status
                .needs
                .extend(problems.map(|problem| format!("{} run {}: {problem}", run.kind.as_str(), run.id)));
        }
        Ok(status)
    }
}
