//! The record of every run. The reconciler says what a run's summary holds.

use std::collections::HashMap;

use blobtend_domain::RunId;
use serde::{Serialize, de::DeserializeOwned};

use crate::Database;
use crate::error::Result;

impl Database {
    /// Records a run, with its summary as JSON, and numbers it.
    pub async fn insert_run(
        &self,
        kind: &str,
        outcome: &str,
        summary: &impl Serialize,
        stamp: Option<&str>,
    ) -> Result<RunId> {
        // A stamp that a crash took from the database would stop every later run.
        let sql = format!(
            "INSERT INTO blobtend.runs (kind, outcome, summary, stamp) SELECT $1, $2, $3, $4 WHERE {} RETURNING id",
            self.durably()
        );
        self.sql(&sql).text(kind).text(outcome).json(summary).maybe_text(stamp).value().await
    }

    /// The stamp of each of these runs that is on record. A dry run has none.
    pub async fn stamps_of(&self, ids: &[RunId]) -> Result<HashMap<RunId, Option<String>>> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = "SELECT id, stamp FROM blobtend.runs
                   WHERE id = ANY (ARRAY(SELECT value::bigint FROM jsonb_array_elements_text($1::jsonb)))";
        Ok(self.sql(sql).json(ids).all().await?.into_iter().collect())
    }

    /// Replaces a run's outcome and summary.
    pub async fn update_run(&self, id: RunId, outcome: &str, summary: &impl Serialize) -> Result<()> {
        let sql = "UPDATE blobtend.runs SET outcome = $2, summary = $3 WHERE id = $1";
        self.sql(sql).integer(id).text(outcome).json(summary).run().await
    }

    /// A run's summary; `None` if there is no such run.
    pub async fn run<T: DeserializeOwned>(&self, id: RunId) -> Result<Option<(RunId, T)>> {
        let sql = "SELECT id, summary FROM blobtend.runs WHERE id = $1";
        self.sql(sql).integer(id).optional().await?.map(summary).transpose()
    }

    /// The latest runs before this one, of one kind or of all, newest first.
    pub async fn runs<T: DeserializeOwned>(
        &self,
        kind: Option<&str>,
        before: RunId,
        limit: usize,
    ) -> Result<Vec<(RunId, T)>> {
        let of_kind = if kind.is_some() { "kind = $3" } else { "$3 = ''" };
        let sql = format!(
            "SELECT id, summary FROM blobtend.runs WHERE id < $1 AND {of_kind} ORDER BY id DESC LIMIT $2"
        );
        let statement = self.sql(&sql).integer(before).integer(limit).text(kind.unwrap_or_default());
        statement.all().await?.into_iter().map(summary).collect()
    }

    /// The next runs of a kind, oldest first, with `None` for a summary that cannot be read.
    pub async fn runs_after<T: DeserializeOwned>(
        &self,
        kind: &str,
        after: RunId,
        limit: usize,
    ) -> Result<Vec<(RunId, Option<T>)>> {
        let sql = "SELECT id, summary FROM blobtend.runs WHERE kind = $1 AND id > $2 ORDER BY id LIMIT $3";
        let rows: Vec<(RunId, String)> = self.sql(sql).text(kind).integer(after).integer(limit).all().await?;
        Ok(rows.into_iter().map(|(id, json)| (id, serde_json::from_str(&json).ok())).collect())
    }

    /// Nothing may refer to these runs.
    pub async fn forget_runs(&self, ids: &[RunId]) -> Result<()> {
        let sql = format!(
            "DELETE FROM blobtend.runs WHERE id = ANY (ARRAY(
                 SELECT id FROM blobtend.runs
                 WHERE id = ANY (ARRAY(SELECT value::bigint FROM jsonb_array_elements_text($1::jsonb)))
                 ORDER BY id {}))",
            self.locking()
        );
        self.sql(&sql).json(ids).run().await
    }

    /// The latest run of a kind that has one of these outcomes.
    pub async fn last_run<T: DeserializeOwned>(
        &self,
        kind: &str,
        outcomes: &[&str],
    ) -> Result<Option<(RunId, T)>> {
        let sql = "
            SELECT id, summary FROM blobtend.runs WHERE id = (
                SELECT max((SELECT max(id) FROM blobtend.runs WHERE kind = $1 AND outcome = wanted.value))
                FROM jsonb_array_elements_text($2::jsonb) AS wanted)";
        self.sql(sql).text(kind).json(outcomes).optional().await?.map(summary).transpose()
    }
}

fn summary<T: DeserializeOwned>((id, json): (RunId, String)) -> Result<(RunId, T)> {
    Ok((id, serde_json::from_str(&json)?))
}
