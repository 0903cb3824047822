//! One command's dealings with the person who ran it: signals, progress, questions and logs.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use blobtend::{Blobtend, Control, DatabaseLocation, Phase, Settings};
use indicatif::{HumanCount, ProgressBar, ProgressFinish};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::output::{Output, View};
use crate::settings::LogFormat;
use crate::{Exit, Failure};

pub struct Session {
    pub settings: Settings,
    pub output: Output,
    pub control: Control,
    /// Whether a run is under way, which stops by itself when asked.
    is_running: AtomicBool,
    opened: OnceLock<Blobtend>,
}

impl Session {
    pub fn new(settings: Settings, output: Output) -> Self {
        Self {
            settings,
            output,
            control: Control::default(),
            is_running: false.into(),
            opened: OnceLock::new(),
        }
    }

    pub async fn open(&self) -> blobtend::Result<&Blobtend> {
        Ok(self.keep(Blobtend::open(self.settings.clone()).await?))
    }

    pub async fn open_existing(&self) -> blobtend::Result<&Blobtend> {
        Ok(self.keep(Blobtend::open_existing(self.settings.clone()).await?))
    }

    pub async fn open_to_clean(&self) -> blobtend::Result<&Blobtend> {
        Ok(self.keep(Blobtend::open_to_clean(self.settings.clone()).await?))
    }

    /// Holds the handle until [`close`](Self::close).
    pub fn keep(&self, blobtend: Blobtend) -> &Blobtend {
        self.opened.get_or_init(|| blobtend)
    }

    pub fn opened(&self) -> Option<&Blobtend> {
        self.opened.get()
    }

    pub async fn close(&self) {
        if let Some(blobtend) = self.opened() {
            // Everything is committed by now, so a database that hangs is not worth waiting for.
            let _ = tokio::time::timeout(Duration::from_secs(2), blobtend.close()).await;
        }
    }

    pub fn show(&self, value: &impl View) -> Result<Exit, Failure> {
        self.output.show(value)
    }

    /// Refuses to write a result over the database, or over SQLite's files beside it.
    pub fn check_output(&self, file: &Path) -> Result<(), Failure> {
        if let DatabaseLocation::Sqlite(database) = &self.settings.database
            && let (Ok(database), Ok(target)) = (database.canonicalize(), file.canonicalize())
            && let Some(b"" | b"-wal" | b"-shm") =
                target.as_os_str().as_encoded_bytes().strip_prefix(database.as_os_str().as_encoded_bytes())
        {
            return Err(Failure::bad_file("write", file, io::Error::other("it is the database")));
        }
        Ok(())
    }

    /// The first signal lets a run record what it has done; anything else is safe to drop.
    pub async fn until_interrupted(
        &self,
        command: impl Future<Output = Result<Exit, Failure>>,
    ) -> Result<Exit, Failure> {
        let interrupted = async {
            stop_signal().await;
            self.control.stop();
            if self.is_running.load(Ordering::Relaxed) {
                stop_signal().await;
            }
        };
        tokio::select! {
            biased;
            () = interrupted => Err(Failure::Failed("interrupted".into())),
            result = command => result,
        }
    }

    /// Awaits work that was given [`control`](Self::control), and ends by itself when stopped.
    pub async fn see_through<T>(&self, work: impl Future<Output = T>) -> T {
        self.is_running.store(true, Ordering::Relaxed);
        let result = work.await;
        self.is_running.store(false, Ordering::Relaxed);
        result
    }

    /// Awaits a run that was given [`control`](Self::control), showing its progress on a terminal.
    pub async fn watch<T>(&self, run: impl Future<Output = T>) -> T {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let mut run = std::pin::pin!(self.see_through(run));
        let mut ticks = tokio::time::interval(Duration::from_millis(100));
        ticks.reset();
        loop {
            tokio::select! {
                result = &mut run => break result,
                _ = ticks.tick() => {
                    spinner.set_message(self.progress());
                    spinner.tick();
                }
            }
        }
    }

    fn progress(&self) -> String {
        let progress = self.control.progress();
        let verb = match progress.phase {
            Phase::Proving => return "Proving ownership".to_owned(),
            Phase::Reading => "Reading",
            Phase::Listing => "Listing",
            Phase::Importing => "Importing",
            Phase::Copying => "Copying",
            Phase::Confirming => "Confirming",
            Phase::Deciding => "Deciding",
            Phase::Removing => "Removing",
            Phase::Delivering => "Telling the cache hook",
        };
        format!("{verb}: {}", HumanCount(progress.done))
    }
}

#[cfg(unix)]
async fn stop_signal() {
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
async fn stop_signal() {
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
