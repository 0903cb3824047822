//! Any `ObjectStore` that a program hands in.
//!
//! The trait drops a name's final slash, and cannot list a name such as `a//b` at all. So the first
//! is looked for here, and the second ends the scan with an error.

mod copy;

use std::sync::Arc;

use async_trait::async_trait;
use blobtend_domain::{ObjectKey, Prefix, Time};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::backend::{Backend, Opened, Pages, believable, plain_etag};
use crate::copy::{Order, Original, Step};
use crate::error::{Result, root_cause, status_of};
use crate::http::is_throttling;
use crate::proof::Deadline;
use crate::rest::one_by_one;
use crate::{Error, Listed, Removal, StoreLocation, StoreOptions, Target};

const PAGE: usize = 1_000;
/// A folder marker is empty or nearly so, and next to no image is this small.
const LARGEST_MARKER: u64 = 32;

struct Custom {
    objects: Arc<dyn ObjectStore>,
    location: String,
    prefix: Prefix,
}

pub(crate) fn open(name: &str, prefix: &Prefix, options: &StoreOptions) -> Result<Opened> {
    let location = StoreLocation::Custom(name.to_owned()).to_string();
    let Some(objects) = options.object_store(name) else {
        return Err(Error::Settings(format!(
            "{location} can be reached only by a program that hands it to the library, with \
             `Settings::with_object_store`"
        )));
    };
    let custom = Custom { objects: objects.clone(), location, prefix: prefix.clone() };
    Ok((objects, Arc::new(custom)))
}

#[async_trait]
impl Backend for Custom {
    fn list(&self, folder: &str, _: Option<&str>) -> Pages {
        let action = format!("list {}", self.location);
        let folder = match Path::parse(folder) {
            Ok(folder) => folder,
            Err(why) => return futures::stream::iter([Err(Error::failed(action, why))]).boxed(),
        };
        let objects = self.objects.clone();
        let entries = self.objects.list(Some(&folder)).and_then(move |meta| identify(objects.clone(), meta));
        entries.try_chunks(PAGE).map_err(move |error| Error::caused(&action, &error.1)).boxed()
    }

    /// The trait promises no order, and by default reads everything before an offset too.
    fn takes_offset(&self) -> bool {
        false
    }

    /// One call for each key: in bulk, the trait gives one error for many keys. It has no conditions.
    async fn remove(&self, targets: &[&Target], deadline: Deadline) -> Result<Vec<Removal>> {
        let answers =
            one_by_one(targets.iter().map(|target| self.delete(&target.key, deadline)).collect()).await?;
        // Its errors do not tell a key's fault from the store's, or a lost key from a lost bucket.
        if answers.iter().any(|answer| matches!(answer, Removal::Absent | Removal::Failed(_))) {
            self.list(&self.prefix.bookkeeping(), None).try_next().await?;
        }
        Ok(answers)
    }

    async fn copy(&self, order: Order) -> Step<Original> {
        order.carry_out(self).await
    }

    fn copies_at_once(&self) -> usize {
        32
    }

    fn tells_absence(&self) -> bool {
        false
    }

    fn now(&self) -> Option<Time> {
        None
    }
}

impl Custom {
    async fn delete(&self, key: &ObjectKey, deadline: Deadline) -> Result<Removal> {
        if deadline.has_passed() {
            return Ok(Removal::Unsent);
        }
        match self.objects.delete(&crate::store::path(key)?).await {
            Ok(()) => Ok(Removal::Removed),
            Err(StoreError::NotFound { .. }) => Ok(Removal::Absent),
            Err(error) if status_of(&error).is_some_and(is_throttling) => Ok(Removal::Throttled),
            Err(error @ StoreError::Unauthenticated { .. }) => {
                Err(Error::caused(format!("remove objects from {}", self.location), &error))
            }
            Err(error) => Ok(Removal::Failed(root_cause(&error))),
        }
    }
}

/// The marker `a/` is listed as `a`. Asking for `a` itself tells which was meant.
async fn identify(objects: Arc<dyn ObjectStore>, mut meta: ObjectMeta) -> object_store::Result<Listed> {
    let mut name = meta.location.to_string();
    if name.is_empty() {
        name.push('/');
    } else if meta.size <= LARGEST_MARKER {
        match objects.head(&meta.location).await {
            Ok(object) if object.size == meta.size => meta = object,
            Ok(_) | Err(StoreError::NotFound { .. }) => name.push('/'),
            Err(error) => return Err(error),
        }
    }
    let etag = meta.e_tag.as_deref().and_then(plain_etag);
    Ok(Listed { name, size: meta.size, modified: believable(meta.last_modified), etag, is_regular: true })
}
