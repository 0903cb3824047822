//! Is everything well?

use std::time::Duration;

use askama::Template;

use super::chart::{self, Column, Share};
use super::page::{Frame, Shown, render};
use super::session::Visitor;
use super::show::{Address, Amount, Instant, Sentence, Summary};
use super::timeline::Timeline;
use crate::http::problem::DATABASE;
use crate::{Event, HistoryQuery, Run, Status};

const STORE_PATIENCE: Duration = Duration::from_secs(3);
/// Longer than a nightly job leaves an orphan waiting.
const OVERDUE: Duration = Duration::from_secs(2 * 24 * 60 * 60);
const RUNS: usize = 48;
const EVENTS: usize = 30;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    frame: Option<Box<Frame>>,
    status: Status,
    storage: [Share; 2],
    columns: Vec<Column>,
    most_removed: u64,
    timeline: Timeline,
}

pub(super) async fn show(visitor: Visitor) -> Shown {
    let blobtend = &visitor.blobtend;
    let read = async {
        let latest = Timeline::read(blobtend, HistoryQuery::default(), EVENTS);
        tokio::try_join!(blobtend.status_within(STORE_PATIENCE), blobtend.runs(RUNS), latest)
    };
    let (status, runs, timeline) = visitor.asks(DATABASE, read).await?;
    let (columns, most_removed) = chart::columns(runs);
    Ok(render(&Overview {
        frame: visitor.frame(),
        storage: chart::shares([status.totals.live_bytes, status.totals.unselected_bytes]),
        status,
        columns,
        most_removed,
        timeline,
    }))
}

impl Overview {
    fn failed(&self) -> u64 {
        self.status.queue.retrying + self.status.queue.parked
    }

    fn queued(&self) -> u64 {
        self.status.queue.waiting + self.status.queue.awaiting_hook + self.failed()
    }

    fn last_runs(&self) -> impl Iterator<Item = (&'static str, Option<&Run>)> {
        let Status { last_reconcile, last_sweep, .. } = &self.status;
        [("Last reconcile", last_reconcile.as_ref()), ("Last sweep", last_sweep.as_ref())].into_iter()
    }

    /// `status` tells what the last runs found, and there may have been none for long.
    fn needs(&self) -> Vec<String> {
        let Status { needs, config, queue, oldest_unselected_seconds, .. } = &self.status;
        let mut all = needs.clone();
        let has_told_of_failures = |run: &Run| run.counts.retrying + run.counts.parked > 0;
        if queue.retrying > 0 && !self.last_runs().filter_map(|(_, run)| run).any(has_told_of_failures) {
            all.push(format!(
                "removals that the store refused: {}; the queue says why",
                queue.retrying.counted()
            ));
        }
        // A run that found files waiting for an import tells when that is overdue.
        let awaits_import =
            self.last_runs().filter_map(|(_, run)| run).any(|run| run.counts.awaiting_import > 0);
        let overdue_after = config.retention.duration() + OVERDUE;
        if !awaits_import && oldest_unselected_seconds.map(Duration::from_secs) > Some(overdue_after) {
            all.push("an orphan has been due for days; check that `blobtend sweep` is scheduled".to_owned());
        }
        all
    }
}
