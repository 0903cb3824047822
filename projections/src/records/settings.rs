//! Settings that every process on a database shares.

use blobtend_domain::{LegacyTemplate, Retention, TrashPeriod};
use serde::{Serialize, de::DeserializeOwned};

use crate::Database;
use crate::error::Result;

/// A value that is stored, as JSON, under a name.
pub trait Setting: Serialize + DeserializeOwned {
    /// Its row in `settings`, which must stay the same from release to release.
    const NAME: &'static str;
}

impl Setting for Retention {
    const NAME: &'static str = "retention";
}

impl Setting for TrashPeriod {
    const NAME: &'static str = "trash";
}

impl Setting for LegacyTemplate {
    const NAME: &'static str = "legacy_template";
}

impl Database {
    /// `None` if it is not set.
    pub async fn setting<S: Setting>(&self) -> Result<Option<S>> {
        let sql = "SELECT value FROM blobtend.settings WHERE name = $1";
        let value: Option<(String,)> = self.sql(sql).text(S::NAME).optional().await?;
        Ok(value.map(|(json,)| serde_json::from_str(&json)).transpose()?)
    }

    /// Stores a value for every process, in place of any earlier one.
    pub async fn set<S: Setting>(&self, value: &S) -> Result<()> {
        let sql = "INSERT INTO blobtend.settings VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        self.sql(sql).text(S::NAME).json(value).run().await
    }

    /// Forgets a value. One that is not set is no error.
    pub async fn unset<S: Setting>(&self) -> Result<()> {
        self.sql("DELETE FROM blobtend.settings WHERE name = $1").text(S::NAME).run().await
    }

    /// Stores a value unless there is one, and returns the one that stands.
    pub async fn set_once<S: Setting>(&self, value: &S) -> Result<S> {
        let sql = "INSERT INTO blobtend.settings VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value";
        let json: String = self.sql(sql).text(S::NAME).json(value).value().await?;
        Ok(serde_json::from_str(&json)?)
    }
}
