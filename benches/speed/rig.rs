//! A database, a store, and the binary that runs on them.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use blobtend::{Blobtend, Settings};
use blobtend_testkit::{Postgres, tool};
use clap::Args;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Bucket, Figure, Store, Table, Target};

#[derive(Clone, Args)]
pub struct Setup {
    /// A size that checks the answers in a debug build, and judges no timing
    #[arg(long)]
    pub quick: bool,
    /// The delay of each LIST; a bulk delete takes three times as long
    #[arg(long, default_value_t = 100, default_value_if("quick", "true", "1"))]
    pub latency_ms: u64,
    /// For `commands` and `http`: how many issue them at once [default: 1 64]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub clients: Vec<u32>,
    /// Leave out the baselines
    #[arg(long)]
    pub no_baseline: bool,
    /// Before measuring, print the environment and wait for Enter, to run other tools by hand
    #[arg(long)]
    pub pause: bool,
}

impl Setup {
    pub fn sized<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    pub fn clients(&self) -> &[u32] {
        if self.clients.is_empty() { self.sized(&[1, 64][..], &[4]) } else { &self.clients }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Postgres,
    Sqlite,
}

/// What every job is given.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub setup: &'a Setup,
    pub table: &'a Table,
    pub engine: Engine,
}

impl Bench<'_> {
    pub fn is_postgres(&self) -> bool {
        self.engine == Engine::Postgres
    }

    pub fn has_baselines(&self) -> bool {
        !self.setup.no_baseline
    }

    pub fn has_postgres_baselines(&self) -> bool {
        self.is_postgres() && self.has_baselines()
    }

    pub fn record(&self, ours: &Figure, theirs: Option<&Figure>, targets: &[Target]) {
        self.table.add(if self.is_postgres() { "PostgreSQL" } else { "SQLite" }, ours, theirs, targets);
    }
}

/// A new, empty database.
pub struct Scratch {
    postgres: Option<Postgres>,
    folder: TempDir,
}

impl Scratch {
    pub fn new(bench: Bench) -> Self {
        Self { postgres: bench.is_postgres().then(Postgres::create), folder: tempfile::tempdir().unwrap() }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self) -> String {
        self.postgres.as_ref().map_or_else(|| self.file("events.db").display().to_string(), Postgres::url)
    }

    /// Through the database's own client. Gives the rows, one a line.
    pub fn sql(&self, statements: &str) -> String {
        Figure::of_success(&self.client(statements), None).1
    }

    fn client(&self, statements: &str) -> Command {
        let (program, flags) = if self.postgres.is_some() {
            ("psql", "--no-psqlrc --quiet --tuples-only --no-align --command")
        } else {
            ("sqlite3", "-batch -init /dev/null")
        };
        let mut client = Command::new(tool(program));
        client.env("PGOPTIONS", "-c search_path=blobtend");
        client.arg(self.url()).args(flags.split(' ')).arg(statements);
        client
    }
}

pub struct Rig<'a> {
    bench: Bench<'a>,
    pub bucket: Bucket,
    pub store: Store,
    pub scratch: Scratch,
    /// How many of the bucket's keys a pointer leads to.
    pub live: u64,
}

impl<'a> Deref for Rig<'a> {
    type Target = Bench<'a>;

    fn deref(&self) -> &Bench<'a> {
        &self.bench
    }
}

impl<'a> Rig<'a> {
    pub fn empty(bench: Bench<'a>, bucket: Bucket, store: Store) -> Self {
        Self { bench, bucket, store, scratch: Scratch::new(bench), live: 0 }
    }

    pub async fn filled(bench: Bench<'a>, bucket: Bucket, store: Store) -> Self {
        eprintln!("Filling: {bucket}");
        let mut rig = Self::empty(bench, bucket, store);
        let blobtend = rig.open().await;
        rig.live = bucket.fill(&rig.store, &blobtend).await;
        blobtend.close().await;
        rig.settle();
        rig
    }

    pub fn orphans(&self) -> u64 {
        self.bucket.keys - self.live
    }

    pub async fn open(&self) -> Blobtend {
        let settings = Settings {
            database: self.scratch.url().parse().unwrap(),
            store: Some(self.store.url().parse().unwrap()),
            store_options: Some(self.store.env().into_iter().collect()),
            ..Settings::default()
        };
        Blobtend::open(settings).await.unwrap()
    }

    fn env(&self) -> impl Iterator<Item = (String, String)> {
        let own =
            [("BLOBTEND_DATABASE".into(), self.scratch.url()), ("BLOBTEND_STORE".into(), self.store.url())];
        self.store.env().into_iter().chain(own)
    }

    /// Ends the set-up: from here on the store is slow.
    pub fn start(&self) {
        self.store.set_latency(self.setup.latency_ms);
        if self.setup.pause {
            self.env().for_each(|(name, value)| eprintln!("export {name}={value}"));
            std::io::stdin().lines().next();
        }
    }

    pub fn binary(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_blobtend"));
        command.arg("--json").args(args.split(' ')).current_dir(self.scratch.folder.path());
        command.env_clear().envs(self.env());
        command
    }

    /// Times the binary, and checks its answer. Each name in `expected` is a path into the answer.
    pub fn run(&self, args: &str, expected: Value) -> Figure {
        let (figure, output) = Figure::of(&self.binary(args), self.store.s3());
        let [said, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // 3 leaves something for a person, as unknown keys do.
        assert!(matches!(output.status.code(), Some(0 | 3)), "{args}: {said}{complaint}");
        let answer: Value = serde_json::from_str(&said).unwrap();
        for (path, value) in expected.as_object().unwrap() {
            assert_eq!(answer.pointer(&format!("/{path}")), Some(value), "{args}: {path} in {answer}");
        }
        figure
    }

    /// Does now what autovacuum would do in the middle of a measurement.
    pub fn settle(&self) {
        if self.is_postgres() {
            self.scratch.sql("VACUUM ANALYZE");
        }
    }

    /// The keys that pointers lead to, in byte order.
    pub fn live_keys(&self) -> Vec<String> {
        let rows = self.scratch.sql("SELECT key FROM pointers WHERE key IS NOT NULL");
        let mut keys: Vec<_> = rows.lines().map(str::to_owned).collect();
        keys.sort();
        assert_eq!(keys.len() as u64, self.live);
        keys
    }

    /// The baseline for work that reads the whole log. Counting the lines costs it next to nothing.
    pub fn read_events_out(&self, events: u64) -> Option<Figure> {
        self.has_baselines().then(|| {
            let sql = if self.is_postgres() { "COPY events TO STDOUT" } else { "SELECT * FROM events" };
            let (client, mut counted) = (self.scratch.client(sql), Command::new("/bin/sh"));
            counted.args(["-c", r#""$0" "$@" | wc -l"#]).arg(client.get_program()).args(client.get_args());
            counted.envs(client.get_envs().map(|(name, value)| (name, value.unwrap())));
            let (figure, lines) = Figure::of_success(&counted, None);
            assert_eq!(lines.trim().parse(), Ok(events));
            figure.named(format!("`{sql}`"))
        })
    }
}
