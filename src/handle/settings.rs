//! What a caller asks for when it opens a handle.

use std::sync::Arc;
use std::time::Duration;

use blobtend_domain::{Actor, Invalid, LinkLifetime, Prefix, Retention, TrashPeriod};
use blobtend_projections::DatabaseLocation;
use blobtend_reconciler::RemovalOptions;
use blobtend_storage::object_store::ObjectStore;
use blobtend_storage::{Place, Store, StoreLocation, StoreOptions};

use crate::{Error, Result};

/// What to open. The default is SQLite and a directory, both under `blobtend-data`.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// A SQLite file, or a PostgreSQL database.
    pub database: DatabaseLocation,
    /// The database records its store and prefix at first use, so later they can be left out.
    pub store: Option<StoreLocation>,
    /// The folder in the store; at first use, `avatars` by default.
    pub prefix: Option<Prefix>,
    /// Credentials and endpoint. `None` reads the cloud's usual environment variables.
    pub store_options: Option<StoreOptions>,
    /// Takes the place of the database's retention, for this handle only. It cannot undercut one that
    /// the database has set, unless short retention is allowed: opening fails, and a handle that is
    /// already open uses the longer of the two.
    pub retention: Option<Retention>,
    /// Accepts a retention shorter than [`Retention::LINK_LIFETIME`], than `link_lifetime`, or than
    /// the one that the database has set.
    pub allow_short_retention: bool,
    /// The longest that a link to an image works; 15 minutes by default.
    pub link_lifetime: Option<LinkLifetime>,
    /// Gives out blobtend's own links even where the store could sign: for a store that browsers
    /// cannot reach.
    pub own_links: bool,
    /// How fast bytes are removed, and whether old versions go too.
    pub removal: RemovalOptions,
    /// Whom history names, unless [`Blobtend::acting_as`](crate::Blobtend::acting_as) says another.
    pub actor: Actor,
    /// For blobtend's own simulation, on a SQLite file that is already set up.
    #[cfg(feature = "test-hooks")]
    #[doc(hidden)]
    pub simulator: Option<Arc<dyn blobtend_projections::Simulator>>,
}

impl Settings {
    /// Keeps images in any [`ObjectStore`]. The database records it as `custom://name`, so the name
    /// must always mean the same store.
    ///
    /// ```no_run
    /// # use std::sync::Arc;
    /// use blobtend::{Blobtend, Settings, object_store::memory::InMemory};
    ///
    /// # async fn example() -> Result<(), blobtend::Error> {
    /// let settings = Settings::default().with_object_store("scratch", Arc::new(InMemory::new()))?;
    /// let blobtend = Blobtend::open(settings).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn with_object_store(self, name: &str, store: Arc<dyn ObjectStore>) -> Result<Self> {
        let location = format!("custom://{name}").parse()?;
        let options = self.store_options.unwrap_or_default().with_object_store(name, store);
        Ok(Self { store: Some(location), store_options: Some(options), ..self })
    }

    /// Refuses a retention that is too short, unless that is allowed.
    pub fn check_retention(&self, retention: Retention) -> Result<()> {
        if retention < Retention::LINK_LIFETIME && !self.allow_short_retention {
            return Err(Error::ShortRetention(retention));
        }
        Ok(())
    }

    /// The same for the trash, where `30m` for `30d` would purge nearly all that it holds.
    pub fn check_trash(&self, period: TrashPeriod) -> Result<()> {
        if period.window().duration() < Duration::from_secs(24 * 60 * 60) && !self.allow_short_retention {
            let why = "is under a day, so the next run would purge nearly all of the trash; pass \
                       --allow-short-retention if that is intended";
            return Err(Invalid::new("trash period", why).into());
        }
        Ok(())
    }

    /// Refuses a retention that would remove what the database has been told to keep.
    pub(crate) fn check_against_stored(&self, stored: Option<Retention>) -> Result<()> {
        match (self.retention, stored) {
            (Some(asked), Some(stored)) if asked < stored && !self.allow_short_retention => {
                Err(Error::BelowStoredRetention { asked, stored })
            }
            _ => Ok(()),
        }
    }

    /// Refuses links that the store would not honour, or that could outlast their images.
    pub(crate) fn check_link_lifetime(&self, store: &StoreLocation, stored: Option<Retention>) -> Result<()> {
        let Some(lifetime) = self.link_lifetime else { return Ok(()) };
        let may_sign =
            !self.own_links && !matches!(store, StoreLocation::Directory(_) | StoreLocation::Custom(_));
        if may_sign && lifetime > LinkLifetime::LONGEST_SIGNED {
            return Err(Error::LinksTooLong(lifetime));
        }
        let retention = self.retention.or(stored).unwrap_or_default();
        if lifetime.exceeds(retention) && !self.allow_short_retention {
            return Err(Error::LinksOutlastImages { lifetime, retention });
        }
        Ok(())
    }

    /// The retention may have been shortened since the handle was opened.
    pub(crate) fn link_lifetime_under(&self, retention: Retention) -> LinkLifetime {
        let lifetime = self.link_lifetime.unwrap_or_default();
        if self.allow_short_retention { lifetime } else { lifetime.capped_by(retention) }
    }

    /// The place that these settings ask for, with the database's home filling any gap.
    pub(crate) fn place(&self, home: Option<&Place>) -> Result<Place> {
        let store = match (&self.store, home, &self.database) {
            (Some(store), ..) => store.clone().canonical()?,
            (None, Some(home), _) => home.store.clone(),
            (None, None, DatabaseLocation::Sqlite(_)) => StoreLocation::default().canonical()?,
            // Replicas would each write to a directory of their own.
            (None, None, DatabaseLocation::Postgres(_)) => return Err(Error::StoreNotNamed),
        };
        let prefix = self.prefix.as_ref().or(home.map(|home| &home.prefix)).cloned().unwrap_or_default();
        Ok(Place { store, prefix })
    }
}

pub(crate) fn open_store(settings: &Settings, place: &Place) -> Result<Store> {
    let options = settings.store_options.clone().unwrap_or_else(StoreOptions::from_env);
    Ok(Store::open(place.clone(), &options)?)
}
