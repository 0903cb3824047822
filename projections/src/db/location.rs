use std::{fmt, path::PathBuf, str::FromStr};

use blobtend_domain::{Invalid, labels_a_secret};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

/// The URL parameters that sqlx reads. It would ignore any other, a misspelt `sslmode` too.
const PARAMETERS: &str = "application_name dbname host hostaddr options password port ssl-ca ssl-cert \
    ssl-key ssl-mode ssl-root-cert sslcert sslkey sslmode sslrootcert statement-cache-capacity user";

/// Where the database is: a SQLite file's path, or `postgres://…`. It prints without its password.
#[derive(Clone)]
pub enum DatabaseLocation {
    /// A file that is blobtend's alone.
    Sqlite(PathBuf),
    /// A database, of which blobtend uses the schema `blobtend`.
    Postgres(Box<PgConnectOptions>),
}

impl Default for DatabaseLocation {
    fn default() -> Self {
        Self::Sqlite("blobtend-data/events.db".into())
    }
}

impl FromStr for DatabaseLocation {
    type Err = Invalid;

    /// The text may hold a password, so no error repeats it.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            return postgres(text).map_err(|why| Invalid::new("database URL", why));
        }
        let is_url = text.contains(":/") || text.contains(':') && text.contains('@');
        let is_other_syntax =
            ["sqlite:", ":memory:", "host=", "dbname="].iter().any(|hint| text.to_lowercase().contains(hint));
        if text.trim().is_empty() || is_url || is_other_syntax || labels_a_secret(text) {
            let forms = "must be a SQLite file's path or postgres://user:password@host:port/name";
            return Err(Invalid::new("database", forms));
        }
        Ok(Self::Sqlite(text.into()))
    }
}

fn postgres(text: &str) -> Result<DatabaseLocation, String> {
    const ENCODE: &str = "in a password, write `/`, `?`, `#` and `@` as %2F, %3F, %23 and %40";
    let url = Url::parse(text).map_err(|why| format!("is malformed ({why}); {ENCODE}"))?;
    // The rest of a password with a bare `/` or `#` would be printed as the database's name.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(format!("is malformed; {ENCODE}"));
    }
    if !url.query_pairs().all(|(name, _)| PARAMETERS.split(' ').any(|known| known == name)) {
        return Err(format!("has an unknown parameter; the known ones are: {PARAMETERS}"));
    }
    if misplaces_the_password(&url) {
        return Err("has a password out of place; write postgres://user:password@host:port/name, and join \
                    parameters with `?` and then `&`"
            .into());
    }
    let options = PgConnectOptions::from_url(&url).map_err(|why| format!("is malformed ({why})"))?;
    Ok(DatabaseLocation::Postgres(Box::new(options)))
}

/// After the wrong separator, a password is part of a name or a value that errors repeat.
fn misplaces_the_password(url: &Url) -> bool {
    let names = [url.username(), url.host_str().unwrap_or_default(), url.path()];
    let has_encoded_colon = url.password().is_none() && url.username().to_lowercase().contains("%3a");
    has_encoded_colon
        || names.into_iter().any(labels_a_secret)
        || url.query_pairs().any(|(name, value)| name != "password" && labels_a_secret(&value))
}

impl fmt::Display for DatabaseLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(options) => {
                let user = options.get_username();
                write!(
                    f,
                    "postgres://{user}@{}/{}",
                    host_and_port(options),
                    options.get_database().unwrap_or(user)
                )
            }
        }
    }
}

impl fmt::Debug for DatabaseLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) fn host_and_port(options: &PgConnectOptions) -> String {
    let host = match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => options.get_host().to_lowercase(),
    };
    format!("{host}:{}", options.get_port())
}
