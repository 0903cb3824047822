//! Dealings with the person who ran a command: progress, signals, questions and logs.

use std::io::{self, IsTerminal, Write};

use blobtend::{Phase, Progress};
use indicatif::HumanCount;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::Failure;
use crate::args::settings::LogFormat;

pub fn in_words(progress: Progress) -> String {
    let verb = match progress.phase {
        Phase::Proving => return "Proving ownership".to_owned(),
        Phase::Reading => "Reading",
        Phase::Listing => "Listing",
        Phase::Importing => "Importing",
        Phase::Copying => "Copying",
        Phase::Confirming => "Confirming",
        Phase::Deciding => "Deciding",
        Phase::Removing => "Removing",
        Phase::Restoring => "Restoring",
        Phase::Reverting => "Reverting",
        Phase::Delivering => "Telling the cache hook",
        _ => "Working",
    };
    format!("{verb}: {}", HumanCount(progress.done))
}

#[cfg(unix)]
pub async fn stop_signal() {
    use tokio::signal::unix::{SignalKind, signal};
    match (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) {
        (Ok(mut interrupt), Ok(mut terminate)) => tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        },
        _ => std::future::pending().await,
    }
}

#[cfg(not(unix))]
pub async fn stop_signal() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

/// Fails unless a person at a terminal says yes.
pub async fn confirm(question: &str) -> Result<(), Failure> {
    if !io::stdin().is_terminal() {
        return Err(Failure::Usage(format!("{question} There is no terminal to ask on; pass --yes.")));
    }
    let _ = write!(io::stderr(), "{question} [y/N] ");
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    match answer {
        Ok(Some(Ok(answer))) if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") => Ok(()),
        _ => Err(Failure::Failed("cancelled; nothing changed".into())),
    }
}

/// Only blobtend's own logs: those of its libraries can quote URLs and statements.
pub fn start_logging(level: LevelFilter, format: LogFormat) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(lines.with_filter(Targets::new().with_target("blobtend", level)))
        .init();
}
