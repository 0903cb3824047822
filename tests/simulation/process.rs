//! A simulated process: the real library on a runtime that runs only when told to. Dropping it is a
//! crash, as every task ends where it stands.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use blobtend::{Blobtend, Settings};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Notify, OnceCell};
use tokio::task::JoinHandle;

use crate::answers::Expectation;
use crate::line::{Call, Line, Loan, Order};
use crate::operation::{Answer, Operation};
use crate::world::Random;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Server(u8),
    Reconciler(u8),
    Sweeper,
    /// Imports, backfills, retires, claims, restores and reverts.
    Operator,
    /// Serves and cleans, on another database.
    Rival,
}

pub struct Process {
    pub line: Line,
    pub waiting: Vec<Waiting>,
    pub running: Vec<Running>,
    /// What the store has told it of removing images, since it last started an operation.
    pub heard: Heard,
    role: Role,
    settings: Settings,
    library: Arc<OnceCell<Blobtend>>,
    idle: Arc<Notify>,
    /// Dropped before the runtime, which waits for its blocking thread.
    plug: mpsc::Sender<()>,
    runtime: Runtime,
}

pub struct Waiting {
    pub call: Call,
    /// It is passed over until this step, as long as anything else can happen.
    pub not_before: u64,
}

pub struct Running {
    pub operation: Operation,
    pub expectation: Expectation,
    pub task: JoinHandle<blobtend::Result<Answer>>,
}

#[derive(Default, Clone)]
pub struct Heard {
    pub confirmed: u64,
    /// Looks that found a deleted key gone, which need no request.
    pub found_gone: u64,
    pub failed: u64,
    /// Refused looks at deleted keys and at copies, and copies that went wrong. Each may fail a removal.
    pub unreadable: u64,
    /// The size of the copies whose purge it has recorded.
    pub purged_bytes: u64,
    pub had_a_stale_listing: bool,
    pub copied_back: Vec<Order>,
}

impl Role {
    /// It does one thing at a time, and checks no image.
    pub fn only_cleans(self) -> bool {
        matches!(self, Self::Reconciler(_) | Self::Sweeper)
    }

    pub fn operations_at_once(self) -> usize {
        if matches!(self, Self::Server(_) | Self::Rival) { 3 } else { 1 }
    }
}

impl Process {
    pub fn start(role: Role, settings: Settings, random: Random) -> Self {
        let (line, idle) = (Line::new(random), Arc::new(Notify::new()));
        let settings = Settings { simulator: Some(Arc::new(line.clone())), ..settings };
        let settings = settings.with_object_store(crate::site::STORE, Arc::new(line.clone())).unwrap();
        let (parked_line, parked) = (line.clone(), idle.clone());
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .max_blocking_threads(1)
            // How often a task is polled depends on SQLite's thread, so no count of polls may matter.
            .global_queue_interval(1)
            .event_interval(u32::MAX)
            .on_thread_park(move || {
                if !matches!(parked_line.state().loan, Loan::Out { .. }) {
                    parked.notify_waiters();
                }
            })
            .build()
            .unwrap();
        let (plug, _) = plug(&runtime);
        let (waiting, running, heard, library) = Default::default();
        Self { line, waiting, running, heard, role, settings, library, idle, plug, runtime }
    }

    pub fn begin(&mut self, operation: Operation, expectation: Expectation) {
        let (settings, library) = (self.settings.clone(), self.library.clone());
        let (work, progress) = (operation.clone(), expectation.progress.clone());
        let task = self.runtime.spawn(async move {
            let blobtend = library.get_or_try_init(|| Blobtend::open_existing(settings.clone())).await?;
            work.perform(blobtend, settings, &progress).await
        });
        self.heard = Heard::default();
        self.running.push(Running { operation, expectation, task });
    }

    pub fn advance_timers(&self, by: Duration) {
        self.runtime.block_on(tokio::time::advance(by));
    }

    pub fn run_tasks(&self) {
        self.runtime.block_on(self.idle.notified());
    }

    /// Runs until every task waits for a call or a timer.
    pub fn settle(&mut self) {
        self.run_tasks();
        while !self.role.only_cleans() && self.let_blocking_work_through() {
            self.run_tasks();
        }
        let mut calls = std::mem::take(&mut self.line.state().calls);
        // `select!` polls its branches in a random order.
        calls.sort_by(|a, b| a.name().cmp(&b.name()));
        self.waiting.extend(calls.into_iter().map(|call| Waiting { call, not_before: 0 }));
        self.waiting.retain(|waiting| !waiting.call.is_abandoned());
    }

    /// Whether that woke a task.
    fn let_blocking_work_through(&mut self) -> bool {
        let (next, is_in_place) = plug(&self.runtime);
        self.plug = next;
        is_in_place.recv().unwrap();
        self.runtime.metrics().global_queue_depth() > 0
    }
}

/// Occupies the one blocking thread until the sender is dropped, so that work on that thread never
/// races with a task. It also keeps a paused clock from moving by itself.
fn plug(runtime: &Runtime) -> (mpsc::Sender<()>, mpsc::Receiver<()>) {
    let ((plug, pulled), (announce, is_in_place)) = (mpsc::channel(), mpsc::channel());
    runtime.spawn_blocking(move || {
        let _ = announce.send(());
        let _ = pulled.recv();
    });
    (plug, is_in_place)
}
