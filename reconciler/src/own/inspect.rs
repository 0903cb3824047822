//! What the store and the database say of each other. It writes nothing.

use std::collections::BTreeSet;

use blobtend_domain::RunId;
use blobtend_projections::{Claim, Database, Head, Marks, Setting};
use blobtend_storage::{Bookkeeping, Place, Store};
use serde::{Deserialize, Serialize};

use crate::error::{Result, Unproved};
use crate::run::PrunedUpTo;

/// The place where a database keeps its images.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Home(pub Place);

impl Setting for Home {
    const NAME: &'static str = "home";
}

/// Whether this database has ever sealed its home.
#[derive(Serialize, Deserialize)]
pub struct Sealed(pub bool);

impl Setting for Sealed {
    const NAME: &'static str = "sealed";
}

pub(super) struct Inspection {
    pub found: Bookkeeping,
    /// The marks and stamps that the database does not know, and the seals that its log does not extend.
    pub alien: Bookkeeping,
    pub marks: Marks,
    pub head: Head,
    pub was_sealed: bool,
    home: Option<Home>,
}

impl Inspection {
    pub async fn of(database: &Database, store: &Store) -> Result<Self> {
        // Set after a seal is put, so read before the listing that must show one.
        let was_sealed = database.setting().await?.is_some_and(|Sealed(sealed)| sealed);
        // The store first. Whatever it shows was committed before, so the right database knows it.
        let found = store.bookkeeping().await?;
        let (marks, head, home) =
            (database.marks().await?, database.head().await?, database.setting().await?);
        let mut alien = Bookkeeping {
            marks: &found.marks - &marks.known,
            stamps: unknown_stamps(database, &found.stamps).await?,
            ..Bookkeeping::default()
        };
        for seal in &found.seals {
            if database.hash_at(&head, seal.position).await? != Some(seal.hash) {
                alien.seals.insert(*seal);
            }
        }
        Ok(Self { found, alien, marks, head, was_sealed, home })
    }

    /// The claim under which bytes may be removed from this place.
    pub fn claim_on(&self, place: &Place) -> Result<Claim, Unproved> {
        check_home(self.home.as_ref(), place)?;
        let place = place.to_string();
        if let Some(mark) = self.alien.marks.first() {
            return Err(Unproved::UnknownMark { place, mark: mark.clone() });
        }
        if let Some(seal) = self.alien.seals.last() {
            return Err(Unproved::Behind { place, position: seal.position });
        }
        if self.was_sealed && self.found.seals.is_empty() {
            return Err(Unproved::Unsealed(place));
        }
        match self.marks.claim {
            None => Err(Unproved::Unclaimed(place)),
            Some(_) if !self.alien.stamps.is_empty() => Err(Unproved::UnknownRun(place)),
            Some(claim) => Ok(claim),
        }
    }
}

/// Another process may have moved the database since this one started.
pub(super) fn check_home(home: Option<&Home>, place: &Place) -> Result<(), Unproved> {
    match home {
        Some(Home(home)) if home != place => Err(Unproved::Moved(home.to_string())),
        _ => Ok(()),
    }
}

/// Names sort by run.
pub(super) fn stamp_name(run: RunId, stamp: &str) -> String {
    format!("{run:020}-{stamp}")
}

async fn unknown_stamps(database: &Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let run_of = |name: &String| name.split_once('-')?.0.parse::<RunId>().ok();
    let recorded = database.stamps_of(&names.iter().filter_map(run_of).collect::<Vec<_>>()).await?;
    let (mut unknown, mut forgotten_up_to) = (BTreeSet::new(), None);
    for (name, run) in names.iter().filter_map(|name| Some((name, run_of(name)?))) {
        let is_known = match recorded.get(&run) {
            Some(stamp) => stamp.as_ref().is_some_and(|stamp| *name == stamp_name(run, stamp)),
            // An idle sweep's record may have been forgotten before its stamp was dropped.
            None => {
                if forgotten_up_to.is_none() {
                    forgotten_up_to = Some(database.setting().await?.map_or(0, |PrunedUpTo(run)| run));
                }
                Some(run) <= forgotten_up_to
            }
        };
        unknown.extend((!is_known).then(|| name.clone()));
    }
    Ok(unknown)
}
