//! `protect`.

use std::io::{self, Write};

use blobtend::Protection;
use clap::Subcommand;
use serde::Serialize;

use crate::session::Session;
use crate::terminal::output::{Streamed, View};
use crate::views::{printable, time};
use crate::{Exit, Failure};

const PAGE: usize = 4_000;

#[derive(Subcommand)]
pub enum Action {
    /// Keep files until that is lifted, even from an erase
    Add {
        /// A whole key, or a quoted glob in which * also matches slashes
        #[arg(value_name = "KEY_OR_GLOB")]
        key: String,
        /// What `explain` and `protect list` will say
        #[arg(long, value_name = "TEXT")]
        why: Option<String>,
    },
    /// Lift a protection, whatever set it
    Remove {
        /// As `protect list` prints it
        #[arg(value_name = "KEY_OR_GLOB")]
        key: String,
        /// Lift the protection of every key that the glob matches
        #[arg(long)]
        matching: bool,
    },
    /// List what is protected, and why
    List,
}

#[derive(Serialize)]
struct Added {
    called_off: u64,
}

#[derive(Serialize)]
struct Lifted {
    lifted: u64,
}

pub async fn run(session: &Session, action: Option<Action>) -> Result<Exit, Failure> {
    let blobtend = session.open_existing().await?.clone();
    match action.unwrap_or(Action::List) {
        Action::Add { key, why } => {
            session.show(&Added { called_off: blobtend.protect(&key, why.as_deref()).await? })
        }
        Action::Remove { key, matching: true } => {
            session.show(&Lifted { lifted: blobtend.unprotect_matching(&key).await? })
        }
        Action::Remove { key, .. } => session.show(&Lifted { lifted: blobtend.unprotect(&key).await? }),
        Action::List => session.show(&Streamed::paged(move |last: Option<Protection>| {
            let blobtend = blobtend.clone();
            async move { blobtend.protections(last.as_ref().map(|last| last.key.as_str()), PAGE).await }
        })),
    }
}

impl View for Added {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.called_off {
            0 => {
                writeln!(out, "Protected. That brings nothing back from the trash; `blobtend restore` does.")
            }
            count => writeln!(out, "Protected. Removals that were queued, and are called off: {count}."),
        }
    }
}

impl View for Lifted {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            "Protections lifted: {}. `blobtend reconcile --dry-run` shows what cleanup makes of that.",
            self.lifted
        )
    }
}

impl View for Streamed<Protection> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut protections = self.take().peekable();
        if protections.peek().is_none() {
            return writeln!(out, "Nothing is protected.");
        }
        protections.try_for_each(|protection| {
            let Protection { key, why, since, .. } = protection?;
            writeln!(out, "{}  {}  {}", time(since), printable(&key), printable(&why))
        })
    }
}
