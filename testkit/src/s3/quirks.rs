use std::collections::HashMap;
use std::time::Duration;

use super::Op;

/// Ways in which other stores differ from S3. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Quirks {
    /// The order of object listings. Versions and uploads are always sorted.
    pub order: Order,
    pub ignores_start_after: bool,
    /// Caps the pages of every listing: objects, versions and uploads.
    pub max_page_size: Option<usize>,
    /// Every nth ListObjectsV2 gets a token and no keys, though never twice in a row.
    pub empty_page_every: Option<usize>,
    /// DeleteObjects gets 501 NotImplemented.
    pub no_bulk_delete: bool,
    /// What becomes of a delete that names an ETag.
    pub delete_conditions: Conditions,
    /// What becomes of a copy that names an ETag, or is only for a free name.
    pub copy_conditions: Conditions,
    pub acls: Acls,
    /// GetBucketVersioning and ListObjectVersions get 501 NotImplemented.
    pub no_versions_api: bool,
    /// ListMultipartUploads and AbortMultipartUpload get 501 NotImplemented.
    pub no_multipart_api: bool,
    /// How long each operation waits before it does its work.
    pub latency: HashMap<Op, Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// By UTF-8 bytes.
    #[default]
    Sorted,
    /// Scrambled across the whole listing, the same way each time. Every page costs a full scan.
    Shuffled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Conditions {
    /// Another ETag gets PreconditionFailed, and a missing key NoSuchKey.
    #[default]
    Honoured,
    /// The object goes whatever its ETag, as on MinIO.
    Ignored,
    /// DeleteObjects gets 400 MalformedXML, and DeleteObject 501 NotImplemented.
    Rejected,
    /// Each such key gets NotImplemented, in bulk inside a 200.
    RejectedByKey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Acls {
    /// A new object or a copy is private unless its request says otherwise.
    #[default]
    Kept,
    /// It is public unless its request says otherwise, as a default ACL on GCS can have it.
    PublicByDefault,
    /// BucketOwnerEnforced on S3, and uniform bucket-level access on GCS.
    Disabled,
    /// GetObjectAcl and GetBucketOwnershipControls get 501 NotImplemented.
    Unimplemented,
}

impl Quirks {
    pub(super) fn lacks(&self, op: Op) -> bool {
        match op {
            Op::BulkDelete => self.no_bulk_delete,
            Op::GetVersioning | Op::ListVersions => self.no_versions_api,
            Op::ListUploads | Op::AbortUpload => self.no_multipart_api,
            Op::GetAcl | Op::GetOwnership => self.acls == Acls::Unimplemented,
            _ => false,
        }
    }
}
