//! When a job is next due: a pure function of its record, on the database's clock.

use std::time::Duration;

use blobtend_projections::JobRecord;
use chrono::TimeDelta;

use super::Schedule;

/// The wait after each start that did not reach its end; the last repeats. A run that kills its
/// process must not bring down one replica after another.
const BACK_OFF: [TimeDelta; 5] = [
    TimeDelta::zero(),
    TimeDelta::minutes(1),
    TimeDelta::minutes(5),
    TimeDelta::minutes(30),
    TimeDelta::hours(3),
];

/// Zero if the job is due. The next run counts from the last start, so however many were missed,
/// one makes up for them.
pub(super) fn wait_for(job: &JobRecord, schedule: &Schedule) -> Duration {
    if job.is_held() || schedule.is_off() {
        return Duration::MAX;
    }
    let regular = match job.started_at {
        None => schedule.first(job.seen_at.min(job.now)),
        // The clock has been set back. Waiting for it to catch up could take months.
        Some(start) if start > job.now => Some(job.now),
        Some(start) => schedule.after(start),
    };
    let back_off = BACK_OFF.iter().take(usize::try_from(job.attempts).unwrap_or(usize::MAX)).next_back();
    let again = back_off.and_then(|wait| job.seen_at.checked_add_signed(*wait));
    let due = regular.into_iter().chain(again).min();
    due.map_or(Duration::MAX, |due| (due - job.now).to_std().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use blobtend_domain::Time;

    use super::*;

    const HOUR: u64 = 3_600;

    fn at(time: &str) -> Time {
        format!("2027-01-{time}Z").parse().unwrap()
    }

    /// A job that began, and was last heard of, at `start`.
    fn job(start: &str, now: &str) -> JobRecord {
        JobRecord {
            now: at(now),
            name: "reconcile".into(),
            version: 2,
            started_at: Some(at(start)),
            attempts: 0,
            holder: None,
            lease_seconds: 30,
            seen_at: at(start),
        }
    }

    fn nightly(job: &JobRecord) -> u64 {
        wait_for(job, &Schedule::nightly()).as_secs()
    }

    #[test]
    fn a_new_job_starts_at_once_on_an_interval_and_at_its_time_on_cron() {
        let new = |now| JobRecord { started_at: None, ..job("01T12:00:00", now) };
        assert_eq!(wait_for(&new("01T12:00:00"), &Schedule::EVERY_MINUTE), Duration::ZERO);
        assert_eq!(nightly(&new("01T12:00:00")), 15 * HOUR);
        assert_eq!(nightly(&new("02T09:00:00")), 0);
    }

    #[test]
    fn one_run_makes_up_for_many_missed_ones() {
        assert_eq!(nightly(&job("01T03:00:00", "09T12:00:00")), 0);
        assert_eq!(nightly(&job("09T12:00:00", "09T13:00:00")), 14 * HOUR);
    }

    #[test]
    fn a_held_job_is_due_once_its_holder_is_silent_for_the_lease() {
        let held = |now| JobRecord { holder: Some("other".into()), attempts: 1, ..job("01T03:00:00", now) };
        assert_eq!(nightly(&held("01T03:00:29")), u64::MAX);
        assert_eq!(nightly(&held("01T03:00:30")), 0);
    }

    #[test]
    fn a_job_that_keeps_failing_backs_off_but_not_past_its_schedule() {
        let failed = |attempts| JobRecord { attempts, ..job("01T03:00:00", "01T03:00:00") };
        let waits = [1, 2, 3, 4, 5, u64::MAX].map(|attempts| nightly(&failed(attempts)));
        assert_eq!(waits, [0, 60, 300, 1_800, 3 * HOUR, 3 * HOUR]);
        assert_eq!(wait_for(&failed(5), &Schedule::EVERY_MINUTE).as_secs(), 60);
    }

    #[test]
    fn a_clock_that_is_set_back_stalls_nothing() {
        let ahead = JobRecord { holder: Some("dead".into()), ..job("30T03:00:00", "01T12:00:00") };
        assert_eq!(nightly(&ahead), 0);
    }
}
