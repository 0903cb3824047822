//! A throwaway object with which each permission is tried. It lies beside the marks and seals, in
//! a folder that is read as neither.

use blobtend_domain::ObjectKey;
use bytes::Bytes;
use chrono::TimeDelta;
use futures::TryStreamExt;

use crate::error::Result;
use crate::{Copied, Error, Listed, Store};

const FOLDER: &str = "probes/";
const TEXT: &[u8] = b"`blobtend doctor` wrote this to try the store. It is safe to remove.\n";
/// No check lasts this long, so an older probe is one that could not be removed.
const ABANDONED_AFTER: TimeDelta = TimeDelta::hours(1);

/// Each step expects what the steps before it have left, so one that fails does not fail the rest.
#[derive(Debug)]
pub struct Probe<'a> {
    store: &'a Store,
    key: ObjectKey,
    is_stored: bool,
    /// Its copy, and the probes that others abandoned.
    leftovers: Vec<ObjectKey>,
}

impl Store {
    /// Makes no request.
    pub fn probe(&self) -> Result<Probe<'_>> {
        let key = self.new_probe_key()?;
        Ok(Probe { store: self, key, is_stored: false, leftovers: Vec::new() })
    }

    fn new_probe_key(&self) -> Result<ObjectKey> {
        self.bookkeeping_key(&format!("{FOLDER}{:032x}", rand::random::<u128>()))
    }

    pub(crate) fn probe_folder(&self) -> String {
        self.prefix().bookkeeping() + FOLDER
    }
}

impl Probe<'_> {
    /// Where it is put.
    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    /// Tries the right to write.
    pub async fn put(&mut self) -> Result<()> {
        self.store.put(&self.key, Bytes::from_static(TEXT), "text/plain").await?;
        self.is_stored = true;
        Ok(())
    }

    /// Tries the right to list, on the whole prefix too.
    pub async fn list(&mut self) -> Result<()> {
        // A policy may allow one folder and not the prefix.
        self.store.is_vacant().await?;
        let probes = self.store.list(&self.store.probe_folder()).try_concat().await?;
        let is_listed = probes.iter().any(|probe| probe.name == self.key.as_str());
        let is_old = |probe: &&Listed| {
            probe.modified.zip(self.store.now()).is_some_and(|(then, now)| now - then > ABANDONED_AFTER)
        };
        self.leftovers.extend(probes.iter().filter(is_old).filter_map(|probe| probe.name.parse().ok()));
        self.expect(is_listed || !self.is_stored, "list", "it was written, and the listing leaves it out")
    }

    /// Tries the right to read, and to learn that a key is absent.
    pub async fn get(&self) -> Result<()> {
        // Without the right to list, S3 answers 403 for a key that is not there.
        self.store.head(&self.store.bookkeeping_key(&format!("{FOLDER}absent"))?).await?;
        let read = self.store.read(&self.key, TEXT.len() as u64).await?;
        let is_same = read.and_then(|(_, bytes)| bytes).is_some_and(|bytes| bytes == TEXT);
        self.expect(is_same || !self.is_stored, "read", "the store does not return what was written")
    }

    /// Tries the rights that a move to the trash takes. The error names one that is missing.
    pub async fn copy(&mut self) -> Result<()> {
        if !self.is_stored {
            return Ok(());
        }
        let copy = self.store.new_probe_key()?;
        self.leftovers.push(copy.clone());
        let why = match self.store.copy_to_trash(&self.key, &copy, None).await? {
            Copied::Whole(_) => return Ok(()),
            Copied::Failed(why) => why,
            Copied::Throttled => "the store is overloaded".into(),
            Copied::Absent | Copied::Changed | Copied::Taken => {
                "the store does not show what was written".into()
            }
        };
        Err(Error::failed(format!("copy {}", self.key), why))
    }

    /// Tries the right to remove, and clears away what earlier probes left.
    pub async fn delete(&self) -> Result<()> {
        self.store.drop_own_files(&[std::slice::from_ref(&self.key), &self.leftovers].concat()).await?;
        let is_still_there = matches!(self.store.head(&self.key).await, Ok(Some(_)));
        self.expect(!is_still_there, "remove", "the store confirmed it, and still has the object")
    }

    fn expect(&self, holds: bool, verb: &str, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::failed(format!("{verb} {}", self.key), otherwise)) }
    }
}
