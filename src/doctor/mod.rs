//! Tries everything that blobtend needs, and says how to fix what fails. It creates no database,
//! leaves no mark, and goes on after a failure.

mod claim;
mod clocks;
mod database;
mod store;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::{Blobtend, Settings};

/// For each check, so that one that hangs does not hide the rest.
const PATIENCE: Duration = Duration::from_secs(20);

/// What [`Blobtend::doctor`] found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    /// No check failed. There may be warnings.
    pub ok: bool,
    /// In the order in which they were made.
    pub checks: Vec<Checkup>,
}

/// One check, and how it went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Checkup {
    /// Such as `store.put`.
    pub name: &'static str,
    /// Whether it passed.
    pub result: Grade,
    /// What was seen, for a person.
    pub detail: String,
    /// Given with every warning and failure.
    pub fix: Option<String>,
}

/// How a check went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// Nothing to do.
    Ok,
    /// blobtend works, with a risk or without a feature.
    Warning,
    /// Something will not work until this is fixed.
    Failed,
    /// What it would try is not there, as an earlier check has said.
    Skipped,
}

impl Blobtend {
    /// Tries the database, the store, the clocks and the claim. It creates and migrates nothing.
    pub async fn doctor(settings: &Settings) -> Diagnosis {
        let mut chart = Chart::default();
        let database = database::check(settings, &mut chart).await;
        let store = store::check(settings, &database, &mut chart).await;
        clocks::check(&database, store.as_ref(), &mut chart).await;
        claim::check(settings, &database, store, &mut chart).await;
        let temporary = std::env::temp_dir();
        let spool = tempfile::tempfile().map(|_| format!("{} is writable", temporary.display()));
        chart.judge("temporary_files", spool, "set TMPDIR to a writable folder; a large scan needs one");
        if let Some(examination) = database.examination {
            let _ = tokio::time::timeout(PATIENCE, examination.end()).await;
        }
        Diagnosis { ok: chart.0.iter().all(|check| check.result != Grade::Failed), checks: chart.0 }
    }
}

/// The findings so far.
#[derive(Default)]
struct Chart(Vec<Checkup>);

impl Chart {
    fn pass(&mut self, name: &'static str, detail: impl Display) {
        self.0.push(Checkup { name, result: Grade::Ok, detail: detail.to_string(), fix: None });
    }

    fn skip(&mut self, names: &[&'static str], why: &str) {
        self.0.extend(names.iter().map(|name| Checkup {
            name,
            result: Grade::Skipped,
            detail: why.into(),
            fix: None,
        }));
    }

    fn flag(&mut self, name: &'static str, result: Grade, detail: impl Display, fix: &str) {
        self.0.push(Checkup { name, result, detail: detail.to_string(), fix: Some(fix.to_owned()) });
    }

    fn judge(&mut self, name: &'static str, result: Result<impl Display, impl Display>, fix: &str) {
        match result {
            Ok(detail) => self.pass(name, detail),
            Err(why) => self.flag(name, Grade::Failed, why, fix),
        }
    }
}

async fn in_time<T>(attempt: impl Future<Output = Result<T, impl Display>>) -> Result<T, String> {
    match tokio::time::timeout(PATIENCE, attempt).await {
        Ok(result) => result.map_err(|why| why.to_string()),
        Err(_) => Err(format!("no answer within {} seconds", PATIENCE.as_secs())),
    }
}

/// Whether files can be made beside `path`, or where its missing folders would begin.
fn can_create(path: &Path) -> Result<(), String> {
    let path = std::path::absolute(path).map_err(|why| why.to_string())?;
    let folder = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&path);
    tempfile::tempfile_in(folder)
        .map(drop)
        .map_err(|why| format!("cannot write in {}: {why}", folder.display()))
}
