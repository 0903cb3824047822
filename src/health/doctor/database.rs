//! Can the database be reached, understood and written, and will it keep what it commits?

use blobtend_projections::{Database, Durability, Examination, Schema};

use super::Grade;
use super::chart::{Chart, can_create, in_time};
use crate::{DatabaseLocation, Settings};

const REACH: &str = "database.reach";
const SCHEMA: &str = "database.schema";
const WRITE: &str = "database.write";
const DURABILITY: &str = "database.durability";

/// What the later checks have to work with.
#[derive(Default)]
pub(super) struct Found {
    pub examination: Option<Examination>,
    /// `None` if it could not be told.
    pub schema: Option<Schema>,
}

impl Found {
    pub fn usable(&self) -> Option<&Database> {
        match &self.schema {
            Some(Schema::Current(database)) => Some(database),
            _ => None,
        }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.schema, Some(Schema::Absent))
    }
}

pub(super) async fn check(settings: &Settings, chart: &mut Chart) -> Found {
    let location = &settings.database;
    let examination = match in_time(Examination::begin(location)).await {
        Ok(examination) => examination,
        Err(why) => {
            let fix = match location {
                DatabaseLocation::Sqlite(_) => "check BLOBTEND_DATABASE, and the file's permissions",
                DatabaseLocation::Postgres(_) => {
                    "check the host, port, name, password and sslmode in BLOBTEND_DATABASE, and that the server is up"
                }
            };
            chart.flag(REACH, Grade::Failed, why, fix);
            chart.skip(&[SCHEMA, WRITE, DURABILITY], "the database was not reached");
            return Found::default();
        }
    };
    let mut found = Found { examination, schema: Some(Schema::Absent) };
    let remark = match &found.examination {
        None => " (no file yet)",
        Some(examination) if examination.is_behind_pooler() => " (through a pooler)",
        Some(_) => "",
    };
    chart.pass(REACH, format_args!("{location}{remark}"));

    if let Some(examination) = &found.examination {
        let fix = "name blobtend's own database, with a role that may read it, and use its newest blobtend";
        found.schema = in_time(examination.schema())
            .await
            .map_err(|why| chart.flag(SCHEMA, Grade::Failed, why, fix))
            .ok();
    }
    match found.schema {
        Some(Schema::Current(_)) => chart.pass(SCHEMA, "up to date"),
        Some(Schema::Outdated) => {
            let fix = "take a backup; the next command migrates it, and older builds then refuse it";
            chart.flag(SCHEMA, Grade::Warning, "older than this build's", fix);
        }
        Some(Schema::Absent) => {
            let fix = "nothing, if this is a new installation: the first write sets it up. Otherwise check BLOBTEND_DATABASE";
            chart.flag(SCHEMA, Grade::Warning, "blobtend has never been used here", fix);
        }
        None => {}
    }
    check_writing(location, found.examination.as_ref(), chart).await;
    check_durability(found.examination.as_ref(), chart).await;
    found
}

async fn check_writing(location: &DatabaseLocation, examination: Option<&Examination>, chart: &mut Chart) {
    let attempt = async {
        if let DatabaseLocation::Sqlite(path) = location {
            can_create(path)?;
        }
        let Some(examination) = examination else { return Ok("it can be created") };
        let obstacles = in_time(examination.obstacles()).await?;
        if obstacles.is_empty() { Ok("allowed") } else { Err(obstacles.join("; ")) }
    };
    let fix = match location {
        DatabaseLocation::Sqlite(_) => {
            "let this user write the file and its folder, where SQLite keeps its journal"
        }
        DatabaseLocation::Postgres(_) => {
            "connect to the primary, as a role that owns the schema `blobtend` or has CREATE on the database"
        }
    };
    chart.judge(WRITE, attempt.await, fix);
}

async fn check_durability(examination: Option<&Examination>, chart: &mut Chart) {
    let settings = match examination {
        Some(examination) => in_time(examination.durability()).await,
        None => Ok(None),
    };
    match settings.map(|settings| settings.and_then(weakness)) {
        Ok(None) => chart.pass(DURABILITY, "commits are synced to disk"),
        Ok(Some((grade, detail, fix))) => chart.flag(DURABILITY, grade, detail, fix),
        Err(why) => {
            chart.flag(DURABILITY, Grade::Warning, why, "ask the server's operator whether fsync is on")
        }
    }
}

/// The worst one.
fn weakness(settings: Durability) -> Option<(Grade, &'static str, &'static str)> {
    Some(match settings {
        Durability { fsync: false, .. } => (
            Grade::Failed,
            "fsync is off: a crash can bring back pointers whose images are removed",
            "set fsync = on",
        ),
        Durability { full_page_writes: false, .. } => (
            Grade::Warning,
            "full_page_writes is off: a crash can leave pages half written",
            "set full_page_writes = on, unless the storage never tears a page",
        ),
        Durability { lagging_standbys: true, .. } => (
            Grade::Warning,
            "commits wait for no standby: a failover can lose the newest pointers",
            "set synchronous_standby_names, or treat every failover as a restore",
        ),
        Durability { synchronous_commit: false, .. } => (
            Grade::Warning,
            "synchronous_commit is off: events override it, but a crash can lose a claim or a run's record",
            "ALTER ROLE … SET synchronous_commit = on",
        ),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fsync_is_a_failure() {
        let sound = Durability {
            fsync: true,
            full_page_writes: true,
            synchronous_commit: true,
            lagging_standbys: false,
        };
        let grade = |settings| weakness(settings).map(|(grade, ..)| grade);
        assert_eq!(grade(sound), None);
        assert_eq!(grade(Durability { lagging_standbys: true, ..sound }), Some(Grade::Warning));
        assert_eq!(grade(Durability { full_page_writes: false, ..sound }), Some(Grade::Warning));
        assert_eq!(
            grade(Durability { fsync: false, synchronous_commit: false, ..sound }),
            Some(Grade::Failed)
        );
    }
}
