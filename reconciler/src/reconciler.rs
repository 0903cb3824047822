//! What every job is given, and how each begins.

use blobtend_domain::{Actor, OwnerId, Retention};
use blobtend_projections::{Claim, Database, Metadata};
use blobtend_storage::Store;

use crate::error::Result;
use crate::own::Ownership;
use crate::remove::RemovalOptions;
use crate::run::{Context, Control, Findings, Journal, Kind};

/// One database and one prefix, and how to clean it. Any number of jobs may run at once.
#[derive(Debug, Clone)]
pub struct Reconciler {
    /// The log that decides what is dead.
    pub database: Database,
    /// The store and prefix to clean.
    pub store: Store,
    /// Whom history and runs name.
    pub actor: Actor,
    /// The end user whom a service named.
    pub on_behalf_of: Option<Actor>,
    /// How long an object that nothing points at is kept.
    pub retention: Retention,
    /// How fast bytes are removed, and whether old versions go too.
    pub removal: RemovalOptions,
    /// Whether a sweep or a reconcile ends by sending the cache hook its backlog.
    pub delivers_backlog: bool,
}

impl Reconciler {
    /// Whether the prefix is this database's.
    pub fn ownership(&self) -> Ownership<'_> {
        Ownership { database: &self.database, store: &self.store }
    }

    pub(crate) async fn start<'a>(
        &'a self,
        kind: Kind,
        owner: Option<&OwnerId>,
        control: &'a Control,
    ) -> Result<(Context<'a>, Journal)> {
        let Self { database, store, actor, retention, .. } = self;
        let stamp = (!kind.is_dry()).then(|| format!("{:032x}", database.random()));
        let journal =
            Journal::open(database, kind, actor.clone(), owner.cloned(), *retention, stamp.as_deref())
                .await?;
        let (run, started_at) = (journal.run.id, journal.run.started_at);
        let trash_folder = store.prefix().trash_folder(run, database.random());
        let metadata = Metadata {
            actor: actor.clone(),
            on_behalf_of: self.on_behalf_of.clone(),
            request: format!("run-{run}"),
        };
        Ok((
            Context {
                database,
                store,
                control,
                retention: *retention,
                run,
                started_at,
                metadata,
                stamp,
                trash_folder,
            },
            journal,
        ))
    }
}

/// A run's first step. A real one proves ownership and leaves its stamp; a dry one goes on without.
pub(crate) async fn enter(context: &Context<'_>, findings: &mut Findings) -> Result<Option<Claim>> {
    let ownership = Ownership::of(context);
    Ok(match &context.stamp {
        Some(stamp) => Some(ownership.prove_and_stamp(context.run, stamp).await?),
        None => ownership.check().await?.unwrap_or_else(|unproved| {
            findings.needs.push(format!("a real run would be refused: {unproved}"));
            None
        }),
    })
}
