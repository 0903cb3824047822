//! Claims the prefix, marks it, and proves before each removal that it is still this database's.

use blobtend_domain::{ObjectKey, RunId};
use blobtend_projections::{Claim, Database, Marks};
use blobtend_storage::{Bookkeeping, Proof, Seal, SealName, Store};
use tokio::time::Instant;

use super::inspect::{Home, Inspection, Sealed, check_home, stamp_name};
use super::legacy_folder::LegacyFolder;
use crate::error::{Result, Unproved};
use crate::run::Context;

/// The newest seals and stamps stay, so that a listing that races with a new one always shows one.
const KEPT: usize = 2;
/// Old stamps go with old seals, which spares a request. An idle log has no new seals.
const MOST_STAMPS: usize = 16;

/// One database's standing at one prefix.
#[derive(Debug, Clone, Copy)]
pub struct Ownership<'a> {
    /// The one that is asking.
    pub database: &'a Database,
    /// The prefix that it asks about.
    pub store: &'a Store,
}

/// What a remover may do now.
pub(crate) struct Permit {
    pub proof: Proof,
    /// Why the proof leaves out the legacy keys that it was asked to cover.
    pub legacy_refusal: Option<Unproved>,
}

impl<'a> Ownership<'a> {
    pub(crate) fn of(context: &Context<'a>) -> Self {
        Self { database: context.database, store: context.store }
    }

    /// Tells every other database that this one writes here. Call it before changing a pointer.
    pub async fn leave_mark(self) -> Result<()> {
        check_home(self.database.setting().await?.as_ref(), self.store.place())?;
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

    /// The claim under which a real run would go ahead (`None` if it would found the prefix), or
    /// why it would not. Writes nothing.
    pub async fn check(self) -> Result<Result<Option<Claim>, Unproved>> {
        let inspection = self.inspect().await?;
        if self.is_founder(&inspection.marks).await? {
            return Ok(Ok(None));
        }
        Ok(inspection.claim_on(self.store.place()).map(Some))
    }

    /// What a claim would drop.
    pub(crate) async fn alien_files(self) -> Result<Bookkeeping> {
        Ok(self.inspect().await?.alien)
    }

    pub(crate) async fn prove(self) -> Result<Claim> {
        Ok(self.proved().await?.0)
    }

    /// A real run's first proof. From then on, no copy of the database that lacks this run passes one.
    pub(crate) async fn prove_and_stamp(self, run: RunId, stamp: &str) -> Result<Claim> {
        let (claim, Inspection { found, .. }) = self.proved().await?;
        self.store.put_stamp(&stamp_name(run, stamp)).await?;
        if found.stamps.len() >= MOST_STAMPS {
            self.drop_older(Bookkeeping { stamps: found.stamps, ..Bookkeeping::default() }).await;
        }
        Ok(claim)
    }

    /// Permission to remove these keys, for the next minute.
    pub(crate) async fn permit<'k>(self, mut keys: impl Iterator<Item = &'k ObjectKey>) -> Result<Permit> {
        let (asked_at, reaches_outside) =
            (Instant::now(), keys.any(|key| !self.store.prefix().contains(key)));
        self.prove_and_seal().await?;
        let mut legacy = if reaches_outside { self.database.setting().await? } else { None };
        let mut legacy_refusal = None;
        if let Some(template) = &legacy {
            legacy_refusal = LegacyFolder::new(self.database, self.store, template).mark().await?.err();
        }
        legacy.take_if(|_| legacy_refusal.is_some());
        Ok(Permit { proof: Proof::new(asked_at, legacy), legacy_refusal })
    }

    /// A person's word that this database is the one that knows the prefix's images. `exclusive`
    /// says that no other program writes there.
    pub(crate) async fn claim(self, exclusive: bool) -> Result<()> {
        let Self { database, store } = self;
        // A claim holds for whichever place is recorded. So the new one must never meet the old
        // place, nor an old exclusive one the new place, wherever this stops.
        let home = Home(store.place().clone());
        if database.setting().await?.as_ref() != Some(&home) {
            if database.marks().await?.claim.is_some_and(|claim| claim.exclusive) {
                database.add_claimed_mark(false).await?;
            }
            database.set(&home).await?;
        }
        // The new mark goes in before the others go out, so another database is never left unwarned.
        database.add_claimed_mark(exclusive).await?;
        database.set(&Sealed(false)).await?;
        self.leave_mark().await?;

        let mut inspection = self.inspect().await?;
        for &name in &inspection.found.seals {
            match store.read_seal(name).await {
                Err(blobtend_storage::Error::DamagedSeal(_)) => drop(inspection.alien.seals.insert(name)),
                other => drop(other?),
            }
        }
        store.drop_bookkeeping(&inspection.alien).await?;
        self.prove_and_seal().await
    }

    async fn inspect(self) -> Result<Inspection> {
        Inspection::of(self.database, self.store).await
    }

    /// A new database that finds the prefix wholly empty puts nothing at stake by claiming it.
    async fn is_founder(self, marks: &Marks) -> Result<bool> {
        Ok(marks.known.is_empty() && self.store.is_vacant().await?)
    }

    async fn proved(self) -> Result<(Claim, Inspection)> {
        let (mut inspection, place) = (self.inspect().await?, self.store.place());
        // A database that is refused anyway leaves no mark, so that it does not stop the right one.
        let lacks_its_mark = match &inspection.marks.own {
            Some(name) => !inspection.found.marks.contains(name) && inspection.claim_on(place).is_ok(),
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
            let action = format!("check the marks in {place}");
            let why = "the store does not list the one that was just written".to_owned();
            return Err(blobtend_storage::Error::Failed { action, why }.into());
        }
        Ok((inspection.claim_on(place)?, inspection))
    }

    /// Proves ownership, and records in the store how far the log has come. From then on, no
    /// database that lacks any of those events can remove anything.
    async fn prove_and_seal(self) -> Result<()> {
        let Self { database, store } = self;
        let is_sealed_to_the_head =
            |it: &Inspection| it.found.seals.last().is_some_and(|newest| newest.position == it.head.position);
        // Each listing is a new proof, so the chain goes on only from a seal that this log extends.
        let prove = || async {
            let (_, inspection) = self.proved().await?;
            let newest =
                inspection.found.seals.last().copied().filter(|_| !is_sealed_to_the_head(&inspection));
            Result::<_>::Ok((inspection, newest))
        };
        let (inspection, newest) = store.read_newest_seal(prove).await?;
        let is_up_to_date = is_sealed_to_the_head(&inspection);
        let Inspection { head, found, was_sealed, .. } = inspection;
        if !is_up_to_date {
            let (from, chain) = newest.map_or((0, head.genesis()), |seal| (seal.name.position, seal.chain));
            let chain = database.extend_chain(chain, from, head.position).await?;
            let hash = database.hash_at(&head, head.position).await?.unwrap_or(chain);
            store
                .put_seal(&Seal { name: SealName { position: head.position, hash }, log: head.log, chain })
                .await?;
        }
        if !was_sealed {
            database.set(&Sealed(true)).await?;
        }
        if !is_up_to_date {
            self.drop_older(found).await;
        }
        Ok(())
    }

    /// `found` is what was listed before a new seal or stamp was put.
    async fn drop_older(self, found: Bookkeeping) {
        let old = Bookkeeping {
            seals: found.seals.into_iter().rev().skip(KEPT - 1).collect(),
            stamps: found.stamps.into_iter().rev().skip(KEPT).collect(),
            ..Bookkeeping::default()
        };
        if let Err(error) = self.store.drop_bookkeeping(&old).await {
            tracing::warn!(%error, "old seals and stamps stay until the next run");
        }
    }
}
