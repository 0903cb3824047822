//! The server: the HTTP API, health checks and metrics, and the jobs of a [`Timetable`].

mod access;
mod app;
mod connections;
mod console;
mod counts;
mod extract;
mod figures;
mod health;
mod images;
mod intake;
mod links;
mod metrics;
mod openapi;
mod options;
mod problem;
mod router;
mod v1;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::{Blobtend, Control, ErrorKind, Result, Settings, Timetable};
use app::App;
use counts::Metrics;
use intake::Intakes;

pub use options::{HttpOptions, Origin};

/// How long a start waits for the database before it goes on without.
const FIRST_ATTEMPT: Duration = Duration::from_secs(5);
const LATER_ATTEMPT: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Inside the 30 seconds that Kubernetes allows after SIGTERM.
const DRAIN: Duration = Duration::from_secs(20);
const CLOSE: Duration = Duration::from_secs(4);

/// What `blobtend serve` runs: the API, the console, health checks, metrics and the scheduled jobs.
#[derive(Debug)]
pub struct Server {
    settings: Settings,
    timetable: Timetable,
    app: Arc<App>,
}

impl Server {
    /// Fails on wrong settings. An outage is no error: the server runs, and is not ready until it ends.
    pub async fn new(settings: Settings, timetable: Timetable, options: HttpOptions) -> Result<Self> {
        let app = App {
            blobtend: OnceLock::new(),
            intakes: Intakes::new(options.client_timeout),
            options,
            metrics: Metrics::default(),
            stopping: Control::default(),
        };
        let server = Self { settings, timetable, app: Arc::new(app) };
        server.try_to_open(FIRST_ATTEMPT).await?;
        Ok(server)
    }

    /// Serves until `control` is stopped, then lets requests finish and runs record what they did.
    /// It fails only if the database, once reached, shows the settings to be wrong.
    pub async fn run(self, listener: TcpListener, control: &Control) -> Result<()> {
        let (control, Timetable { sweep, reconcile, .. }) = (control.child(), &self.timetable);
        let address = listener.local_addr().ok().map(tracing::field::display);
        tracing::info!(address, %sweep, %reconcile, version = env!("CARGO_PKG_VERSION"), "serving");

        let App { options, stopping, .. } = self.app.as_ref();
        let requests =
            connections::serve(listener, router::router(self.app.clone()), options.client_timeout, stopping);
        let jobs = async {
            let result = self.run_jobs(&control).await;
            control.stop();
            result
        };
        let out_of_time = async {
            control.stopped().await;
            stopping.stop();
            tracing::info!("draining");
            tokio::time::sleep(DRAIN).await;
            tracing::warn!("what has not finished by now is cut off");
        };
        let result = tokio::select! {
            biased;
            () = out_of_time => Ok(()),
            (_, result) = async { tokio::join!(requests, jobs) } => result,
        };
        if let Some(blobtend) = self.app.blobtend.get() {
            let _ = timeout(CLOSE, blobtend.close()).await;
        }
        tracing::info!("stopped");
        result
    }

    async fn run_jobs(&self, control: &Control) -> Result<()> {
        let blobtend = tokio::select! {
            () = control.stopped() => return Ok(()),
            opened = self.open() => opened?,
        };
        let app = self.app.clone();
        let observe = move |job, outcome| app.metrics.count_turn(job, outcome);
        blobtend.keep_timetable(&self.timetable, control, observe).await;
        Ok(())
    }

    async fn open(&self) -> Result<&Blobtend> {
        let mut pause = Duration::from_millis(250);
        loop {
            if let Some(blobtend) = self.app.blobtend.get() {
                return Ok(blobtend);
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            self.try_to_open(LATER_ATTEMPT).await?;
        }
    }

    async fn try_to_open(&self, patience: Duration) -> Result<()> {
        let open = async {
            let blobtend = Blobtend::open_to_clean(self.settings.clone()).await?;
            // Missing credentials should stop the start, and not fail every run.
            match blobtend.store().await {
                Err(error) if error.kind() == ErrorKind::BadInput => Err(error),
                _ => Ok(blobtend),
            }
        };
        match timeout(patience, open).await {
            Ok(Ok(blobtend)) => drop(self.app.blobtend.set(blobtend)),
            Ok(Err(error)) if error.kind() == ErrorKind::BadInput => return Err(error),
            Ok(Err(error)) => tracing::error!(%error, "not ready; trying again"),
            Err(_) => tracing::error!(error = "no answer in time", "not ready; trying again"),
        }
        Ok(())
    }
}
