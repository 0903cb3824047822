//! The grammar of the command line.

use std::error::Error as _;
use std::num::NonZeroU32;
use std::path::PathBuf;

use blobtend::{
    Actor, Blobtend, DatabaseLocation, KeyPattern, ObjectKey, OwnerId, Prefix, RemovalOptions, Retention,
    Revision, Settings, Slot, SlotHandle, StoreLocation,
};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::Failure;

const AFTER_HELP: &str = "\
Start with `blobtend demo`.

Exit codes: 0 done; 1 failed; 2 bad usage or input; 3 finished, but something needs a person;
4 revision conflict; 5 ownership not proved, and nothing was removed.";

/// Profile images in object storage, without races, broken links or leftovers
#[derive(Parser)]
#[command(name = "blobtend", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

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
    /// Accept a retention below 15min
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
    log: Option<LevelFilter>,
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

#[derive(Subcommand)]
pub enum Command {
    /// See the whole story in a few seconds, in a folder of its own
    Demo {
        #[arg(default_value = "blobtend-demo")]
        folder: PathBuf,
    },
    /// Check an image, store it under a new key, and point a slot at it
    Upload {
        #[command(flatten)]
        change: Change,
        /// A JPEG, PNG, WebP or GIF file, or - for standard input
        file: PathBuf,
    },
    /// Point a slot at an earlier upload
    Select {
        #[command(flatten)]
        change: Change,
        key: ObjectKey,
    },
    /// Leave a slot without an image
    Clear {
        #[command(flatten)]
        change: Change,
    },
    /// Clear every slot of an owner, and remove all their images now
    Erase {
        owner: OwnerId,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Print the receipt of an owner's erase, as things stand now
    Receipt {
        owner: OwnerId,
        /// List the keys that follow an earlier page's `next`
        #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
        after: u64,
    },
    /// Print what a slot points at, or did at some time
    Show {
        #[command(flatten)]
        target: Target,
        /// A date (its end, in UTC), a time with a zone, or a position in the log
        #[arg(long, value_name = "TIME")]
        at: Option<blobtend::Moment>,
    },
    /// Write a slot's image to a file or to standard output
    Download {
        #[command(flatten)]
        target: Target,
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print an owner's events, or everyone's, oldest first
    History(crate::history::History),
    /// Print a key's whole life, and why it is kept or gone
    Explain {
        /// Any name in the store, or a URL that leads to one
        key: String,
    },
    /// List the store, and remove what nothing has pointed at for the retention window
    Reconcile(Reconcile),
    /// Remove what the log already knows is due, without listing the store
    Sweep,
    /// Declare this database the one that knows the prefix's images
    Claim(Claim),
    /// Record the keys in an application's own pointer table, where they lie
    Import(crate::adoption::Import),
    /// Move from one overwritten key for each owner to unique keys
    #[command(subcommand)]
    Legacy(crate::adoption::Legacy),
    /// Serve the HTTP API, health checks and metrics, and run sweep and reconcile on a schedule
    #[cfg(feature = "server")]
    Serve(Box<crate::serve::Serve>),
    /// Make, list and revoke the tokens that open the HTTP API
    #[command(subcommand)]
    Token(crate::tokens::Token),
    /// Prove that nobody has edited the record, or export it
    #[command(subcommand)]
    Audit(crate::audit::Action),
    /// Try the database, the store, the clocks and the claim, and say how to fix what fails
    Doctor,
    /// Recreate the projections from the events alone, beside live traffic
    Rebuild {
        /// Do not check the log against the seals in the store first
        #[arg(long)]
        without_seals: bool,
    },
    /// What other commands leave running behind them when a failed removal is due
    #[command(name = crate::retry::COMMAND, hide = true)]
    RetryOverdue,
    /// Say whether everything is well
    Status,
    /// List the latest runs, newest first
    Runs {
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: usize,
    },
    /// Look at removals that are waiting or have failed
    Queue {
        #[command(subcommand)]
        action: Option<QueueAction>,
    },
    /// Show or change the settings that the database keeps
    Config {
        #[command(subcommand)]
        action: Option<ConfigAction>,
    },
}

#[derive(Args)]
pub struct Target {
    owner: OwnerId,
    /// Which of the owner's images
    #[arg(long, default_value_t)]
    slot: Slot,
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    target: Target,
    /// Change the slot only if it is at this revision [default: the revision when the command starts]
    #[arg(long, value_name = "N", conflicts_with = "last_wins")]
    pub if_revision: Option<u64>,
    /// Change the slot whatever its revision
    #[arg(long)]
    pub last_wins: bool,
}

#[derive(Args)]
pub struct Reconcile {
    /// Say what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also delete orphans that the log does not know, if there are at most N
    #[arg(long, value_name = "N")]
    pub allow_unknown: Option<u64>,
    /// Write one JSON line for each key that is not live
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Try a pattern in place of the claim's, before giving it to `claim`
    #[arg(long, value_name = "REGEX", requires = "dry_run")]
    pub key_pattern: Vec<KeyPattern>,
}

#[derive(Args)]
pub struct Claim {
    /// No other program writes under the prefix
    #[arg(long)]
    pub exclusive: bool,
    /// Whole keys of this shape count as blobtend's; a group (?<owner>…) gives the owner. Can be
    /// repeated [default: the last claim's]
    #[arg(long, value_name = "REGEX")]
    pub key_pattern: Vec<KeyPattern>,
    /// Drop the last claim's patterns
    #[arg(long, conflicts_with = "key_pattern")]
    pub no_key_patterns: bool,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum QueueAction {
    /// List the deleted keys whose bytes are not yet removed
    List,
    /// Make failed and parked removals due at the next run
    Retry {
        /// Only this one
        key: Option<ObjectKey>,
    },
}

#[derive(Subcommand)]
pub enum ConfigAction {
    /// Print the settings in force
    Show,
    /// Change a setting for every process on this database
    #[command(subcommand)]
    Set(Assignment),
    /// Do without a setting
    Unset { setting: Optional },
}

#[derive(Subcommand)]
pub enum Assignment {
    /// How long an image that nothing points at is kept: 12h, 7d, 2w, 18months
    Retention {
        #[arg(allow_hyphen_values = true)]
        window: Retention,
    },
    /// Send signed webhooks here for every change of a pointer, and print the signing secret
    CacheHook { url: blobtend::HookUrl },
    /// Make every pointer's url the permanent BASE/key, which anyone can fetch, in place of a signed link
    PublicUrl { base: blobtend::PublicUrl },
}

/// The settings that can be unset.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Optional {
    /// Stop sending webhooks, and forget the secret and whatever was not yet delivered
    CacheHook,
    /// Give out signed links again
    PublicUrl,
}

impl Cli {
    pub fn log_level(&self) -> LevelFilter {
        self.global.log.unwrap_or(match self.command {
            #[cfg(feature = "server")]
            Command::Serve(_) => LevelFilter::INFO,
            _ => LevelFilter::WARN,
        })
    }

    pub fn read() -> Result<Self, Failure> {
        let cli = Self::try_parse().map_err(|error| {
            match (error.kind(), error.get(ContextKind::InvalidArg), error.source()) {
                // clap would repeat the value, which may hold a password.
                (ErrorKind::ValueValidation, Some(argument), Some(why)) => {
                    let name = argument.to_string();
                    Failure::Usage(format!("{}: {why}", name.split(' ').next().unwrap_or_default()))
                }
                (
                    ErrorKind::DisplayHelp
                    | ErrorKind::DisplayVersion
                    | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
                    ..,
                ) => error.exit(),
                _ => Failure::Usage(error.to_string().trim_start_matches("error: ").trim_end().to_owned()),
            }
        })?;
        misspelt_variable().map_or(Ok(cli), |message| Err(Failure::Usage(message)))
    }
}

/// A misspelt variable would silently leave its default in force. Only near misses are refused,
/// because Kubernetes sets `BLOBTEND_PORT` and the like for a service of this name.
fn misspelt_variable() -> Option<String> {
    let command = Cli::command();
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

impl Global {
    pub fn settings(&self) -> Settings {
        let user = || std::env::var("USER").ok()?.parse().ok();
        Settings {
            database: self.database.clone().unwrap_or_default(),
            store: self.store.clone(),
            prefix: self.prefix.clone(),
            store_options: None,
            retention: self.retention,
            allow_short_retention: self.allow_short_retention,
            link_lifetime: None,
            own_links: false,
            removal: RemovalOptions {
                max_per_second: self.max_removals_per_second,
                remove_versions: self.remove_versions,
            },
            actor: self.actor.clone().or_else(user).unwrap_or_default(),
            simulator: None,
        }
    }
}

impl Target {
    pub fn on(self, blobtend: &Blobtend) -> SlotHandle {
        blobtend.avatar(&self.owner).slot(self.slot)
    }
}

impl Change {
    pub fn on(self, blobtend: &Blobtend) -> SlotHandle {
        let slot = self.target.on(blobtend);
        match (self.if_revision, self.last_wins) {
            (Some(revision), _) => slot.if_revision(Revision(revision)),
            (None, true) => slot.last_wins(),
            (None, false) => slot,
        }
    }
}
