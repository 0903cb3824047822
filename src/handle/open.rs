//! From settings to a handle. Nothing is created or recorded until the store has answered.

use blobtend_projections::{Database, DatabaseLocation};
use blobtend_reconciler::Home;
use blobtend_storage::{Place, StoreLocation};

use super::settings::open_store;
use crate::{Blobtend, Error, Result, Settings};

impl Blobtend {
    /// Opens the database and its store, setting both up on first use.
    pub async fn open(settings: Settings) -> Result<Self> {
        let (database, home) = find_or_found(&settings).await?;
        Self::at_home(settings, database, home)
    }

    /// Like [`open`](Self::open), but creates nothing: a mistyped path is [`Error::NoDatabase`].
    pub async fn open_existing(settings: Settings) -> Result<Self> {
        let found = find(&settings).await?;
        let (database, home) = found.ok_or_else(|| Error::NoDatabase(settings.database.to_string()))?;
        Self::at_home(settings, database, home)
    }

    /// For work that takes images away. On a new database with a new store it would find nothing
    /// to do, and a mistyped path would pass for success.
    pub async fn open_to_clean(settings: Settings) -> Result<Self> {
        let is_named = settings.database.to_string() != DatabaseLocation::default().to_string();
        if is_named && settings.store.is_none() {
            Self::open_existing(settings).await
        } else {
            Self::open(settings).await
        }
    }

    /// The settings' store, seen by an empty database that lasts as long as the handle.
    pub(crate) async fn scratch(settings: Settings) -> Result<Self> {
        let place = settings.place(None)?;
        let folder = tempfile::tempdir().map_err(|why| blobtend_projections::Error::Open {
            location: "in a temporary folder".into(),
            why: why.to_string(),
        })?;
        let database = Database::open(&DatabaseLocation::Sqlite(folder.path().join("empty.db"))).await?;
        let blobtend = Self::new(settings, database, place);
        blobtend.shared.scratch_folder.get_or_init(|| folder);
        Ok(blobtend)
    }

    fn at_home(settings: Settings, database: Database, home: Place) -> Result<Self> {
        let asked = settings.place(Some(&home))?;
        if asked != home {
            return Err(Error::Elsewhere { home: Box::new(home), asked: Box::new(asked) });
        }
        Ok(Self::new(settings, database, home))
    }
}

async fn find(settings: &Settings) -> Result<Option<(Database, Place)>> {
    settings.retention.map_or(Ok(()), |retention| settings.check_retention(retention))?;
    let Some(database) = existing_database(settings).await? else { return Ok(None) };
    let Some(Home(home)) = database.setting().await? else { return Ok(None) };
    let may_undercut = settings.retention.is_some() && !settings.allow_short_retention;
    if may_undercut || settings.link_lifetime.is_some() {
        let stored = database.setting().await?;
        settings.check_against_stored(stored)?;
        settings.check_link_lifetime(&home.store, stored)?;
    }
    Ok(Some((database, home)))
}

async fn existing_database(settings: &Settings) -> Result<Option<Database>> {
    #[cfg(feature = "test-hooks")]
    if let (DatabaseLocation::Sqlite(path), Some(simulator)) = (&settings.database, &settings.simulator) {
        return Ok(Some(Database::simulated(path, simulator.clone())));
    }
    Ok(Database::open_existing(&settings.database).await?)
}

pub(crate) async fn find_or_found(settings: &Settings) -> Result<(Database, Place)> {
    if let Some(found) = find(settings).await? {
        return Ok(found);
    }
    let place = settings.place(None)?;
    settings.check_link_lifetime(&place.store, None)?;
    // A misspelt bucket must not become the database's home.
    if !matches!(place.store, StoreLocation::Directory(_)) {
        open_store(settings, &place)?.is_vacant().await?;
    }
    let database = Database::open(&settings.database).await?;
    place.store.create()?;
    let Home(home) = database.set_once(&Home(place)).await?;
    Ok((database, home))
}
