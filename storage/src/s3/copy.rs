//! CopyObject, in S3's words or in Google's.

use std::sync::atomic::{AtomicBool, Ordering};

use blobtend_domain::ObjectKey;
use bytes::Bytes;
use http::Response;
use tokio::sync::OnceCell;

use super::S3;
use super::acl::has_acls_turned_off;
use crate::backend::condition;
use crate::copy::{Copier, Look, Order, Step, Stop};
use crate::error::Refusal;
use crate::http::back_off;
use crate::rest::{COPY_REQUESTS_AT_ONCE, xml};
use crate::url_path;

/// For an error inside a 200, which the layer below takes for success.
const MAX_LATE_ERRORS: u32 = 3;

pub(crate) struct Dialect {
    pub at_once: usize,
    /// The most bytes that one request can copy.
    largest: u64,
    source: &'static str,
    source_if_match: &'static str,
    if_absent: (&'static str, &'static str),
    acl: &'static str,
    /// Where a copy would otherwise get the bucket's default ACL, which may be public.
    private_acl: Option<&'static str>,
    class: &'static str,
    /// The other headers that a copy loses unless they are sent again.
    repeated: &'static [&'static str],
    look: &'static [(&'static str, &'static str)],
    to_read: &'static str,
    pub to_read_acl: &'static str,
    to_copy: &'static str,
    to_publish: &'static str,
}

pub(crate) const AMAZON: Dialect = Dialect {
    at_once: COPY_REQUESTS_AT_ONCE,
    largest: 5 << 30,
    source: "x-amz-copy-source",
    source_if_match: "x-amz-copy-source-if-match",
    if_absent: ("if-none-match", "*"),
    acl: "x-amz-acl",
    private_acl: None,
    class: "x-amz-storage-class",
    repeated: &[
        "x-amz-server-side-encryption",
        "x-amz-server-side-encryption-aws-kms-key-id",
        "x-amz-server-side-encryption-bucket-key-enabled",
        "x-amz-website-redirect-location",
    ],
    look: &[],
    to_read: "s3:GetObject and s3:ListBucket",
    to_read_acl: "s3:GetObjectAcl",
    to_copy: "s3:GetObject and s3:PutObject (for a file with tags, s3:GetObjectTagging and \
              s3:PutObjectTagging; with a KMS key, kms:Decrypt and kms:GenerateDataKey)",
    to_publish: "s3:PutObjectAcl, and public ACLs in Block Public Access",
};

pub(crate) const GOOGLE: Dialect = Dialect {
    // A bucket starts at about 1,000 writes a second.
    at_once: 128,
    largest: u64::MAX,
    source: "x-goog-copy-source",
    source_if_match: "x-goog-copy-source-if-match",
    if_absent: ("x-goog-if-generation-match", "0"),
    acl: "x-goog-acl",
    private_acl: Some("project-private"),
    class: "x-goog-storage-class",
    repeated: &["x-goog-encryption-kms-key-name"],
    // Otherwise a compressed object is described as it would be unpacked.
    look: &[("accept-encoding", "gzip")],
    to_read: "storage.objects.get",
    to_read_acl: "storage.objects.getIamPolicy",
    to_copy: "storage.objects.get, storage.objects.create, storage.objects.delete and \
              storage.objects.setIamPolicy",
    to_publish: "public access to the bucket",
};

/// How this store copies, as far as it has shown.
pub(super) struct Copying {
    pub dialect: &'static Dialect,
    bucket: String,
    pub has_acls: AtomicBool,
    pub asked_ownership: OnceCell<()>,
    /// Each until the store rejects a copy with it, and accepts the same copy without.
    takes_if_absent: AtomicBool,
    takes_if_match: AtomicBool,
}

/// The parts of a request that some store rejects.
struct Extras<'a> {
    if_absent: bool,
    if_match: Option<String>,
    acl: Option<&'static str>,
    class: Option<&'a str>,
}

impl Copying {
    pub fn new(dialect: &'static Dialect, bucket: &str) -> Self {
        Self {
            dialect,
            bucket: bucket.to_owned(),
            has_acls: true.into(),
            asked_ownership: OnceCell::new(),
            takes_if_absent: true.into(),
            takes_if_match: true.into(),
        }
    }

    fn extras<'a>(&self, order: &Order, source: &'a Look) -> Extras<'a> {
        let is_on = |switch: &AtomicBool| switch.load(Ordering::Relaxed);
        let etag = condition(source.etag.as_deref()).filter(|_| is_on(&self.takes_if_match));
        let private_acl = self.dialect.private_acl.filter(|_| is_on(&self.has_acls));
        // The copy of a thawed file must not be frozen, or it could not be copied or served.
        let is_repeated = |class: &&str| !matches!(*class, "GLACIER" | "DEEP_ARCHIVE");
        Extras {
            if_absent: order.is_back() && is_on(&self.takes_if_absent),
            if_match: etag.map(|etag| format!("\"{etag}\"")),
            acl: if order.makes_public() { Some("public-read") } else { private_acl },
            class: source.header(self.dialect.class).filter(is_repeated),
        }
    }

    fn headers<'a>(&self, from: &'a str, source: &'a Look, extras: &'a Extras) -> Vec<(&'a str, &'a str)> {
        let dialect = self.dialect;
        let mut headers = vec![(dialect.source, from)];
        headers.extend(extras.if_absent.then_some(dialect.if_absent));
        headers.extend(extras.if_match.as_deref().map(|etag| (dialect.source_if_match, etag)));
        headers.extend(extras.acl.map(|acl| (dialect.acl, acl)));
        headers.extend(extras.class.map(|class| (dialect.class, class)));
        // Google shows the version of a key, and takes only the key.
        let repeat =
            |name: &&'static str| Some((*name, source.header(name)?.split("/cryptoKeyVersions/").next()?));
        headers.extend(dialect.repeated.iter().filter_map(repeat));
        headers
    }
}

impl Copier for S3 {
    async fn look(&self, key: &ObjectKey) -> Step<Option<Look>> {
        let dialect = self.copying.dialect;
        self.client.look(key.as_str(), dialect.look, dialect.to_read).await
    }

    async fn is_public(&self, key: &ObjectKey) -> Step<bool> {
        self.has_public_acl(key.as_str()).await
    }

    async fn send(&self, order: &Order, source: &Look) -> Step<()> {
        let copying = &self.copying;
        if source.size > copying.dialect.largest {
            return Err(Stop::failed("it is over 5 GiB, the most that S3 copies at once; move it by hand"));
        }
        let from = format!("/{}/{}", copying.bucket, url_path(&order.from));
        let mut extras = copying.extras(order, source);
        let (mut dropped, mut late_errors): (Option<&AtomicBool>, _) = (None, 0);
        loop {
            let answer =
                self.client.copy(order.to.as_str(), &copying.headers(&from, source, &extras)).await?;
            let Err(refusal) = answer.and_then(|response| self.confirmation(&response)) else {
                // Only this shows that the last one to go was what the store minded.
                dropped.inspect(|takes_it| takes_it.store(false, Ordering::Relaxed));
                return Ok(());
            };
            if has_acls_turned_off(&refusal) && extras.acl.take().is_some() {
                dropped = Some(&copying.has_acls);
            } else if refusal.code == "InvalidStorageClass" && extras.class.take().is_some() {
                // MinIO shows the name of a remote tier as the class.
            } else if refusal.rejects_condition() && std::mem::take(&mut extras.if_absent) {
                dropped = Some(&copying.takes_if_absent);
            } else if refusal.rejects_condition() && extras.if_match.take().is_some() {
                dropped = Some(&copying.takes_if_match);
            } else if refusal.status.is_success() && late_errors < MAX_LATE_ERRORS {
                late_errors += 1;
                tokio::time::sleep(back_off(late_errors)).await;
            } else {
                return Err(self.refused_copy(order, &refusal));
            }
        }
    }
}

impl S3 {
    /// S3 sends 200 as it begins a copy, and the outcome in the body.
    fn confirmation(&self, response: &Response<Bytes>) -> Result<(), Refusal> {
        let body = response.body().trim_ascii();
        let is_result = matches!(xml::document(body, "CopyObjectResult"), Ok(Some(_)));
        let is_confirmed = is_result || (body.is_empty() && !self.has_extras);
        if is_confirmed { Ok(()) } else { Err(Refusal::read(response.status(), body)) }
    }

    fn refused_copy(&self, order: &Order, refusal: &Refusal) -> Stop {
        let Dialect { to_copy, to_publish, .. } = self.copying.dialect;
        match refusal.code.as_str() {
            "InvalidObjectState" | "ObjectNotInActiveTierError" => Stop::failed(format!(
                "{} is archived, and cannot be copied; thaw it with `aws s3api restore-object`, and try again",
                order.from
            )),
            "" if refusal.status.is_success() => {
                Stop::failed("the store's answer does not confirm the copy; try again, or move it by hand")
            }
            _ if order.makes_public() => {
                self.client.stop("copy it as a public file", refusal, &format!("{to_publish}, and {to_copy}"))
            }
            _ => self.client.stop("copy it", refusal, to_copy),
        }
    }
}
