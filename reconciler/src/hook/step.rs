//! The hook's part in a run. A hook that fails ends no run: it goes into the record.

use std::time::{Duration, Instant};

use blobtend_domain::OwnerId;

use super::{Courier, Delivered};
use crate::Phase;
use crate::error::Result;
use crate::job::Job;

/// How long a run goes on sending erased owners' messages. What is left follows with the backlog.
const PATIENCE: Duration = Duration::from_secs(10);

impl Job<'_> {
    /// Tells the hook of these owners ahead of the backlog.
    pub async fn tell_hook_of(&mut self, owners: &[OwnerId]) -> Result<()> {
        // Whoever asked for the run should wait for one timeout at most.
        if owners.is_empty() || self.run.counts.hook_failed > 0 {
            return Ok(());
        }
        let Some(courier) = Courier::open(self.database).await? else { return Ok(()) };
        let delivered = courier.tell(owners, Some(Instant::now() + PATIENCE), self.control).await?;
        self.note_delivered(delivered);
        Ok(())
    }

    /// Comes last, so that no removal waits for it, and also after a failure: pointers go on moving
    /// while cleanup is refused or the store is down.
    pub async fn then_deliver_backlog(&mut self, result: Result<()>) -> Result<()> {
        if !self.reconciler.delivers_backlog || self.run.kind.is_dry() || self.control.check().is_err() {
            return result;
        }
        self.control.begin(Phase::Delivering);
        let turn = Courier::take_a_turn(self.database, self.control).await;
        result.and(turn.map(|delivered| self.note_delivered(delivered.unwrap_or_default())))
    }

    fn note_delivered(&mut self, delivered: Delivered) {
        let counts = &mut self.run.counts;
        if let Some(error) = delivered.last_error.filter(|_| counts.hook_failed == 0) {
            self.run.needs.push(format!("the cache hook is failing, and will be tried again: {error}"));
        }
        counts.hook_accepted += delivered.accepted;
        counts.hook_failed += delivered.failed;
    }
}
