//! What `import` reaches through `Blobtend::database`. Nothing else may: use `Blobtend::db`.

use blobtend_domain::Time;
use blobtend_projections::{Database, Error, Setting, Totals};

use crate::EventLog;

impl EventLog {
    pub(crate) fn clone(&self) -> Database {
        self.0.clone()
    }

    pub(crate) async fn now(&self) -> Result<Time, Error> {
        self.0.now().await
    }

    pub(crate) async fn totals(&self) -> Result<Totals, Error> {
        self.0.totals().await
    }

    pub(crate) async fn end_exclusivity(&self) -> Result<(), Error> {
        self.0.end_exclusivity().await
    }

    pub(crate) async fn set(&self, setting: &impl Setting) -> Result<(), Error> {
        self.0.set(setting).await
    }
}
