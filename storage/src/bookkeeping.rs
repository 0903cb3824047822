//! Marks, stamps and seals: the small files in `<prefix>/.blobtend/` that say whose the prefix is.

use std::collections::BTreeSet;

use blobtend_domain::{Digest, ObjectKey};
use bytes::Bytes;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::proof::Deadline;
use crate::{Error, Removal, Store, Target};

/// A seal takes about 250.
const MAX_SEAL_BYTES: u64 = 64 << 10;
const MARKS: &str = "marks/";
const STAMPS: &str = "stamps/";

/// What one listing of the folder showed.
#[derive(Debug, Clone, Default)]
pub struct Bookkeeping {
    /// Their names, without the folder.
    pub marks: BTreeSet<String>,
    /// The tokens that runs have left, without the folder.
    pub stamps: BTreeSet<String>,
    /// Oldest first.
    pub seals: BTreeSet<SealName>,
}

/// A seal's name: a position in a log, and the hash of the event there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SealName {
    /// That of the log's last event when it was sealed.
    pub position: u64,
    /// Tells this log from another of the same length.
    pub hash: Digest,
}

/// The state of a log when bytes were last removed on its word.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    /// The log's id.
    pub log: String,
    /// Repeats the file's name, so that a renamed seal is known as damaged.
    #[serde(flatten)]
    pub name: SealName,
    /// Every hash up to the position, folded in order.
    pub chain: Digest,
}

impl SealName {
    fn file(self) -> String {
        format!("seals/{:020}-{}", self.position, self.hash)
    }

    fn from_file(file: &str) -> Option<Self> {
        let (position, hash) = file.strip_prefix("seals/")?.split_once('-')?;
        Some(Self { position: position.parse().ok()?, hash: hash.parse().ok()? })
            .filter(|name| name.file() == file)
    }
}

/// Not that of a half-written file, nor of one that a file manager left.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.contains(['.', '#', '/'])
}

fn name_in(folder: &str, file: &str) -> Option<String> {
    file.strip_prefix(folder).filter(|name| is_plain(name)).map(str::to_owned)
}

/// A file that no listing would report protects nothing, so its name is refused.
fn file_in(folder: &str, name: &str) -> Result<String> {
    let refuse =
        || Error::failed(format!("address {folder}{name:?}"), "it is empty, or holds `.`, `#` or `/`");
    is_plain(name).then(|| format!("{folder}{name}")).ok_or_else(refuse)
}

impl Store {
    /// Lists the marks, stamps and seals. Other files in their folder are ignored.
    pub async fn bookkeeping(&self) -> Result<Bookkeeping> {
        let folder = self.prefix().bookkeeping();
        let mut found = Bookkeeping::default();
        for entry in self.list(&folder).try_concat().await? {
            let file = entry.name.strip_prefix(&folder).unwrap_or_default();
            found.marks.extend(name_in(MARKS, file));
            found.stamps.extend(name_in(STAMPS, file));
            found.seals.extend(SealName::from_file(file));
        }
        Ok(found)
    }

    /// Makes sure that a mark is in the store.
    pub async fn put_mark(&self, name: &str) -> Result<()> {
        let key = self.bookkeeping_key(&file_in(MARKS, name)?)?;
        if self.head(&key).await?.is_some() {
            return Ok(());
        }
        let note = "A blobtend database writes under this prefix. This file protects its images.\n";
        self.put(&key, Bytes::from_static(note.as_bytes()), "text/plain").await
    }

    /// Writes a stamp, in one request.
    pub async fn put_stamp(&self, name: &str) -> Result<()> {
        let key = self.bookkeeping_key(&file_in(STAMPS, name)?)?;
        let note = "A blobtend database ran a job here. This file tells it from its copies.\n";
        self.put(&key, Bytes::from_static(note.as_bytes()), "text/plain").await
    }

    /// Writes a seal under its name, and leaves the older ones.
    pub async fn put_seal(&self, seal: &Seal) -> Result<()> {
        let json = serde_json::to_vec(seal).map_err(|why| Error::failed("write a seal", why))?;
        self.put(&self.bookkeeping_key(&seal.name.file())?, json.into(), "application/json").await
    }

    /// `None` if it has been dropped since it was listed.
    pub async fn read_seal(&self, name: SealName) -> Result<Option<Seal>> {
        let key = self.bookkeeping_key(&name.file())?;
        let Some((_, json)) = self.read(&key, MAX_SEAL_BYTES).await? else { return Ok(None) };
        let seal =
            json.and_then(|json| serde_json::from_slice::<Seal>(&json).ok()).filter(|seal| seal.name == name);
        seal.map(Some).ok_or_else(|| Error::DamagedSeal(key.to_string()))
    }

    /// Reads the seal that `list` names as the newest, and returns it with whatever else `list` found.
    /// Other runs drop old seals as they write new ones, so it lists again while that finds a newer one.
    pub async fn read_newest_seal<T, E, F>(&self, list: impl Fn() -> F) -> Result<(T, Option<Seal>), E>
    where
        E: From<Error>,
        F: Future<Output = Result<(T, Option<SealName>), E>>,
    {
        let mut vanished = None;
        loop {
            let (found, newest) = list().await?;
            let Some(newest) = newest else { return Ok((found, None)) };
            match self.read_seal(newest).await? {
                Some(seal) => return Ok((found, Some(seal))),
                None if vanished.replace(newest) < Some(newest) => {}
                None => return Err(Error::DamagedSeal(newest.position.to_string()).into()),
            }
        }
    }

    /// Removes these marks, stamps and seals. One that is already gone is no error.
    pub async fn drop_bookkeeping(&self, unwanted: &Bookkeeping) -> Result<()> {
        let marks = unwanted.marks.iter().map(|name| file_in(MARKS, name));
        let stamps = unwanted.stamps.iter().map(|name| file_in(STAMPS, name));
        let files = marks.chain(stamps).chain(unwanted.seals.iter().map(|name| Ok(name.file())));
        let keys = files.map(|file| self.bookkeeping_key(&file?)).collect::<Result<Vec<_>>>()?;
        self.drop_own_files(&keys).await
    }

    pub(crate) async fn drop_own_files(&self, keys: &[ObjectKey]) -> Result<()> {
        let targets: Vec<_> = keys.iter().cloned().map(Target::from).collect();
        let answers = self.backend.remove(&Vec::from_iter(&targets), Deadline::NONE).await?;
        for (key, answer) in keys.iter().zip(answers) {
            let why = match answer {
                Removal::Removed | Removal::Hidden | Removal::Absent => continue,
                Removal::Throttled => "the store is overloaded".to_owned(),
                Removal::Changed | Removal::Unsent => "the store has kept it".to_owned(),
                Removal::Failed(why) => why,
            };
            return Err(Error::failed(format!("remove {key}"), why));
        }
        Ok(())
    }

    pub(crate) fn bookkeeping_key(&self, file: &str) -> Result<ObjectKey> {
        let name = self.prefix().bookkeeping() + file;
        name.parse().map_err(|why| Error::failed(format!("address {name:?}"), why))
    }
}
