use std::{fmt, sync::Arc};

use blobtend_domain::{Check, Content, Digest, Likeness, ObjectKey, Prefix, Time, Verification};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::{Attribute, ObjectMeta, ObjectStore, ObjectStoreExt, PutOptions, path::Path};

use crate::backend::{Backend, Pages, believable, plain_etag};
use crate::error::Result;
use crate::rest::one_by_one;
use crate::{
    Error, Listed, Place, Proof, Removal, StoreLocation, StoreOptions, Target, azure, custom, directory, gcs,
    resume, s3,
};

/// A handle to one prefix of one store. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    place: Arc<Place>,
    objects: Arc<dyn ObjectStore>,
    pub(crate) backend: Arc<dyn Backend>,
}

/// What a fresh look at an object showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    /// In bytes.
    pub size: u64,
    /// Without its quotes.
    pub etag: Option<String>,
    /// `None` where the store gives no believable date.
    pub modified: Option<Time>,
    /// Present if it is being read, and the store keeps one.
    pub content_type: Option<String>,
}

impl Sighting {
    /// As a listing would show a file of this name.
    pub fn into_listed(self, name: String) -> Listed {
        Listed { name, size: self.size, modified: self.modified, etag: self.etag, is_regular: true }
    }
}

impl Store {
    /// The most keys that one call to [`remove`](Self::remove) should be given.
    pub const REMOVAL_BATCH: usize = 1_000;

    /// Makes no request. A directory must exist.
    pub fn open(place: Place, options: &StoreOptions) -> Result<Self> {
        let (objects, backend) = match &place.store {
            StoreLocation::Directory(root) => directory::open(root, &place.prefix)?,
            StoreLocation::S3(bucket) => s3::open(bucket, options)?,
            StoreLocation::Gcs(bucket) => gcs::open(bucket, options)?,
            StoreLocation::Azure(container) => azure::open(container, options)?,
            StoreLocation::Custom(name) => custom::open(name, &place.prefix, options)?,
        };
        Ok(Self { place: Arc::new(place), objects, backend })
    }

    /// The same store and connections, with another folder as the prefix. Makes no request.
    ///
    /// A [`Proof`] that is given to the new handle covers that folder.
    pub fn at(&self, folder: Prefix) -> Self {
        let backend = match &self.place.store {
            StoreLocation::Directory(root) => directory::backend(root, &folder),
            _ => self.backend.clone(),
        };
        let place = Place { store: self.place.store.clone(), prefix: folder };
        Self { place: Arc::new(place), objects: self.objects.clone(), backend }
    }

    /// The store and prefix that it was opened on.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The folder that blobtend looks after.
    pub fn prefix(&self) -> &Prefix {
        &self.place.prefix
    }

    /// The store's own clock, once it has answered a request.
    pub fn now(&self) -> Option<Time> {
        self.backend.now()
    }

    /// The time by which ages are judged: the earlier of the database's clock and the store's, so
    /// that neither can make anything go early by running ahead.
    pub fn earlier_clock(&self, database_now: Time) -> Time {
        self.now().map_or(database_now, |now| now.min(database_now))
    }

    /// How often the store has asked this handle or its clones to slow down.
    pub fn times_throttled(&self) -> u64 {
        self.backend.times_throttled()
    }

    /// Stores bytes durably.
    pub async fn put(&self, key: &ObjectKey, bytes: Bytes, content_type: &'static str) -> Result<()> {
        let (path, mut options) = (path(key)?, PutOptions::default());
        options.attributes.insert(Attribute::ContentType, content_type.into());
        let put = match self.objects.put_opts(&path, bytes.clone().into(), options).await {
            // A directory has nowhere to keep a content type.
            Err(object_store::Error::NotImplemented { .. } | object_store::Error::NotSupported { .. }) => {
                self.objects.put(&path, bytes.into()).await
            }
            put => put,
        };
        put.map(drop).map_err(|error| self.error("write", key, &error))
    }

    /// Looks at an object without reading it. `None` if it is not there.
    pub async fn head(&self, key: &ObjectKey) -> Result<Option<Sighting>> {
        let found = self.found(key, self.objects.head(&path(key)?).await)?;
        Ok(found.map(|meta| sighting(&meta)))
    }

    /// Like [`head`](Self::head), for a key that no listing gave: a disk that ignores letter case
    /// would answer for `users/Ann` with the file of `users/ann`.
    pub async fn head_exactly(&self, key: &ObjectKey) -> Result<Option<Sighting>> {
        let seen = self.head(key).await?;
        match &self.place.store {
            StoreLocation::Directory(root) if seen.is_some() && !directory::is_exact(root, key).await? => {
                Ok(None)
            }
            _ => Ok(seen),
        }
    }

    /// One key as a listing would show it.
    pub async fn look(&self, key: &ObjectKey) -> Result<Option<Listed>> {
        let name = key.to_string();
        // A HEAD would follow a link.
        if let StoreLocation::Directory(root) = &self.place.store
            && tokio::fs::symlink_metadata(root.join(&name))
                .await
                .is_ok_and(|it| !it.is_file() && !it.is_dir())
        {
            return Ok(Some(Listed { name, size: 0, modified: None, etag: None, is_regular: false }));
        }
        Ok(self.head(key).await?.map(|seen| seen.into_listed(name)))
    }

    /// Reads a whole object into memory. One of more than `limit` bytes is only looked at: whatever
    /// was known of its size, another program may have written it again.
    pub async fn read(&self, key: &ObjectKey, limit: u64) -> Result<Option<(Sighting, Option<Bytes>)>> {
        let Some((seen, body)) = self.stream(key).await? else { return Ok(None) };
        if seen.size > limit {
            return Ok(Some((seen, None)));
        }
        let bytes = body.map_ok(Vec::from).try_concat().await?;
        Ok(Some((seen, Some(bytes.into()))))
    }

    /// Starts to read an object. Nothing more is fetched than the caller takes.
    pub async fn stream(
        &self,
        key: &ObjectKey,
    ) -> Result<Option<(Sighting, BoxStream<'static, Result<Bytes>>)>> {
        let Some(object) = self.found(key, self.objects.get(&path(key)?).await)? else { return Ok(None) };
        let content_type = object.attributes.get(&Attribute::ContentType).map(|it| it.to_string());
        let seen = Sighting { content_type, ..sighting(&object.meta) };
        let (store, key) = (self.clone(), key.clone());
        let body = resume::body(self.objects.clone(), object);
        Ok(Some((seen, body.map_err(move |error| store.error("read", &key, &error)).boxed())))
    }

    /// Checks a verified object afresh, and reads it only if nothing less will tell whether it is
    /// the same. `None` if it is gone.
    pub async fn recheck(&self, earlier: &Verification) -> Result<Option<(Likeness, Verification)>> {
        let compare = |seen: &Sighting, sha256| earlier.compare(seen.size, seen.etag.as_deref(), sha256);
        let mut found = self.head(&earlier.key).await?.map(|seen| (seen, None));
        if found.as_ref().is_some_and(|(seen, _)| compare(seen, None) == Likeness::ReadToTell) {
            found = self.read(&earlier.key, earlier.size).await?;
        }
        let Some((seen, bytes)) = found else { return Ok(None) };
        let sha256 = bytes.map(Digest::of);
        let likeness = compare(&seen, sha256);
        let content =
            earlier.content.clone().zip(sha256).map(|(content, sha256)| Content { sha256, ..content });
        let check = if content.is_some() { Check::Read } else { Check::Head };
        let fresh =
            Verification { key: earlier.key.clone(), size: seen.size, etag: seen.etag, check, content };
        Ok(Some((likeness, fresh)))
    }

    /// Whether a removal of a missing object is always answered [`Removal::Absent`]. Other stores may
    /// confirm it like any other.
    pub fn tells_absence(&self) -> bool {
        self.backend.tells_absence()
    }

    /// Removes bytes, and answers for each target in order. Only the queue may call this.
    pub async fn remove(&self, proof: &Proof, targets: &[Target]) -> Result<Vec<Removal>> {
        let is_ours = |target: &&Target| proof.covers(self.prefix(), &target.key);
        let ours: Vec<_> = targets.iter().filter(is_ours).collect();
        let mut answers = self.backend.remove(&ours, proof.deadline()).await?;
        self.confirm_changes(&ours, &mut answers).await?;
        let mut answers = answers.into_iter();
        let answer = |target| {
            let answer = if is_ours(&target) { answers.next() } else { None };
            answer.unwrap_or_else(|| self.not_ours())
        };
        Ok(targets.iter().map(answer).collect())
    }

    /// Some stores also fail the condition when there is no object, so each such key gets a look.
    async fn confirm_changes(&self, targets: &[&Target], answers: &mut [Removal]) -> Result<()> {
        let (changed, looks): (Vec<_>, Vec<_>) = (answers.iter_mut().zip(targets))
            .filter(|(answer, _)| **answer == Removal::Changed)
            .map(|(answer, target)| (answer, self.why_condition_failed(target)))
            .unzip();
        for (answer, confirmed) in changed.into_iter().zip(one_by_one(looks).await?) {
            *answer = confirmed;
        }
        Ok(())
    }

    /// A look that fails is this key's failure, so that the answers for the others are kept.
    async fn why_condition_failed(&self, target: &Target) -> Result<Removal> {
        Ok(match self.head(&target.key).await {
            Ok(None) => Removal::Absent,
            Ok(Some(seen)) if seen.etag != target.etag => Removal::Changed,
            Ok(Some(_)) => {
                Removal::Failed("the store says that it has changed, and shows the same ETag".into())
            }
            Err(why) => Removal::Failed(why.to_string()),
        })
    }

    pub(crate) fn not_ours(&self) -> Removal {
        Removal::Failed(format!("it is not among the images in {}", self.place))
    }

    /// Lists a folder as one stream, in the store's order.
    pub fn list(&self, folder: &str) -> Pages {
        self.list_after(folder, None)
    }

    pub(crate) fn list_after(&self, folder: &str, after: Option<&str>) -> Pages {
        let (pages, folder) = (self.backend.list(folder, after), folder.to_owned());
        let inside = move |mut page: Vec<crate::Listed>| {
            page.retain(|entry| entry.name.starts_with(&folder));
            page
        };
        pages.map_ok(inside).boxed()
    }

    /// Whether the prefix holds nothing at all. It is also the cheapest proof that the store works.
    pub async fn is_vacant(&self) -> Result<bool> {
        // A probe that `doctor` could not remove must not cost a new database its claim.
        let probes = self.probe_folder();
        let is_bare = |page: Vec<crate::Listed>| {
            std::future::ready(page.iter().all(|entry| entry.name.starts_with(&probes)))
        };
        self.list(self.prefix().as_str()).try_all(is_bare).await
    }

    fn found<T>(&self, key: &ObjectKey, answer: object_store::Result<T>) -> Result<Option<T>> {
        match answer {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.error("read", key, &error)),
        }
    }

    fn error(&self, verb: &str, key: &ObjectKey, error: &object_store::Error) -> Error {
        Error::caused(format!("{verb} {}/{key}", self.place.store), error)
    }
}

/// `Path::from` would percent-encode the key, and so name another object.
pub(crate) fn path(key: &ObjectKey) -> Result<Path> {
    Path::parse(key.as_str()).map_err(|why| Error::failed(format!("address {key}"), why))
}

fn sighting(meta: &ObjectMeta) -> Sighting {
    Sighting {
        size: meta.size,
        etag: meta.e_tag.as_deref().and_then(plain_etag),
        modified: believable(meta.last_modified),
        content_type: None,
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({})", self.place)
    }
}
