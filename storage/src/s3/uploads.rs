//! Multipart uploads that were begun and never finished. blobtend itself begins none.

use std::collections::BTreeSet;

use blobtend_domain::{ObjectKey, Time};

use super::S3;
use super::unlisted::{Entry, UPLOADS};
use crate::error::Result;
use crate::proof::is_bookkeeping;
use crate::rest::{Burst, one_by_one};
use crate::{Proof, Removal, Store};

/// Bounds memory. The next run finds the rest.
const MOST: usize = 100_000;

/// An unfinished multipart upload under the prefix.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unfinished {
    key: ObjectKey,
    id: String,
}

impl Unfinished {
    /// The name that it would have had.
    pub fn key(&self) -> &ObjectKey {
        &self.key
    }
}

impl Store {
    /// The uploads under the prefix that began by `cutoff`. A store without the API has none.
    pub async fn uploads_begun_by(&self, cutoff: Time) -> Result<Vec<Unfinished>> {
        let Some(s3) = self.backend.as_s3() else { return Ok(Vec::new()) };
        let prefix = self.prefix().as_str();
        let is_old = |upload: &Entry| {
            upload.key.starts_with(prefix)
                && !is_bookkeeping(&upload.key)
                && upload.initiated.is_some_and(|began| began <= cutoff)
        };
        let old = match UPLOADS.list(&s3.client, prefix, is_old, MOST).await? {
            Some(old) if old.is_empty() || prefix.is_empty() => s3.as_minio_lists_them(old, is_old).await?,
            old => old.unwrap_or_default(),
        };
        // A request for a name that is not a key could reach another.
        let addressable = |Entry { key, id, .. }| Some(Unfinished { key: key.try_into().ok()?, id });
        Ok(old.into_iter().filter_map(addressable).collect())
    }

    /// Aborts uploads, and answers for each in order. No object is touched.
    pub async fn abort(&self, proof: &Proof, uploads: &[Unfinished]) -> Result<Vec<Removal>> {
        let Some(s3) = self.backend.as_s3() else { return Ok(vec![Removal::Absent; uploads.len()]) };
        let burst = Burst::new(&s3.client, "abort unfinished uploads in", proof.deadline());
        one_by_one(uploads.iter().map(|upload| self.abort_one(proof, &burst, upload)).collect()).await
    }

    async fn abort_one(&self, proof: &Proof, burst: &Burst<'_>, upload: &Unfinished) -> Result<Removal> {
        if !proof.covers(self.prefix(), &upload.key) {
            return Ok(self.not_ours());
        }
        burst.delete(upload.key.as_str(), &[("uploadId", Some(&upload.id))], None).await
    }
}

impl S3 {
    /// MinIO takes a prefix for a whole key. Without one it lists every upload, in some releases
    /// those of other buckets too, so each key is then asked about by name.
    async fn as_minio_lists_them(
        &self,
        mut named: Vec<Entry>,
        is_old: impl Fn(&Entry) -> bool + Send + Sync,
    ) -> Result<Vec<Entry>> {
        if named.is_empty() {
            // Credentials that are confined to the prefix may be refused this, and lack nothing.
            named = UPLOADS.list(&self.client, "", &is_old, MOST).await.ok().flatten().unwrap_or_default();
        }
        let mut confirmed = Vec::new();
        for key in named.into_iter().map(|upload| upload.key).collect::<BTreeSet<_>>() {
            let is_wanted = |upload: &Entry| upload.key == key && is_old(upload);
            confirmed.extend(UPLOADS.list(&self.client, &key, is_wanted, MOST).await?.unwrap_or_default());
        }
        Ok(confirmed)
    }
}
