//! The flags and variables that every command takes.

use std::num::NonZeroU32;

use blobtend::{Actor, DatabaseLocation, Prefix, RemovalOptions, Retention, Settings, StoreLocation};
use clap::Args;
use tracing::level_filters::LevelFilter;

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct Global {
    /// A SQLite file, or postgres://… [default: blobtend-data/events.db]
    #[arg(long, global = true, env = "BLOBTEND_DATABASE", hide_env_values = true)]
    database: Option<DatabaseLocation>,
    /// A directory, s3://bucket, gs://bucket or az://container [default: the database's own; at first, blobtend-data/objects]
    #[arg(long, global = true, env = "BLOBTEND_STORE", hide_env_values = true)]
    store: Option<StoreLocation>,
    /// The folder in the store, or / for all of it [default: the database's own; at first, avatars]
    #[arg(long, global = true, env = "BLOBTEND_PREFIX")]
    prefix: Option<Prefix>,
    /// How long an unused image is kept, for this process only [default: the database's own; at first, 7d]
    #[arg(long, global = true, env = "BLOBTEND_RETENTION", allow_hyphen_values = true)]
    retention: Option<Retention>,
    /// Accept a retention below 15min, or below the one that the database has set
    #[arg(long, global = true, env = "BLOBTEND_ALLOW_SHORT_RETENTION", value_parser = clap::builder::BoolishValueParser::new())]
    allow_short_retention: bool,
    /// Remove no faster than this [default: as fast as the store takes it without throttling]
    #[arg(long, global = true, env = "BLOBTEND_MAX_REMOVALS_PER_SECOND", value_name = "N")]
    max_removals_per_second: Option<NonZeroU32>,
    /// Make reconcile and sweep remove a versioned bucket's old versions of deleted keys, for good
    #[arg(long, global = true, env = "BLOBTEND_REMOVE_VERSIONS", value_parser = clap::builder::BoolishValueParser::new())]
    remove_versions: bool,
    /// Whom history names [default: $USER]
    #[arg(long, global = true, env = "BLOBTEND_ACTOR")]
    actor: Option<Actor>,
    /// How much to log to stderr: off, error, warn, info or debug [default: warn; for serve, info]
    #[arg(long, global = true, env = "BLOBTEND_LOG", value_name = "LEVEL")]
    pub log: Option<LevelFilter>,
    /// How to write each line of the log
    #[arg(long, global = true, env = "BLOBTEND_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Print one JSON value instead of text
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Global {
    pub fn settings(&self) -> Settings {
        let user = || std::env::var("USER").ok()?.parse().ok();
        Settings {
            database: self.database.clone().unwrap_or_default(),
            store: self.store.clone(),
            prefix: self.prefix.clone(),
            retention: self.retention,
            allow_short_retention: self.allow_short_retention,
            removal: RemovalOptions {
                max_per_second: self.max_removals_per_second,
                remove_versions: self.remove_versions,
            },
            actor: self.actor.clone().or_else(user).unwrap_or_default(),
            ..Settings::default()
        }
    }
}

/// A misspelt variable would silently leave its default in force. Only near misses are refused,
/// because Kubernetes sets `BLOBTEND_PORT` and the like for a service of this name.
pub fn misspelt_variable(command: &clap::Command) -> Option<String> {
    let known: Vec<_> = command
        .get_arguments()
        .chain(command.get_subcommands().flat_map(clap::Command::get_arguments))
        .filter_map(|arg| arg.get_env()?.to_str()?.strip_prefix("BLOBTEND_"))
        .collect();
    std::env::vars_os().find_map(|(name, _)| {
        let given = name.to_str()?.strip_prefix("BLOBTEND_").filter(|given| !known.contains(given))?;
        let is_near = |known: &&&str| strsim::jaro(&given.to_uppercase(), known) > 0.8;
        let meant = known.iter().find(is_near)?;
        Some(format!("BLOBTEND_{given} is not a setting; did you mean BLOBTEND_{meant}?"))
    })
}
