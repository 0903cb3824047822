//! Reads the current images, once the snapshot is over.

use blobtend_domain::{Digest, Object, ObjectKey, OwnerId, Refusal, Standing, Verification};
use blobtend_projections::Error::{Corrupt, UnknownEvent};
use blobtend_storage::Spool;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::FindingKind;
use super::report::Findings;
use crate::{Blobtend, Error, Result};

const READS_AT_ONCE: usize = 16;

/// A selected key, as the log describes it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Current {
    key: ObjectKey,
    owner: OwnerId,
    size: u64,
    sha256: Option<Digest>,
}

impl Current {
    pub fn new(owner: &OwnerId, key: &ObjectKey, object: &Object) -> Self {
        let sha256 = object.verified.as_ref().and_then(Verification::sha256);
        Self { key: key.clone(), owner: owner.clone(), size: object.size, sha256 }
    }
}

impl Blobtend {
    /// Returns how many were looked for.
    pub(super) async fn check_images(&self, images: Spool<Current>, findings: &mut Findings) -> Result<u64> {
        let check = |image: Result<Current, blobtend_storage::Error>| async move {
            let image = image?;
            Result::<_>::Ok((self.fault_of(&image).await?, image))
        };
        let mut checks = stream::iter(images.into_sorted()?).map(check).buffer_unordered(READS_AT_ONCE);
        let mut count = 0;
        while let Some((fault, Current { key, owner, .. })) = checks.try_next().await? {
            count += 1;
            if let Some(fault) = fault {
                let detail = format!("the current image {key} {fault}");
                findings.add(FindingKind::Image, None, Some(owner.as_str()), detail)?;
            }
        }
        Ok(count)
    }

    async fn fault_of(&self, Current { key, owner, size, sha256 }: &Current) -> Result<Option<&'static str>> {
        let read = async {
            let (_, body) = self.checked_body(key, Some(*size), *sha256).await?;
            body.try_for_each(|_| async { Ok(()) }).await
        };
        let fault = match read.await {
            Ok(()) => return Ok(None),
            Err(Error::Missing(_)) => "is not in the store",
            Err(Error::Refused(Refusal::Changed(_))) => "does not have the size or SHA-256 that was verified",
            Err(error) => return Err(error),
        };
        // It may have been replaced and removed since the snapshot.
        let is_current = match self.db().load_objects(&[(owner, key)]).await {
            Ok(objects) => objects.iter().flatten().any(|object| object.standing == Standing::Selected),
            Err(Corrupt(_) | UnknownEvent { .. }) => true,
            Err(error) => return Err(error.into()),
        };
        Ok(is_current.then_some(fault))
    }
}
