//! What a database says of itself: its address and its time.

use blobtend_domain::Time;

use super::database::cannot_open;
use super::location::host_and_port;
use crate::error::Result;
use crate::{Database, DatabaseLocation};

impl Database {
    /// What tells this database from a copy of it: a copy is reached at another address.
    pub async fn address(&self) -> Result<&str> {
        let find = || async {
            match self.location() {
                DatabaseLocation::Sqlite(path) => match path.canonicalize() {
                    Ok(path) => Ok(format!("sqlite {}", path.display())),
                    Err(why) => Err(cannot_open(self.location(), why.into())),
                },
                DatabaseLocation::Postgres(options) => {
                    let sql = "SELECT system_identifier, current_database()::text FROM pg_control_system()";
                    let (cluster, name): (i64, String) = self.sql(sql).one().await?;
                    Ok(format!("postgres {}/{name} (cluster {cluster})", host_and_port(options)))
                }
            }
        };
        self.address.get_or_try_init(find).await.map(String::as_str)
    }

    /// The database's clock.
    pub async fn now(&self) -> Result<Time> {
        self.sql("SELECT now FROM blobtend.clock").value().await
    }
}
