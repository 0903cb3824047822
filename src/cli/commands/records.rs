//! `queue` and `config`.

use std::io::{self, Write};

use blobtend::{HookUrl, ObjectKey, PublicUrl, Retention, TrashPeriod};
use clap::Subcommand;
use serde::Serialize;

use crate::session::Session;
use crate::terminal::output::View;
use crate::{Exit, Failure};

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
        /// A number and its unit
        #[arg(allow_hyphen_values = true)]
        window: Retention,
    },
    /// How long the trash keeps a file: 30d, 12w, or off to remove without a copy
    Trash {
        /// A number and its unit, or off
        #[arg(allow_hyphen_values = true)]
        period: TrashPeriod,
    },
    /// Send signed webhooks here for every change of a pointer, and print the signing secret
    CacheHook {
        /// Where each message is posted
        url: HookUrl,
    },
    /// Make every pointer's url the permanent BASE/key, which anyone can fetch, in place of a signed link
    PublicUrl {
        /// Where a CDN publishes the root of the store
        base: PublicUrl,
    },
}

/// The settings that can be unset.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Optional {
    /// Stop sending webhooks, and forget the secret and whatever was not yet delivered
    CacheHook,
    /// Give out signed links again
    PublicUrl,
}

#[derive(Serialize)]
struct Retried {
    retried: u64,
}

#[derive(Serialize)]
struct Assigned {
    #[serde(flatten)]
    config: blobtend::Config,
    #[serde(skip_serializing_if = "Option::is_none")]
    signing_secret: Option<String>,
}

pub async fn queue(session: &Session, action: Option<QueueAction>) -> Result<Exit, Failure> {
    let blobtend = session.open_existing().await?;
    match action.unwrap_or(QueueAction::List) {
        QueueAction::List => session.show(&blobtend.queue(None, usize::MAX).await?),
        QueueAction::Retry { key } => match (blobtend.retry_removals(key.as_ref()).await?, key) {
            (0, Some(key)) => {
                Err(Failure::Usage(format!("{key} is not a failed removal; see `blobtend queue list`")))
            }
            (retried, _) => session.show(&Retried { retried }),
        },
    }
}

pub async fn config(session: &Session, action: Option<ConfigAction>) -> Result<Exit, Failure> {
    match action.unwrap_or(ConfigAction::Show) {
        ConfigAction::Show => session.show(&session.open_existing().await?.config().await?),
        ConfigAction::Set(assignment) => set(session, assignment).await,
        ConfigAction::Unset { setting } => unset(session, setting).await,
    }
}

async fn set(session: &Session, assignment: Assignment) -> Result<Exit, Failure> {
    // Before opening, so that a refused value creates no database.
    match assignment {
        Assignment::Retention { window } => session.settings.check_retention(window)?,
        Assignment::Trash { period } => session.settings.check_trash(period)?,
        _ => {}
    }
    let (blobtend, mut retention, mut secret) = (session.open().await?, None, None);
    match assignment {
        Assignment::Retention { window } => {
            blobtend.set_retention(window).await?;
            retention = Some(window);
        }
        Assignment::Trash { period } => blobtend.set_trash(period).await?,
        Assignment::CacheHook { url } => secret = blobtend.set_cache_hook(Some(url)).await?,
        Assignment::PublicUrl { base } => blobtend.set_public_url(Some(base)).await?,
    }
    let mut config = blobtend.config().await?;
    // What was set, even if `--retention` overrides it for this process.
    config.retention = retention.unwrap_or(config.retention);
    session.show(&Assigned { config, signing_secret: secret.map(|secret| secret.expose()) })
}

async fn unset(session: &Session, setting: Optional) -> Result<Exit, Failure> {
    let blobtend = session.open_existing().await?;
    match setting {
        Optional::CacheHook => _ = blobtend.set_cache_hook(None).await?,
        Optional::PublicUrl => blobtend.set_public_url(None).await?,
    }
    session.show(&blobtend.config().await?)
}

impl View for Assigned {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.config.write(out)?;
        self.signing_secret.iter().try_for_each(|secret| {
            writeln!(out, "\nGive the receiver this signing secret. No other command prints it:\n{secret}")
        })
    }
}

impl View for Retried {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.retried {
            0 => writeln!(out, "No removal has failed."),
            count => writeln!(out, "{count} will be tried again by the next `blobtend sweep`."),
        }
    }
}
