//! DeleteObjects, and single deletes for the stores and keys that it does not suit.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;

use http::Method;
use quick_xml::escape::escape;
use serde::Deserialize;

use super::S3;
use crate::error::{Refusal, Result, is_unknown_form};
use crate::proof::Deadline;
use crate::rest::{Burst, Call, is_absent, is_changed, one_by_one, xml};
use crate::{Removal, Store};

const ACTION: &str = "remove objects from";

/// A key, or one version of it. The deletions of one call all have a version, or none has.
#[derive(Clone, Copy)]
pub(super) struct Deletion<'a> {
    pub key: &'a str,
    pub version: Option<&'a str>,
    pub etag: Option<&'a str>,
}

/// A key and a version, as an answer names them.
type Named = (String, Option<String>);

#[derive(Deserialize)]
enum Document {
    DeleteResult {
        #[serde(rename = "$value", default)]
        lines: Vec<Line>,
    },
}

#[derive(Deserialize)]
enum Line {
    #[serde(rename_all = "PascalCase")]
    Deleted {
        key: String,
        version_id: Option<String>,
        #[serde(default)]
        delete_marker: bool,
    },
    #[serde(rename_all = "PascalCase")]
    Error {
        key: String,
        version_id: Option<String>,
        code: String,
        #[serde(default)]
        message: String,
    },
}

impl S3 {
    pub(super) async fn delete(
        &self,
        deletions: &[Deletion<'_>],
        deadline: Deadline,
    ) -> Result<Vec<Removal>> {
        let mut answers = HashMap::new();
        let by_version = deletions.iter().any(|deletion| deletion.version.is_some());
        let fit_for_xml: Vec<_> = deletions.iter().filter(|it| it.is_fit_for_xml()).copied().collect();
        for batch in fit_for_xml.chunks(Store::REMOVAL_BATCH) {
            if self.has_bulk_delete.load(Ordering::Relaxed) {
                let lines = self.delete_in_bulk(batch, deadline).await?;
                answers.extend(lines.into_iter().map(|line| line.into_answer(by_version)));
            }
        }
        // A key that the bulk answer left out is not confirmed, so it is asked about again.
        let burst = Burst::new(&self.client, ACTION, deadline);
        let mut deletes = Vec::with_capacity(deletions.len());
        for deletion in deletions {
            let answer = answers.get(&(deletion.key.to_owned(), deletion.version.map(str::to_owned)));
            deletes.push(delete_unless_answered(&burst, *deletion, answer.cloned()));
        }
        one_by_one(deletes).await
    }

    /// A store that does not know conditions rejects the whole request, or each key that has one.
    async fn delete_in_bulk(&self, batch: &[Deletion<'_>], deadline: Deadline) -> Result<Vec<Line>> {
        if !self.bulk_takes_etags.load(Ordering::Relaxed) || batch.iter().all(|it| it.etag.is_none()) {
            return self.delete_plainly(batch, deadline).await;
        }
        let (mut lines, rejected) = match self.post(batch.iter().copied(), deadline).await? {
            Ok(lines) => {
                let keys: HashSet<_> = lines.iter().filter_map(Line::key_if_rejected).collect();
                let rejected = batch.iter().filter(|it| it.etag.is_some() && keys.contains(it.key));
                let rejected = rejected.copied().collect();
                (lines, rejected)
            }
            Err(refusal) if refusal.rejects_condition() => (Vec::new(), batch.to_vec()),
            Err(refusal) => return Err(self.client.refused(ACTION, &refusal)),
        };
        if !rejected.is_empty() {
            lines.retain(|line| line.key_if_rejected().is_none());
            let plain = self.delete_plainly(&rejected, deadline).await?;
            // Only this shows that the condition was what the store minded.
            if plain.iter().any(|line| matches!(line, Line::Deleted { .. })) {
                self.bulk_takes_etags.store(false, Ordering::Relaxed);
            }
            lines.extend(plain);
        }
        Ok(lines)
    }

    async fn delete_plainly(&self, batch: &[Deletion<'_>], deadline: Deadline) -> Result<Vec<Line>> {
        match self.post(batch.iter().map(|it| Deletion { etag: None, ..*it }), deadline).await? {
            Ok(lines) => Ok(lines),
            Err(refusal) if refusal.is_unsupported() => {
                self.has_bulk_delete.store(false, Ordering::Relaxed);
                Ok(Vec::new())
            }
            Err(refusal) => Err(self.client.refused(ACTION, &refusal)),
        }
    }

    /// One DeleteObjects. Once the deadline has passed, it answers for no key.
    async fn post(
        &self,
        batch: impl Iterator<Item = Deletion<'_>>,
        deadline: Deadline,
    ) -> Result<Result<Vec<Line>, Refusal>> {
        let objects: String = batch.map(Deletion::xml).collect();
        let body =
            format!(r#"<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{objects}</Delete>"#).into();
        let query = &[("delete", Some(""))];
        let call = Call { method: Method::POST, body, ..Call::get(ACTION, query) };
        let response = match self.client.send_by(deadline, &call).await? {
            None => return Ok(Ok(Vec::new())),
            Some(Ok(response)) => response,
            Some(Err(refusal)) => return Ok(Err(refusal)),
        };
        let Document::DeleteResult { lines } = quick_xml::de::from_reader(response.body().as_ref())
            .map_err(|_| self.client.error(ACTION, "its answer does not say what was removed"))?;
        Ok(Ok(lines))
    }
}

async fn delete_unless_answered(
    burst: &Burst<'_>,
    deletion: Deletion<'_>,
    answer: Option<Removal>,
) -> Result<Removal> {
    match answer {
        Some(answer) => Ok(answer),
        None => burst.delete(deletion.key, &[("versionId", deletion.version)], deletion.etag).await,
    }
}

impl Deletion<'_> {
    /// A parser that trims its text would take `a.jpg ` for `a.jpg`, which is another object. A
    /// character that XML cannot carry would fail the whole request, or be read as another.
    fn is_fit_for_xml(&self) -> bool {
        self.key.trim() == self.key && !self.key.contains(xml::cannot_carry)
    }

    fn xml(self) -> String {
        let version = self.version.map(|id| format!("<VersionId>{}</VersionId>", escape(id)));
        let etag = self.etag.map(|etag| format!("<ETag>{}</ETag>", escape(etag)));
        let (version, etag) = (version.unwrap_or_default(), etag.unwrap_or_default());
        format!("<Object><Key>{}</Key>{version}{etag}</Object>", escape(self.key))
    }
}

impl Line {
    fn key_if_rejected(&self) -> Option<&str> {
        match self {
            Self::Error { key, code, .. } if is_unknown_form(code) => Some(key),
            _ => None,
        }
    }

    /// Some stores name a version where none was asked for.
    fn into_answer(self, by_version: bool) -> (Named, Removal) {
        let (key, version, answer) = match self {
            Self::Deleted { key, version_id, delete_marker } => {
                (key, version_id, Removal::gone(delete_marker))
            }
            Self::Error { key, version_id, code, message } => match code.as_str() {
                code if is_absent(code) => (key, version_id, Removal::Absent),
                code if is_changed(code) => (key, version_id, Removal::Changed),
                "SlowDown" | "ServiceUnavailable" | "TooManyRequests" => {
                    (key, version_id, Removal::Throttled)
                }
                _ => (key, version_id, Removal::Failed(format!("{code}: {message}"))),
            },
        };
        ((key, version.filter(|_| by_version)), answer)
    }
}
