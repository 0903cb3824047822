//! Do the database and the store agree with this machine about the time?

use blobtend_domain::Time;
use blobtend_storage::Store;
use chrono::{TimeDelta, Utc};

use super::Grade;
use super::chart::{Chart, in_time};
use super::database::Found;

const DATABASE: &str = "clock.database";
const STORE: &str = "clock.store";
/// More than slow answers and a `Date` header's whole seconds explain.
const NOTICEABLE: TimeDelta = TimeDelta::seconds(30);
/// A third of what stores allow a signature, and of the shortest usual retention.
const HARMFUL: TimeDelta = TimeDelta::minutes(5);

pub(super) async fn check(database: &Found, store: Option<&Store>, chart: &mut Chart) {
    let database_now = match &database.examination {
        Some(examination) => in_time(examination.now()).await.ok(),
        None => None,
    };
    compare(DATABASE, database_now, "retention windows count from the database's clock", chart);
    compare(
        STORE,
        store.and_then(Store::now),
        "the store refuses signatures that are far off its clock",
        chart,
    );
}

fn compare(name: &'static str, theirs: Option<Time>, stakes: &str, chart: &mut Chart) {
    let Some(theirs) = theirs else { return chart.skip(&[name], "it has not told the time") };
    let lead = theirs - Utc::now();
    if lead.abs() < NOTICEABLE {
        return chart.pass(name, "agrees with this machine's");
    }
    let grade = if lead.abs() < HARMFUL { Grade::Warning } else { Grade::Failed };
    let side = if lead > TimeDelta::zero() { "ahead of" } else { "behind" };
    let detail = format_args!("{} seconds {side} this machine's; {stakes}", lead.abs().num_seconds());
    chart.flag(name, grade, detail, "set the clock that is wrong, and keep it right with NTP");
}
