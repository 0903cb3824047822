//! Step 1: prove that this database is the one that knows the prefix's images.
//!
//! To an empty database, a clone or an old backup, every image looks like an orphan. *Marks* show
//! that another database has written here; *seals* show that this one has lost events.

use blobtend_projections::{Claim, Head, Marks, Setting};
use blobtend_storage::{Bookkeeping, Place, Seal, SealName};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Reconciler, Unproved};

/// The newest seals stay, so that a listing that races with sealing always shows one.
const SEALS_KEPT: usize = 2;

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

/// What the store and the database say of each other.
pub(crate) struct Inspection {
    pub found: Bookkeeping,
    /// The marks that the database does not know, and the seals that its log does not extend.
    pub alien: Bookkeeping,
    pub marks: Marks,
    pub head: Head,
    home: Option<Home>,
    was_sealed: bool,
}

/// Permission to remove bytes, as of a moment ago.
pub(crate) struct Proof {
    pub claim: Claim,
    head: Head,
    seals: Vec<SealName>,
    was_sealed: bool,
}

impl Reconciler {
    /// Tells every other database that this one writes here. Call it before changing a pointer.
    pub async fn leave_mark(&self) -> Result<()> {
        self.check_home(self.database.setting().await?.as_ref())?;
        let mut marks = self.database.marks().await?;
        if marks.own.is_none() {
            let is_founder = self.is_founder(&marks).await?;
            // The name is committed first: a mark that its own database did not know would stop it.
            self.database.add_first_mark(is_founder.then(|| !self.store.prefix().is_whole_store())).await?;
            marks = self.database.marks().await?;
        }
        if let Some(name) = marks.own {
            self.store.put_mark(&name).await?;
        }
        Ok(())
    }

    /// A new database that finds the prefix wholly empty puts nothing at stake by claiming it.
    async fn is_founder(&self, marks: &Marks) -> Result<bool> {
        Ok(marks.known.is_empty() && self.store.is_vacant().await?)
    }

    pub(crate) async fn prove(&self) -> Result<Proof> {
        let mut inspection = self.inspect().await?;
        // A database that is refused anyway leaves no mark, so that it does not stop the right one.
        let lacks_its_mark = match &inspection.marks.own {
            Some(name) => !inspection.found.marks.contains(name) && self.judge(&inspection).is_ok(),
            None => self.is_founder(&inspection.marks).await?,
        };
        if lacks_its_mark {
            self.leave_mark().await?;
        }
        // Another process may have founded the prefix since the first look.
        if lacks_its_mark || inspection.marks.own.is_none() {
            inspection = self.inspect().await?;
        }
        // A listing that omits the mark just put would omit other marks and seals too.
        if lacks_its_mark && inspection.found.marks.is_empty() {
            let action = format!("check the marks in {}", self.store.place());
            let why = "the store does not list the one that was just written".to_owned();
            return Err(blobtend_storage::Error::Failed { action, why }.into());
        }
        Ok(self.judge(&inspection)?)
    }

    /// The claim under which a real run would go ahead (`None` if it would found the prefix), or
    /// why it would not. Writes nothing.
    pub async fn check_ownership(&self) -> Result<Result<Option<Claim>, Unproved>> {
        let inspection = self.inspect().await?;
        if self.is_founder(&inspection.marks).await? {
            return Ok(Ok(None));
        }
        Ok(self.judge(&inspection).map(|proof| Some(proof.claim)))
    }

    pub(crate) async fn inspect(&self) -> Result<Inspection> {
        // Set after a seal is put, so read before the listing that must show one.
        let was_sealed = self.database.setting().await?.is_some_and(|Sealed(sealed)| sealed);
        // The store first. Whatever it shows was committed before, so the right database knows it.
        let found = self.store.bookkeeping().await?;
        let (marks, head, home) =
            (self.database.marks().await?, self.database.head().await?, self.database.setting().await?);
        let mut alien = Bookkeeping { marks: &found.marks - &marks.known, ..Bookkeeping::default() };
        for seal in &found.seals {
            if self.database.hash_at(&head, seal.position).await? != Some(seal.hash) {
                alien.seals.insert(*seal);
            }
        }
        Ok(Inspection { found, alien, marks, head, home, was_sealed })
    }

    fn judge(&self, inspection: &Inspection) -> Result<Proof, Unproved> {
        let Inspection { found, alien, marks, head, home, was_sealed } = inspection;
        let place = self.store.place().to_string();
        self.check_home(home.as_ref())?;
        if let Some(mark) = alien.marks.first() {
            return Err(Unproved::UnknownMark { place, mark: mark.clone() });
        }
        if let Some(seal) = alien.seals.last() {
            return Err(Unproved::Behind { place, position: seal.position });
        }
        if *was_sealed && found.seals.is_empty() {
            return Err(Unproved::Unsealed(place));
        }
        let claim = marks.claim.ok_or(Unproved::Unclaimed(place))?;
        let seals = found.seals.iter().copied().collect();
        Ok(Proof { claim, head: head.clone(), seals, was_sealed: *was_sealed })
    }

    /// Another process may have moved the database since this one started.
    fn check_home(&self, home: Option<&Home>) -> Result<(), Unproved> {
        match home {
            Some(Home(home)) if home != self.store.place() => Err(Unproved::Moved(home.to_string())),
            _ => Ok(()),
        }
    }

    /// Proves ownership, and records in the store how far the log has come. From then on, no
    /// database that lacks any of those events can remove anything.
    pub(crate) async fn prove_and_seal(&self) -> Result<()> {
        // Each listing is a new proof, so the chain goes on only from a seal that this log extends.
        let prove = || async {
            let proof = self.prove().await?;
            let newest = proof.seals.last().copied().filter(|_| !proof.is_sealed_to_the_head());
            Result::<_>::Ok((proof, newest))
        };
        let (proof, newest) = self.store.read_newest_seal(prove).await?;
        let is_up_to_date = proof.is_sealed_to_the_head();
        let Proof { head, seals, was_sealed, .. } = proof;
        let remember = async || if was_sealed { Ok(()) } else { self.database.set(&Sealed(true)).await };
        if is_up_to_date {
            return Ok(remember().await?);
        }

        let (from, chain) = newest.map_or((0, head.genesis()), |seal| (seal.name.position, seal.chain));
        let chain = self.database.extend_chain(chain, from, head.position).await?;
        let hash = self.database.hash_at(&head, head.position).await?.unwrap_or(chain);
        self.store
            .put_seal(&Seal { name: SealName { position: head.position, hash }, log: head.log, chain })
            .await?;
        remember().await?;

        let old = Bookkeeping {
            seals: seals.into_iter().rev().skip(SEALS_KEPT - 1).collect(),
            ..Bookkeeping::default()
        };
        if let Err(error) = self.store.drop_bookkeeping(&old).await {
            tracing::warn!(%error, "old seals stay until the next run");
        }
        Ok(())
    }
}

impl Proof {
    fn is_sealed_to_the_head(&self) -> bool {
        self.seals.last().is_some_and(|newest| newest.position == self.head.position)
    }
}
