//! Copies with what the trait allows, which is no ACL and no condition on the source.

use blobtend_domain::ObjectKey;
use object_store::path::Path;
use object_store::{CopyMode, CopyOptions, Error as StoreError, ObjectStoreExt, PutMode, PutOptions};

use super::Custom;
use crate::Error;
use crate::backend::plain_etag;
use crate::copy::{Copied, Copier, Look, Order, Step, Stop};
use crate::error::{root_cause, status_of};
use crate::http::is_throttling;
use crate::store::path;

/// The most that passes through memory for one file, on a store that cannot copy.
const LARGEST_REWRITE: u64 = 16 << 20;

impl Copier for Custom {
    async fn look(&self, key: &ObjectKey) -> Step<Option<Look>> {
        match self.objects.head(&path(key)?).await {
            Ok(meta) => {
                let etag = meta.e_tag.as_deref().and_then(plain_etag);
                Ok(Some(Look { size: meta.size, etag, headers: Default::default(), unfinished: None }))
            }
            Err(StoreError::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.stop(&format!("look at {key}"), &error)),
        }
    }

    async fn send(&self, order: &Order, source: &Look) -> Step<()> {
        let (from, to) = (path(&order.from)?, path(&order.to)?);
        let copy = |mode| self.objects.copy_opts(&from, &to, CopyOptions::new().with_mode(mode));
        let mut copied = copy(if order.is_back() { CopyMode::Create } else { CopyMode::Overwrite }).await;
        if order.is_back() && is_unsupported(&copied) {
            copied = copy(CopyMode::Overwrite).await;
        }
        if is_unsupported(&copied) && source.size <= LARGEST_REWRITE {
            copied = self.rewrite(order, &from, &to).await;
        }
        copied.map_err(|error| self.stop("copy it", &error))
    }
}

impl Custom {
    async fn rewrite(&self, order: &Order, from: &Path, to: &Path) -> object_store::Result<()> {
        let object = self.objects.get(from).await?;
        let attributes = object.attributes.clone();
        let bytes = object.bytes().await?;
        let put = |mode| {
            let options = PutOptions { mode, attributes: attributes.clone(), ..PutOptions::default() };
            self.objects.put_opts(to, bytes.clone().into(), options)
        };
        let mut written = put(if order.is_back() { PutMode::Create } else { PutMode::Overwrite }).await;
        if order.is_back() && is_unsupported(&written) {
            written = put(PutMode::Overwrite).await;
        }
        written.map(drop)
    }

    fn stop(&self, verb: &str, error: &StoreError) -> Stop {
        match error {
            _ if status_of(error).is_some_and(is_throttling) => Copied::Throttled.into(),
            StoreError::Unauthenticated { .. } => {
                Error::caused(format!("copy objects in {}", self.location), error).into()
            }
            StoreError::PermissionDenied { .. } => {
                Stop::failed(format!("cannot {verb}: {}; allow reading and writing", root_cause(error)))
            }
            _ => Stop::failed(format!("cannot {verb}: {}; try again, or move it by hand", root_cause(error))),
        }
    }
}

fn is_unsupported<T>(answer: &object_store::Result<T>) -> bool {
    matches!(answer, Err(StoreError::NotImplemented { .. } | StoreError::NotSupported { .. }))
}
