//! The harness. A [`World`] is a folder to work in, a database and a store.
//!
//! Nothing here leaves loopback: the binary runs with a cleared environment, and the library is
//! always given its store's options.

mod browser;
mod client;
mod database;
mod process;
mod server;
mod store;
mod story;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::LazyLock;

use blobtend::{Blobtend, Settings};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use browser::{fetch, send};
pub use client::{Answer, Call, Client};
pub use database::{Database, Engine};
pub use process::{Process, Reply};
pub use server::{Server, eventually, get};
pub use store::{Backend, Store, is_image, lists_images, removes_images, unknown_key};

pub const BINARY: &str = env!("CARGO_BIN_EXE_blobtend");

/// Flags under which every window has already passed.
pub const NO_WINDOW: &str = "--retention 0s --allow-short-retention";

/// Makes tests of scenarios that take a `&World` and suit any database and store.
macro_rules! everywhere {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            scenario!($scenario, sqlite_directory, Sqlite, Directory);
            scenario!($scenario, sqlite_s3, Sqlite, S3);
            scenario!($scenario, sqlite_plain, Sqlite, Plain);
            scenario!($scenario, sqlite_gcs, Sqlite, Gcs);
            scenario!($scenario, sqlite_azurite, Sqlite, Azurite, "needs Azurite");
            scenario!($scenario, postgres_minio, Postgres, Minio, "needs PostgreSQL and MinIO");
        }
    )+};
}

/// The same for scenarios that stall or break the in-memory S3 server.
macro_rules! on_s3 {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            scenario!($scenario, sqlite, Sqlite, S3);
            scenario!($scenario, postgres, Postgres, S3, "needs PostgreSQL");
        }
    )+};
}

macro_rules! scenario {
    ($scenario:ident, $name:ident, $engine:ident, $backend:ident $(, $reason:literal)?) => {
        #[test]
        $(#[ignore = $reason])?
        fn $name() {
            use crate::world::{Backend, Engine, World};
            super::$scenario(&World::new(Engine::$engine, Backend::$backend));
        }
    };
}

pub struct World {
    pub database: Database,
    pub store: Rc<Store>,
    folder: Rc<TempDir>,
    binary: PathBuf,
}

/// Setting the scene.
impl World {
    /// blobtend has not been used in it yet.
    pub fn new(engine: Engine, backend: Backend) -> Self {
        let folder = Rc::new(tempfile::tempdir().unwrap());
        let (database, store) = (Database::new(engine, folder.path()), Store::new(backend, folder.path()));
        Self { database, store: Rc::new(store), folder, binary: BINARY.into() }
    }

    /// SQLite and a directory.
    pub fn local() -> Self {
        Self::new(Engine::Sqlite, Backend::Directory)
    }

    /// The same store, seen from an empty database.
    pub fn stranger(&self) -> Self {
        self.with_database(Database::new(self.database.engine(), self.folder.path()))
    }

    /// The same store, seen from another database.
    pub fn with_database(&self, database: Database) -> Self {
        Self { database, store: self.store.clone(), folder: self.folder.clone(), binary: self.binary.clone() }
    }

    /// The same database and store, seen from another build.
    pub fn with_binary(&self, binary: PathBuf) -> Self {
        Self { binary, ..self.with_database(self.database.clone()) }
    }

    /// A path in the folder that commands run in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }
}

/// Using blobtend. A `line` is split into words as a shell would.
impl World {
    /// Runs the binary with `--json`.
    pub fn run(&self, line: impl AsRef<str>) -> Reply {
        self.start(line).finish()
    }

    /// Runs it as a person would.
    pub fn run_as_text(&self, line: &str) -> Reply {
        Process::start(&mut self.command(line)).finish()
    }

    /// Like [`run`](Self::run), without waiting for the end.
    pub fn start(&self, line: impl AsRef<str>) -> Process {
        Process::start(&mut self.command(&format!("--json {}", line.as_ref())))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(&self.binary);
        command.args(shlex::split(line).unwrap());
        command
    }

    /// Runs a script, in which `"$0"` is the binary.
    pub fn shell(&self, script: &str) -> Reply {
        Process::start(self.program("/bin/sh").args(["-c", script, BINARY])).finish()
    }

    /// Opens the library. Drive it with [`block_on`].
    pub fn library(&self) -> Blobtend {
        block_on(Blobtend::open(self.settings())).unwrap()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            database: self.database.url().parse().unwrap(),
            store: Some(self.store.url().parse().unwrap()),
            store_options: Some(self.store.env().into_iter().collect()),
            ..Settings::default()
        }
    }

    fn program(&self, path: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(path);
        command.current_dir(self.folder.path()).env_clear().envs(self.store.env());
        command.env("BLOBTEND_DATABASE", self.database.url()).env("BLOBTEND_STORE", self.store.url());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(work)
}
