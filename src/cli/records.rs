//! `queue` and `config`.

use std::io::{self, Write};

use serde::Serialize;

use crate::args::{Assignment, ConfigAction, QueueAction};
use crate::output::View;
use crate::terminal::Session;
use crate::{Exit, Failure};

#[derive(Serialize)]
struct Retried {
    retried: u64,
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
        ConfigAction::Set(Assignment::Retention { window }) => {
            // Before opening, so that a refused value creates no database.
            session.settings.check_retention(window)?;
            let blobtend = session.open().await?;
            blobtend.set_retention(window).await?;
            session.show(&blobtend::Config { retention: window, ..blobtend.config().await? })
        }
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
