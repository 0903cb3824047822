//! The whole log and the projections at one instant, read in bulk and in constant memory.
//!
//! Each row comes as one text, so that whatever it holds can be read.

use futures::{Stream, StreamExt, TryStreamExt};
use sqlx::{Executor, Row};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::db::dialect::for_sqlite;
use crate::db::own::OwnConnection;
use crate::error::Result;
use crate::{Database, Head};

const PAGE_BYTES: usize = 1 << 18;
const PAGES_AHEAD: usize = 32;

/// The indexes give every order that is asked for, and a sort would need the server's disk.
const POSTGRES_BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_sort = off";

/// `concat` makes NULL empty, so a column that may be NULL is spelt as in SQL: `NULL`, or in quotes.
const POINTERS: &str = "
    SELECT concat(owner, '\x1f', slot, '\x1f', coalesce('''' || key || '''', 'NULL'), '\x1f', revision)
    FROM blobtend.pointers ORDER BY owner, slot";
const OBJECTS: &str = "
    SELECT concat(key, '\x1f', owner, '\x1f', size, '\x1f', coalesce('''' || etag || '''', 'NULL'), '\x1f',
                  coalesce('''' || content || '''', 'NULL'), '\x1f', CAST(selected AS integer), '\x1f', since)
    FROM blobtend.objects ORDER BY key";
const TOTALS: &str =
    "SELECT concat(objects, '\x1f', bytes, '\x1f', selected, '\x1f', selected_bytes) FROM blobtend.totals";

/// The tables must be read in the order of the fields, and off the async threads.
#[derive(Debug)]
pub struct Snapshot {
    /// The log's own counter. It has no id if the table `log` is not one sound row.
    pub head: Head,
    /// In position order, for [`Stored::unpack`](crate::Stored::unpack).
    pub events: Rows,
    /// These three are as a [`Projector`](crate::Projector) gives them, in byte order.
    pub pointers: Rows,
    /// Every key that is recorded and not deleted.
    pub objects: Rows,
    /// One row, in a sound database.
    pub totals: Rows,
}

/// A table's rows.
#[derive(Debug)]
pub struct Rows {
    /// An empty page is the end, so that a reader that dies does not look like one.
    pages: mpsc::Receiver<Result<Vec<String>>>,
    page: Option<std::vec::IntoIter<String>>,
}

/// Ends the transaction when it is dropped.
#[derive(Debug)]
pub struct Reading(#[expect(dead_code, reason = "aborts its task on drop")] JoinSet<()>);

impl Database {
    /// Holds one read-only transaction, which blocks no writer.
    pub async fn snapshot(&self) -> Result<(Snapshot, Reading)> {
        let (begin, time) =
            (if self.is_postgres() { POSTGRES_BEGIN } else { "BEGIN" }, self.time_as_hashed());
        let mut connection = self.own_connection(begin).await?;
        let head = connection.head().await?;
        let events = format!(
            "SELECT concat(position, '\x1f', sequence, '\x1f', aggregate_type, '\x1f', aggregate_id, '\x1f',
                           event_type, '\x1f', event_version, '\x1f', {time}, '\x1f', payload, '\x1f',
                           metadata, '\x1f', hash, '\x1f', object_key, '\x1f', '=' || settled_slot)
             FROM blobtend.events ORDER BY position"
        );
        let mut tables = Vec::new();
        let [events, pointers, objects, totals] = [&events, POINTERS, OBJECTS, TOTALS].map(|sql| {
            let (sender, pages) = mpsc::channel(PAGES_AHEAD);
            tables.push((sql.to_owned(), sender));
            Rows { pages, page: Some(Vec::new().into_iter()) }
        });
        let mut reading = JoinSet::new();
        reading.spawn(async move {
            for (sql, sender) in tables {
                if let Err(error) = connection.send(&sql, &sender).await {
                    let _ = sender.send(Err(error)).await;
                    break;
                }
            }
            connection.close().await;
        });
        Ok((Snapshot { head, events, pointers, objects, totals }, Reading(reading)))
    }
}

impl OwnConnection {
    async fn head(&mut self) -> Result<Head> {
        let rows: Vec<(String, i64)> =
            self.sql("SELECT id, position FROM blobtend.log LIMIT 2").all().await?;
        Ok(match <[_; 1]>::try_from(rows) {
            Ok([(log, position @ 0..)]) => Head { log, position: position.unsigned_abs() },
            _ => Head { log: String::new(), position: 0 },
        })
    }

    async fn send(&mut self, sql: &str, to: &mpsc::Sender<Result<Vec<String>>>) -> Result<()> {
        let sql = if let Self::Sqlite(_) = self { for_sqlite(sql) } else { sql.to_owned() };
        let mut rows = self.rows(&sql).fuse();
        while !to.is_closed() {
            let (mut page, mut bytes) = (Vec::new(), 0);
            while bytes < PAGE_BYTES
                && let Some(row) = rows.try_next().await?
            {
                bytes += row.len();
                page.push(row);
            }
            let is_end = page.is_empty();
            if to.send(Ok(page)).await.is_err() || is_end {
                break;
            }
        }
        Ok(())
    }

    fn rows<'a>(&'a mut self, sql: &'a str) -> impl Stream<Item = sqlx::Result<String>> + Send + Unpin + 'a {
        match self {
            Self::Postgres { connection, .. } => {
                connection.fetch(sql).map(|row| row?.try_get_unchecked(0)).left_stream()
            }
            // SQLite's text can be any bytes.
            Self::Sqlite(connection) => connection
                .fetch(sql)
                .map(|row| Ok(String::from_utf8_lossy(row?.try_get_unchecked(0)?).into_owned()))
                .right_stream(),
        }
    }
}

impl Iterator for Rows {
    type Item = Result<String>;

    /// Blocks.
    fn next(&mut self) -> Option<Result<String>> {
        if let Some(row) = self.page.as_mut()?.next() {
            return Some(Ok(row));
        }
        self.page = None;
        let page = self.pages.blocking_recv().unwrap_or_else(|| Err(sqlx::Error::WorkerCrashed.into()));
        let mut page = match page {
            Ok(page) => page.into_iter(),
            Err(error) => return Some(Err(error)),
        };
        let row = page.next()?;
        self.page = Some(page);
        Some(Ok(row))
    }
}
