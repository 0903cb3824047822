//! [`Status`] as metrics: the same on every replica, and the same as `blobtend status` prints.

use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::{Outcome, Status};

pub(super) fn register(status: &Status, registry: &mut Registry) {
    let Status { totals, queue, .. } = status;
    let counters = [
        ("events", "Events in the log", status.position),
        ("revision_conflicts", "Changes that lost a race for a revision", status.conflicts),
        ("removal_failures", "Attempts at a removal that the store refused", status.failed_removals),
    ];
    for (name, help, value) in counters {
        registry.register(name, help, ConstCounter::new(value));
    }

    let oldest = status.oldest_unselected_seconds.unwrap_or(0);
    let mut gauges = vec![
        (
            "ownership_proved",
            "Whether a run would be allowed to remove bytes",
            u64::from(status.claim.is_some()),
        ),
        ("retention_seconds", "The retention window", status.config.retention.duration().as_secs()),
        ("live_objects", "Objects that a slot points at", totals.live),
        ("live_bytes", "Size of the objects that a slot points at", totals.live_bytes),
        ("unreferenced_objects", "Recorded objects that nothing points at", totals.unselected),
        (
            "unreferenced_bytes",
            "Size of the recorded objects that nothing points at",
            totals.unselected_bytes,
        ),
        ("oldest_unreferenced_age_seconds", "The longest that nothing has pointed at an object", oldest),
        ("removals_waiting", "Queued removals that have not been tried", queue.waiting),
        ("removals_retrying", "Failed removals that will be tried again", queue.retrying),
        ("removals_parked", "Failed removals that are no longer tried", queue.parked),
        (
            "removals_awaiting_hook",
            "Removals that wait for the cache hook to accept an erase",
            queue.awaiting_hook,
        ),
        ("trash_objects", "Copies in the trash", status.in_trash.files),
        ("trash_bytes", "Size of the copies in the trash", status.in_trash.bytes),
        (
            "trash_unpurged_objects",
            "Copies that have expired or were erased, and are still there",
            status.in_trash.to_purge,
        ),
        ("legacy_slots", "Slots that are still on legacy keys", status.legacy_slots),
    ];
    if let Some(counts) = status.last_good_reconcile.as_ref().map(|run| &run.counts) {
        gauges.extend([
            ("held_objects", "Orphans that the last good reconcile held back", counts.held),
            ("trashed_objects", "Files that the last good reconcile moved to the trash", counts.trashed),
            (
                "healed_objects",
                "Files in use that the last good reconcile restored from the trash",
                counts.restored,
            ),
            (
                "stray_trash_objects",
                "Files in the trash that the last good reconcile found no record of",
                counts.stray_trash,
            ),
            ("missing_objects", "Selected objects that the last good reconcile did not find", counts.missing),
            (
                "changed_objects",
                "Selected objects that the last good reconcile found changed",
                counts.changed,
            ),
            (
                "drifted_objects",
                "Keys that the last good reconcile found wrong in a projection",
                counts.drifted,
            ),
        ]);
    }
    if let Some(backlog) = &status.hook_backlog {
        let oldest = backlog.oldest_seconds.unwrap_or(0);
        gauges.extend([
            ("hook_backlog_events", "Events after the cache hook's cursor", backlog.events),
            ("hook_owners_behind", "Owners whose messages are to be sent again", backlog.owners_behind),
            ("hook_oldest_undelivered_age_seconds", "The age of the oldest event in either", oldest),
        ]);
        let failures = ConstCounter::new(backlog.failures);
        registry.register(
            "hook_failures",
            "Attempts at a message that the cache hook did not accept",
            failures,
        );
    }
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(value));
    }
    register_runs(status, registry);
}

/// Every series is there from the start, so that a job that has never succeeded can raise an alert.
fn register_runs(status: &Status, registry: &mut Registry) {
    let (outcomes, good_times) = (Family::<_, Gauge>::default(), Family::<_, Gauge>::default());
    for (kind, last, good) in [
        ("sweep", &status.last_sweep, &status.last_good_sweep),
        ("reconcile", &status.last_reconcile, &status.last_good_reconcile),
    ] {
        for outcome in Outcome::OVER {
            let is_last = last.as_ref().is_some_and(|run| run.outcome == *outcome);
            outcomes.get_or_create(&[("kind", kind), ("outcome", outcome.as_str())]).set(is_last.into());
        }
        let finished_at = good.as_ref().and_then(|run| run.finished_at);
        good_times.get_or_create(&[("kind", kind)]).set(finished_at.map_or(0, |time| time.timestamp()));
    }
    registry.register("last_run_outcome", "1 for the way in which the last run ended", outcomes);
    registry.register(
        "last_good_run_timestamp_seconds",
        "When a run last reached its end; 0 if never",
        good_times,
    );
}
