//! What one command holds while it runs: its settings, its database, and the means to stop it.

use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use blobtend::{Blobtend, Control, DatabaseLocation, Settings};
use indicatif::{ProgressBar, ProgressFinish};

use crate::terminal::output::{Output, View};
use crate::terminal::person::{in_words, stop_signal};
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
                    spinner.set_message(in_words(self.control.progress()));
                    spinner.tick();
                }
            }
        }
    }
}
