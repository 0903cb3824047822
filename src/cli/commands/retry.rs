//! A command ends before any background task of its own could finish. So when a failed removal is
//! due, it leaves that to a second process, and does not wait for it.

use std::process::{Command, Stdio};
use std::time::Duration;

use clap::CommandFactory;

use crate::args::grammar::{Cli, RETRY_OVERDUE};
use crate::session::Session;
use crate::{Exit, Failure};

/// For one look at the queue, after the result has been printed. The next command looks again.
const PATIENCE: Duration = Duration::from_millis(250);

pub async fn leave_running(session: &Session) {
    let Some(blobtend) = session.opened() else { return };
    if matches!(tokio::time::timeout(PATIENCE, blobtend.has_overdue_removals()).await, Ok(Ok(true)))
        && start().is_none()
    {
        tracing::debug!("failed removals wait for the next command or sweep");
    }
}

fn start() -> Option<()> {
    let (grammar, mut child) = (Cli::command(), Command::new(std::env::current_exe().ok()?));
    let given = grammar.clone().try_get_matches().ok()?;
    // As variables, because anyone can read a process's arguments, and these may hold a password.
    for setting in grammar.get_arguments() {
        if let (Some(variable), Some(mut values)) =
            (setting.get_env(), given.get_raw(setting.get_id().as_str()))
        {
            child.env(variable, values.next()?);
        }
    }
    // Whoever reads the command's output would otherwise wait for the child to close it.
    child.arg(RETRY_OVERDUE).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    child.spawn().ok().map(drop)
}

pub async fn run(session: &Session) -> Result<Exit, Failure> {
    let blobtend = session.open_existing().await?;
    let run = session.see_through(blobtend.retry_overdue_removals(&session.control)).await?;
    run.map_or(Ok(Exit::Done), |run| session.show(&run))
}
