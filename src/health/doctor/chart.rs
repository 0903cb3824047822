//! What the checks have found, and what they all use to find it.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

/// For each check, so that one that hangs does not hide the rest.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

/// One check, and how it went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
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

/// The findings so far.
#[derive(Default)]
pub(super) struct Chart(pub Vec<Checkup>);

impl Chart {
    pub fn pass(&mut self, name: &'static str, detail: impl Display) {
        self.0.push(Checkup { name, result: Grade::Ok, detail: detail.to_string(), fix: None });
    }

    pub fn skip(&mut self, names: &[&'static str], why: &str) {
        self.0.extend(names.iter().map(|name| Checkup {
            name,
            result: Grade::Skipped,
            detail: why.into(),
            fix: None,
        }));
    }

    pub fn flag(&mut self, name: &'static str, result: Grade, detail: impl Display, fix: &str) {
        self.0.push(Checkup { name, result, detail: detail.to_string(), fix: Some(fix.to_owned()) });
    }

    pub fn judge(&mut self, name: &'static str, result: Result<impl Display, impl Display>, fix: &str) {
        match result {
            Ok(detail) => self.pass(name, detail),
            Err(why) => self.flag(name, Grade::Failed, why, fix),
        }
    }
}

pub(super) async fn in_time<T>(attempt: impl Future<Output = Result<T, impl Display>>) -> Result<T, String> {
    match tokio::time::timeout(PATIENCE, attempt).await {
        Ok(result) => result.map_err(|why| why.to_string()),
        Err(_) => Err(format!("no answer within {} seconds", PATIENCE.as_secs())),
    }
}

/// Whether files can be made beside `path`, or where its missing folders would begin.
pub(super) fn can_create(path: &Path) -> Result<(), String> {
    let path = std::path::absolute(path).map_err(|why| why.to_string())?;
    let folder = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&path);
    tempfile::tempfile_in(folder)
        .map(drop)
        .map_err(|why| format!("cannot write in {}: {why}", folder.display()))
}
