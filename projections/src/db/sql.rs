//! One statement for both databases.
//!
//! Statements are written for PostgreSQL, in the part of SQL that SQLite shares once
//! [`for_sqlite`] has respelt them. A list goes in as one JSON parameter, and a large result comes
//! out packed in one text, because sqlx spends far more on a row than on a byte.
//!
//! Rows are picked from a list by `= ANY (ARRAY(…))`, which is always a lookup. `IN (…)` is a join,
//! and where statistics say that a table is empty, PostgreSQL compares all of it with each item.

use blobtend_domain::{Invalid, Time};
use serde::Serialize;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, Encode, FromRow, Postgres, Sqlite, Type};

use super::dialect::{for_sqlite, rfc3339};
use super::own::OwnConnection;
use super::pool::Pool;
use crate::error::Result;
use crate::{Database, Error};

pub(crate) trait Row:
    for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin
{
}
impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Row for T {}

/// A statement and its parameters, `$1` first.
#[must_use]
pub(crate) struct Statement<'a> {
    target: Target<'a>,
    text: &'a str,
    parameters: Result<Vec<Parameter>>,
}

enum Target<'a> {
    Pool(&'a Pool),
    Own(&'a mut OwnConnection),
    #[cfg(feature = "test-hooks")]
    Simulated(&'a dyn crate::Simulator),
}

enum Parameter {
    Text(Option<String>),
    Integer(i64),
    Flag(bool),
}

impl Database {
    pub(crate) fn sql<'a>(&'a self, text: &'a str) -> Statement<'a> {
        let target = Target::Pool(&self.pool);
        #[cfg(feature = "test-hooks")]
        let target = self.simulator.as_deref().map_or(target, Target::Simulated);
        Statement { target, text, parameters: Ok(Vec::new()) }
    }

    /// A condition that always holds, and makes its statement's commit survive a crash.
    pub(crate) fn durably(&self) -> &'static str {
        let unless_off = "(SELECT current_setting('synchronous_commit') <> 'off'
                               OR set_config('synchronous_commit', 'on', true) IS NOT NULL)";
        if self.is_postgres() { unless_off } else { "true" }
    }
}

impl OwnConnection {
    pub fn sql<'a>(&'a mut self, text: &'a str) -> Statement<'a> {
        Statement { target: Target::Own(self), text, parameters: Ok(Vec::new()) }
    }
}

impl Statement<'_> {
    pub fn text(self, text: impl ToString) -> Self {
        self.maybe_text(Some(text))
    }

    pub fn maybe_text(self, text: Option<impl ToString>) -> Self {
        self.with(Ok(Parameter::Text(text.map(|text| text.to_string()))))
    }

    pub fn integer(self, number: impl TryInto<i64>) -> Self {
        self.with(Ok(Parameter::Integer(number.try_into().unwrap_or(i64::MAX))))
    }

    pub fn flag(self, flag: bool) -> Self {
        self.with(Ok(Parameter::Flag(flag)))
    }

    /// For `$n::timestamptz`.
    pub fn time(self, time: Time) -> Self {
        self.text(rfc3339(time))
    }

    /// For `$n::jsonb`.
    pub fn json(self, value: impl Serialize) -> Self {
        self.with(serde_json::to_string(&value).map(|json| Parameter::Text(Some(json))).map_err(Error::from))
    }

    fn with(mut self, parameter: Result<Parameter>) -> Self {
        self.parameters = self.parameters.and_then(|mut parameters| {
            parameters.push(parameter?);
            Ok(parameters)
        });
        self
    }

    pub async fn all<T: Row>(self) -> Result<Vec<T>> {
        let parameters = self.parameters?;
        Ok(match self.target {
            Target::Pool(Pool::Postgres(connections)) => {
                connections.commit(sqlx::query_as_with(self.text, arguments::<Postgres>(parameters)?)).await?
            }
            Target::Own(OwnConnection::Postgres { connection, is_shared }) => {
                sqlx::query_as_with(self.text, arguments::<Postgres>(parameters)?)
                    .persistent(!*is_shared)
                    .fetch_all(connection)
                    .await?
            }
            Target::Own(OwnConnection::Sqlite(connection)) => {
                let text = for_sqlite(self.text);
                sqlx::query_as_with(&text, arguments::<Sqlite>(parameters)?).fetch_all(connection).await?
            }
            Target::Pool(Pool::Sqlite(pool)) => {
                let text = for_sqlite(self.text);
                sqlx::query_as_with(&text, arguments::<Sqlite>(parameters)?).fetch_all(pool).await?
            }
            #[cfg(feature = "test-hooks")]
            Target::Simulated(simulator) => {
                let (text, arguments) = (for_sqlite(self.text), arguments::<Sqlite>(parameters)?);
                let mut connection = simulator.borrow(&text).await?;
                let rows = sqlx::query_as_with(&text, arguments).fetch_all(&mut connection).await;
                simulator.give_back(connection).and(rows)?
            }
        })
    }

    pub async fn optional<T: Row>(self) -> Result<Option<T>> {
        Ok(self.all().await?.pop())
    }

    pub async fn one<T: Row>(self) -> Result<T> {
        self.optional().await?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }

    /// The one column of the one row.
    pub async fn value<T>(self) -> Result<T>
    where
        (T,): Row,
    {
        self.one().await.map(|(value,)| value)
    }

    /// The one column of every row.
    pub async fn column<T>(self) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        Ok(self.all().await?.into_iter().map(|(value,)| value).collect())
    }

    /// The one column of every row, as keys or ids.
    pub async fn names<T: TryFrom<String, Error = Invalid>>(self) -> Result<Vec<T>> {
        self.column::<String>().await?.into_iter().map(|name| Ok(name.try_into()?)).collect()
    }

    /// A number that is never negative. NULL is 0.
    pub async fn count(self) -> Result<u64> {
        Ok(self.value::<Option<i64>>().await?.map_or(0, i64::unsigned_abs))
    }

    /// The text for [`unpack`](super::dialect::unpack).
    pub async fn packed(self) -> Result<String> {
        Ok(self.value::<Option<String>>().await?.unwrap_or_default())
    }

    pub async fn run(self) -> Result<()> {
        self.all::<()>().await.map(drop)
    }
}

fn arguments<'q, D: sqlx::Database>(parameters: Vec<Parameter>) -> sqlx::Result<D::Arguments<'q>>
where
    Option<String>: Encode<'q, D> + Type<D>,
    i64: Encode<'q, D> + Type<D>,
    bool: Encode<'q, D> + Type<D>,
{
    let mut arguments = D::Arguments::default();
    for parameter in parameters {
        match parameter {
            Parameter::Text(text) => arguments.add(text),
            Parameter::Integer(number) => arguments.add(number),
            Parameter::Flag(flag) => arguments.add(flag),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}
