//! DeleteObjects, and single deletes for the stores and keys that it does not suit.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use http::Method;
use quick_xml::escape::escape;
use serde::Deserialize;

use super::S3;
use crate::error::Result;
use crate::rest::{Burst, Call, is_absent, one_by_one};
use crate::{Removal, Store};

const ACTION: &str = "remove objects from";

/// A key, or one version of it. The targets of one call all have a version, or none has.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub key: &'a str,
    pub version: Option<&'a str>,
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
    pub(super) async fn delete(&self, targets: &[Target<'_>]) -> Result<Vec<Removal>> {
        let mut answers = HashMap::new();
        // A parser that trims its text would take `a.jpg ` for `a.jpg`, which is another object.
        let fit_for_xml: Vec<_> = targets.iter().filter(|it| it.key.trim() == it.key).copied().collect();
        for batch in fit_for_xml.chunks(Store::REMOVAL_BATCH) {
            if self.has_bulk_delete.load(Ordering::Relaxed) {
                answers.extend(self.delete_in_bulk(batch).await?);
            }
        }
        // A key that the bulk answer left out is not confirmed, so it is asked about again.
        let burst = Burst::new(&self.client, ACTION);
        let mut deletes = Vec::with_capacity(targets.len());
        for target in targets {
            let answer = answers.get(&(target.key.to_owned(), target.version.map(str::to_owned)));
            deletes.push(delete_unless_answered(&burst, *target, answer.cloned()));
        }
        one_by_one(deletes).await
    }

    async fn delete_in_bulk(&self, targets: &[Target<'_>]) -> Result<Vec<(Named, Removal)>> {
        let objects: String = targets.iter().map(Target::xml).collect();
        let body =
            format!(r#"<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{objects}</Delete>"#).into();
        let call =
            Call { action: ACTION, method: Method::POST, key: None, query: &[("delete", Some(""))], body };
        let response = match self.client.send(call).await? {
            Ok(response) => response,
            Err(refusal) if refusal.is_unsupported() => {
                self.has_bulk_delete.store(false, Ordering::Relaxed);
                return Ok(Vec::new());
            }
            Err(refusal) => return Err(self.client.error(ACTION, refusal)),
        };
        let Document::DeleteResult { lines } = quick_xml::de::from_reader(response.body().as_ref())
            .map_err(|_| self.client.error(ACTION, "its answer does not say what was removed"))?;
        let by_version = targets.iter().any(|target| target.version.is_some());
        Ok(lines.into_iter().map(|line| line.into_answer(by_version)).collect())
    }
}

async fn delete_unless_answered(
    burst: &Burst<'_>,
    target: Target<'_>,
    answer: Option<Removal>,
) -> Result<Removal> {
    match answer {
        Some(answer) => Ok(answer),
        None => burst.delete(target.key, &[("versionId", target.version)]).await,
    }
}

impl Target<'_> {
    fn xml(&self) -> String {
        let version = self.version.map(|id| format!("<VersionId>{}</VersionId>", escape(id)));
        format!("<Object><Key>{}</Key>{}</Object>", escape(self.key), version.unwrap_or_default())
    }
}

impl Line {
    /// Some stores name a version where none was asked for.
    fn into_answer(self, by_version: bool) -> (Named, Removal) {
        let (key, version, answer) = match self {
            Self::Deleted { key, version_id, delete_marker } => {
                (key, version_id, Removal::gone(delete_marker))
            }
            Self::Error { key, version_id, code, message } => match code.as_str() {
                code if is_absent(code) => (key, version_id, Removal::Absent),
                "SlowDown" | "ServiceUnavailable" | "TooManyRequests" => {
                    (key, version_id, Removal::Throttled)
                }
                _ => (key, version_id, Removal::Failed(format!("{code}: {message}"))),
            },
        };
        ((key, version.filter(|_| by_version)), answer)
    }
}
