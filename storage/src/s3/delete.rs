//! DeleteObjects, and single deletes for the stores and keys that it does not suit.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use blobtend_domain::ObjectKey;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{Method, StatusCode};
use quick_xml::escape::escape;
use serde::Deserialize;

use super::S3;
use super::client::Call;
use crate::error::Result;
use crate::http::is_transient;
use crate::{Removal, Store};

const ACTION: &str = "remove objects from";
const SINGLE_DELETES_AT_ONCE: usize = 8;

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
        #[serde(default)]
        delete_marker: bool,
    },
    #[serde(rename_all = "PascalCase")]
    Error {
        key: String,
        code: String,
        #[serde(default)]
        message: String,
    },
}

impl S3 {
    pub(super) async fn delete(&self, keys: &[ObjectKey]) -> Result<Vec<Removal>> {
        let mut answers = HashMap::new();
        // A parser that trims its text would take `a.jpg ` for `a.jpg`, which is another object.
        let fit_for_xml: Vec<_> =
            keys.iter().map(ObjectKey::as_str).filter(|key| key.trim() == *key).collect();
        for batch in fit_for_xml.chunks(Store::REMOVAL_BATCH) {
            if self.has_bulk_delete.load(Ordering::Relaxed) {
                answers.extend(self.delete_in_bulk(batch).await?);
            }
        }
        // A key that the bulk answer left out is not confirmed, so it is asked about again.
        let answer = |key| self.delete_unless_answered(key, answers.get(key).cloned());
        let deletes: Vec<_> = keys.iter().map(ObjectKey::as_str).map(answer).collect();
        futures::stream::iter(deletes).buffered(SINGLE_DELETES_AT_ONCE).try_collect().await
    }

    async fn delete_in_bulk(&self, keys: &[&str]) -> Result<Vec<(String, Removal)>> {
        let objects: String =
            keys.iter().map(|key| format!("<Object><Key>{}</Key></Object>", escape(*key))).collect();
        let body =
            format!(r#"<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{objects}</Delete>"#).into();
        let call =
            Call { action: ACTION, method: Method::POST, key: None, query: &[("delete", Some(""))], body };
        let response = match self.client.send(call).await? {
            Ok(response) => response,
            Err(refusal)
                if matches!(refusal.status, StatusCode::NOT_IMPLEMENTED | StatusCode::METHOD_NOT_ALLOWED) =>
            {
                self.has_bulk_delete.store(false, Ordering::Relaxed);
                return Ok(Vec::new());
            }
            Err(refusal) => return Err(self.client.error(ACTION, refusal)),
        };
        let Document::DeleteResult { lines } = quick_xml::de::from_reader(response.body().as_ref())
            .map_err(|_| self.client.error(ACTION, "its answer does not say what was removed"))?;
        Ok(lines.into_iter().map(Line::into_answer).collect())
    }

    async fn delete_unless_answered(&self, key: &str, answer: Option<Removal>) -> Result<Removal> {
        if let Some(answer) = answer {
            return Ok(answer);
        }
        let call =
            Call { action: ACTION, method: Method::DELETE, key: Some(key), query: &[], body: Bytes::new() };
        match self.client.send(call).await? {
            // A store confirms with no body. This is a proxy's page, or an error sent as 200.
            Ok(response) if !response.body().trim_ascii().is_empty() => {
                Err(self.client.error(ACTION, "its answer does not say what was removed"))
            }
            Ok(response) => {
                Ok(gone(response.headers().get("x-amz-delete-marker").is_some_and(|is| is == "true")))
            }
            Err(refusal) if refusal.code == "NoSuchKey" => Ok(Removal::Absent),
            Err(refusal) if is_transient(refusal.status) || is_about_the_store(&refusal.code) => {
                Err(self.client.error(ACTION, refusal))
            }
            Err(refusal) => Ok(Removal::Failed(refusal.to_string())),
        }
    }
}

impl Line {
    fn into_answer(self) -> (String, Removal) {
        match self {
            Self::Deleted { key, delete_marker } => (key, gone(delete_marker)),
            Self::Error { key, code, message } => match code.as_str() {
                "NoSuchKey" => (key, Removal::Absent),
                "SlowDown" | "ServiceUnavailable" => (key, Removal::Throttled),
                _ => (key, Removal::Failed(format!("{code}: {message}"))),
            },
        }
    }
}

fn gone(left_a_marker: bool) -> Removal {
    if left_a_marker { Removal::Hidden } else { Removal::Removed }
}

fn is_about_the_store(code: &str) -> bool {
    matches!(code, "NoSuchBucket" | "ExpiredToken" | "InvalidAccessKeyId" | "RequestTimeTooSkewed")
}
