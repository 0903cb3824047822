//! The grammar of the command line. A command's own flags are beside the code that runs it.

use std::error::Error as _;
use std::path::PathBuf;

use blobtend::{ObjectKey, OwnerId};
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use super::examples;
use super::settings::{Global, misspelt_variable};
use super::slots::{Change, Target};
use crate::Failure;
use crate::commands::cleanup::{Claim, Reconcile};
use crate::commands::records::{ConfigAction, QueueAction};

pub const RETRY_OVERDUE: &str = "retry-overdue";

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

#[derive(Subcommand)]
pub enum Command {
    /// See the whole story in a few seconds, in a folder of its own
    Demo {
        /// A new or empty folder, or an earlier demo's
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
        /// As `history` prints it
        key: ObjectKey,
    },
    /// Leave a slot without an image
    Clear {
        #[command(flatten)]
        change: Change,
    },
    /// Clear every slot of an owner, and remove all their images now
    Erase {
        /// Whose images
        owner: OwnerId,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        /// Say what would be removed and what would stay, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the receipt of an owner's erase, as things stand now
    Receipt {
        /// Whose images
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
        /// [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print an owner's events, or everyone's, oldest first
    History(crate::commands::history::History),
    /// Print a key's whole life, and why it is kept or gone
    Explain {
        /// Any name in the store, or a URL that leads to one
        key: String,
    },
    /// List the store, and remove what nothing has pointed at for the retention window
    Reconcile(Reconcile),
    /// Remove what the log already knows is due, without listing the store
    Sweep,
    /// Look into the trash, or empty it
    Trash {
        #[command(subcommand)]
        action: Option<crate::commands::undo::TrashAction>,
    },
    /// Put files back from the trash
    Restore(crate::commands::undo::Restore),
    /// Make slots show again what they did at some time
    Revert(crate::commands::undo::Revert),
    /// Keep files from cleanup and from erases, or list what is kept
    Protect {
        #[command(subcommand)]
        action: Option<crate::commands::protect::Action>,
    },
    /// Declare this database the one that knows the prefix's images
    Claim(Claim),
    /// Record the keys in an application's own pointer table, where they lie
    Import(crate::commands::adoption::Import),
    /// Move from one overwritten key for each owner to unique keys
    #[command(subcommand)]
    Legacy(crate::commands::adoption::Legacy),
    /// Serve the HTTP API, health checks and metrics, and run sweep and reconcile on a schedule
    #[cfg(feature = "server")]
    Serve(Box<crate::commands::serve::Serve>),
    /// Make, list and revoke the tokens that open the HTTP API
    #[command(subcommand)]
    Token(crate::commands::tokens::Token),
    /// Prove that nobody has edited the record, or export it
    #[command(subcommand)]
    Audit(crate::commands::audit::Action),
    /// Try the database, the store, the clocks and the claim, and say how to fix what fails
    Doctor,
    /// Recreate the projections from the events alone, beside live traffic
    Rebuild {
        /// Do not check the log against the seals in the store first
        #[arg(long)]
        without_seals: bool,
    },
    /// What other commands leave running behind them when a failed removal is due
    #[command(name = RETRY_OVERDUE, hide = true)]
    RetryOverdue,
    /// Say whether everything is well
    Status,
    /// List the latest runs, newest first
    Runs {
        /// List at most this many
        #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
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
    /// Print a script that makes a shell complete commands and flags
    ///
    /// Source it, or save it where the shell looks for completions. That folder may not exist yet.
    Completions { shell: clap_complete::Shell },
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
        let mut grammar = examples::add_to(Self::command());
        let given = grammar.try_get_matches_from_mut(std::env::args_os());
        let cli = given.and_then(|given| Self::from_arg_matches(&given)).map_err(|error| {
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
        misspelt_variable(&grammar).map_or(Ok(cli), |message| Err(Failure::Usage(message)))
    }
}
