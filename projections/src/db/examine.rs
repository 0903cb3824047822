//! Looks at a database without creating, migrating or changing it.

use blobtend_domain::Time;

use crate::error::Result;
use crate::{Database, DatabaseLocation};

/// A connection to a database that may not be set up.
#[derive(Debug)]
pub struct Examination(Database);

/// How far a database is set up.
#[derive(Debug)]
pub enum Schema {
    /// blobtend has never been used here.
    Absent,
    /// The next command migrates it.
    Outdated,
    /// Ready for use, through this handle.
    Current(Database),
}

/// What decides whether a PostgreSQL server keeps what it committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::FromRow)]
#[expect(missing_docs, reason = "the others are PostgreSQL's settings of the same names")]
pub struct Durability {
    pub fsync: bool,
    pub full_page_writes: bool,
    pub synchronous_commit: bool,
    /// It has standbys, and a commit waits for none of them.
    pub lagging_standbys: bool,
}

impl Examination {
    /// `None` for a SQLite file that does not exist.
    pub async fn begin(location: &DatabaseLocation) -> Result<Option<Self>> {
        Ok(Database::connect_existing(location).await?.map(Self))
    }

    /// See [`Database::is_behind_pooler`].
    pub fn is_behind_pooler(&self) -> bool {
        self.0.is_behind_pooler()
    }

    /// An error if the schema or an event is newer than this build, or the file is another program's.
    pub async fn schema(&self) -> Result<Schema> {
        let version = self.0.schema_version().await?;
        if !self.0.is_current(version)? {
            return Ok(if version == 0 { Schema::Absent } else { Schema::Outdated });
        }
        self.0.head().await?;
        Ok(Schema::Current(self.0.clone()))
    }

    /// What stands in the way of writing, or of setting the database up.
    pub async fn obstacles(&self) -> Result<Vec<String>> {
        if !self.0.is_postgres() {
            // It takes the write lock, though it matches no row.
            if self.0.schema_version().await? > 0 {
                self.0.sql("UPDATE log SET position = position WHERE false").run().await?;
            }
            return Ok(Vec::new());
        }
        let sql = "
            WITH ours AS (SELECT pg_class.oid, relname FROM pg_class
                          WHERE relnamespace = to_regnamespace('blobtend') AND relkind = 'r')
            SELECT CASE WHEN pg_is_in_recovery() THEN 'the server is a standby' ELSE 'transactions are read-only' END
            WHERE current_setting('transaction_read_only')::boolean
            UNION ALL
            SELECT 'the role may not create blobtend''s tables'
            WHERE NOT EXISTS (SELECT FROM ours) AND NOT coalesce(
                has_schema_privilege(to_regnamespace('blobtend'), 'CREATE'),
                has_database_privilege(current_database(), 'CREATE'))
            UNION ALL
            SELECT 'the role may not change ' || string_agg(DISTINCT relname::text, ', ')
            FROM ours, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
            WHERE NOT has_table_privilege(oid, privilege)
              AND (privilege IN ('SELECT', 'INSERT') OR relname NOT IN ('events', 'migrations'))
            HAVING count(*) > 0";
        self.0.sql(sql).column().await
    }

    /// `None` on SQLite, where blobtend chooses the settings itself.
    pub async fn durability(&self) -> Result<Option<Durability>> {
        if !self.0.is_postgres() {
            return Ok(None);
        }
        let sql = "
            SELECT current_setting('fsync')::boolean AS fsync,
                   current_setting('full_page_writes')::boolean AS full_page_writes,
                   current_setting('synchronous_commit') <> 'off' AS synchronous_commit,
                   EXISTS (SELECT FROM pg_stat_replication) AND (current_setting('synchronous_standby_names') = ''
                       OR current_setting('synchronous_commit') = 'local') AS lagging_standbys";
        self.0.sql(sql).optional().await
    }

    /// The clock that blobtend reads, or will read once it is set up.
    pub async fn now(&self) -> Result<Time> {
        match (self.0.schema_version().await?, self.0.is_postgres()) {
            (0, true) => self.0.sql("SELECT statement_timestamp()").value().await,
            (0, false) => Ok(chrono::Utc::now()),
            _ => self.0.now().await,
        }
    }

    /// Closes its connections.
    pub async fn end(self) {
        self.0.close().await;
    }
}
