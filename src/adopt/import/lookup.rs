//! Looks the rows' candidate keys up in one listing, by merging the two sorted lists.

use std::collections::{BTreeSet, HashSet};

use blobtend_domain::{ObjectKey, Prefix};
use blobtend_storage::{Listed, Sorted, Spool};
use serde::{Deserialize, Serialize};

use super::entry::Object;
use super::reference::{Reading, selectable};
use crate::Result;

/// A key that row number `row` may mean.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct CandidateKey {
    pub key: ObjectKey,
    pub row: u64,
    pub reading: Reading,
    /// If the row's value is a URL.
    pub host: Option<u64>,
}

/// A candidate key that the listing has, or else the trash.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Hit {
    pub row: u64,
    pub reading: Reading,
    pub object: Object,
}

/// What the listing showed.
#[derive(Default)]
pub(super) struct Lookup {
    pub hits: Spool<Hit>,
    /// The files that are no row's plain reading.
    pub unnamed: Spool<ObjectKey>,
    pub other_databases: OtherDatabases,
    /// Those that serve a file under the prefix.
    pub hosts: HashSet<u64>,
}

impl Lookup {
    fn hit(&mut self, CandidateKey { row, reading, host, .. }: CandidateKey, object: Object) -> Result<()> {
        self.hosts.extend(host);
        Ok(self.hits.push(Hit { row, reading, object })?)
    }

    fn look_in_trash(&mut self, candidate: CandidateKey, trash: &mut Sorted<Object>) -> Result<()> {
        while trash.next_if(|object| object.key < candidate.key)?.is_some() {}
        match trash.peek() {
            Some(object) if object.key == candidate.key => self.hit(candidate, object.clone()),
            _ => Ok(()),
        }
    }
}

/// The folders below the prefix that hold another database's mark, each with its closing slash.
#[derive(Default)]
pub(super) struct OtherDatabases(BTreeSet<String>);

impl OtherDatabases {
    pub fn folder_of<'a>(&self, key: &'a ObjectKey) -> Option<&'a str> {
        let key = key.as_str();
        key.match_indices('/').map(|(slash, _)| &key[..=slash]).find(|folder| self.0.contains(*folder))
    }

    fn notice(&mut self, name: &str, prefix: &Prefix, own_marks: &BTreeSet<String>) {
        if let Some((folder, mark)) = name.split_once("/.blobtend/marks/")
            && folder.len() > prefix.as_str().len()
            // Not a half-written file, nor one that a file manager left.
            && !mark.is_empty() && !mark.contains(['.', '#', '/'])
            && !own_marks.contains(mark)
        {
            self.0.insert(format!("{folder}/"));
        }
    }
}

pub(super) fn look_up(
    mut candidates: Sorted<CandidateKey>,
    listing: Sorted<Listed>,
    mut trash: Sorted<Object>,
    prefix: &Prefix,
    own_marks: &BTreeSet<String>,
) -> Result<Lookup> {
    let mut lookup = Lookup::default();
    for listed in listing {
        let listed = listed?;
        if !listed.is_regular {
            continue;
        }
        let mut is_named = false;
        while let Some(candidate) = candidates.next_if(|next| next.key.as_str() <= listed.name.as_str())? {
            if candidate.key.as_str() == listed.name {
                is_named |= candidate.reading == Reading::Plain;
                let (key, etag) = (candidate.key.clone(), listed.etag.clone());
                lookup.hit(candidate, Object { key, size: listed.size, etag, trashed_for: None })?;
            } else {
                lookup.look_in_trash(candidate, &mut trash)?;
            }
        }
        if !is_named {
            lookup.other_databases.notice(&listed.name, prefix, own_marks);
            selectable(prefix, listed.name).map(|key| lookup.unnamed.push(key)).transpose()?;
        }
    }
    candidates.try_for_each(|candidate| lookup.look_in_trash(candidate?, &mut trash))?;
    Ok(lookup)
}
