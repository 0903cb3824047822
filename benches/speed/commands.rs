//! Commands from concurrent clients. Each owner gets two uploads, of three and of four events.

use std::sync::Arc;
use std::time::Instant;

use blobtend::object_store::memory::InMemory;
use blobtend::{Blobtend, Content, OwnerId, Prefix, Revision, Settings, Slot};
use blobtend_domain::{Check, Command, Digest, Expected, Verification};
use blobtend_projections::{Metadata, Pointer, Request};
use blobtend_testkit::png;
use sqlx::Executor;

use crate::rig::Scratch;
use crate::stock::Stock;
use crate::{Bench, Figure, Target};

const EVENTS_OF_TWO_UPLOADS: u64 = 7;

#[derive(Clone)]
enum Way {
    /// `Database::execute_one`, which is the work that the baseline does.
    Command(Blobtend),
    /// The library's whole upload of a tiny image, to a store in memory.
    Upload(Blobtend),
    Stock(Arc<Stock>),
}

pub async fn measure(bench: Bench<'_>) {
    for &clients in bench.setup.clients() {
        let owners = bench.setup.sized(if clients == 1 { 1_000 } else { 6_400 }, 20);
        let (mut theirs, mut commands, mut uploads) = (Vec::new(), Vec::new(), Vec::new());
        // In turn, so that a slow minute of the machine falls on all.
        for _ in 0..bench.setup.sized(3, 1) {
            if bench.has_postgres_baselines() {
                theirs.push(stock(clients, owners).await);
            }
            commands.push(ours(bench, Way::Command, clients, owners).await);
            uploads.push(ours(bench, Way::Upload, clients, owners).await);
        }
        let theirs = if theirs.is_empty() { Vec::new() } else { Figure::of_rounds(theirs) };
        let targets: &[_] = match clients {
            1 => &[Target::Faster(1.0)],
            64 => &[Target::Faster(5.0)],
            _ => &[],
        };
        for (name, rounds, targets) in [("Commands", commands, targets), ("Whole uploads", uploads, &[])] {
            for (n, (ours, state)) in
                Figure::of_rounds(rounds).into_iter().zip(["new", "analysed"]).enumerate()
            {
                let ours = ours.named(format!("{name}, {clients} at once, {state} database"));
                bench.record(&ours, theirs.get(n), targets);
            }
        }
    }
    long_history(bench).await;
}

async fn ours(bench: Bench<'_>, way: fn(Blobtend) -> Way, clients: u32, owners: u64) -> Vec<Figure> {
    let Site { blobtend, scratch } = Site::new(bench).await;
    let rates = rates(way(blobtend.clone()), clients, owners, async { _ = scratch.sql("ANALYZE") }).await;
    assert_eq!(blobtend.raw_database().head().await.unwrap().position, 2 * owners * EVENTS_OF_TWO_UPLOADS);
    assert_eq!(blobtend.raw_database().totals().await.unwrap().live, 2 * owners);
    blobtend.close().await;
    rates.into()
}

async fn stock(clients: u32, owners: u64) -> Vec<Figure> {
    let stock = Arc::new(Stock::new(clients).await);
    let analyse = async { _ = stock.pool.execute("ANALYZE").await.unwrap() };
    let rates = rates(Way::Stock(stock.clone()), clients, owners, analyse).await;
    assert_eq!(stock.count("events").await, 2 * owners * EVENTS_OF_TWO_UPLOADS);
    assert_eq!(stock.count("pointers").await, 2 * owners);
    stock.pool.close().await;
    rates.map(|rate| rate.named("Stock postgres-es")).into()
}

/// On a new database, and again once it is analysed.
async fn rates(way: Way, clients: u32, owners: u64, analyse: impl Future<Output = ()>) -> [Figure; 2] {
    let new = rate(&way, clients, 0..owners).await;
    analyse.await;
    [new, rate(&way, clients, owners..2 * owners).await]
}

async fn rate(way: &Way, clients: u32, owners: std::ops::Range<u64>) -> Figure {
    let (started, mut tasks) = (Instant::now(), tokio::task::JoinSet::new());
    for client in 0..clients as usize {
        let (way, own) = (way.clone(), owners.clone().skip(client).step_by(clients as usize));
        tasks.spawn(async move {
            for revision in 0..2 {
                for owner in own.clone() {
                    way.upload(&owner.to_string().parse().unwrap(), Revision(revision)).await;
                }
            }
        });
    }
    tasks.join_all().await;
    Figure::since(started).per(2 * owners.count() as u64)
}

/// The two owners' uploads alternate, so that both meet the same conditions.
async fn long_history(bench: Bench<'_>) {
    let (site, (past_uploads, rounds)) = (Site::new(bench).await, bench.setup.sized((10_000, 500), (20, 5)));
    let (old, way) = ("old".parse().unwrap(), Way::Command(site.blobtend.clone()));
    for revision in 0..past_uploads {
        way.upload(&old, Revision(revision)).await;
    }
    // The worst statistics: they know of one owner only.
    site.scratch.sql("ANALYZE");
    let (way, mut times) = (Way::Upload(site.blobtend.clone()), [Vec::new(), Vec::new()]);
    for round in 0..rounds {
        let owners = [(round.to_string().parse().unwrap(), 0), (old.clone(), past_uploads + round)];
        for ((owner, revision), times) in owners.into_iter().zip(&mut times) {
            let started = Instant::now();
            way.upload(&owner, Revision(revision)).await;
            times.push(Figure::since(started));
        }
    }
    let [new, old] = times.map(Figure::from_iter);
    let old = old.named(format!("A whole upload, after {past_uploads} by its owner"));
    bench.record(&old, Some(&new.named("A new owner's")), &[Target::Within(2.0)]);
    site.blobtend.close().await;
}

impl Way {
    async fn upload(&self, owner: &OwnerId, revision: Revision) {
        let pointer = match self {
            Self::Command(blobtend) => {
                let (command, metadata) = (command(owner, revision), Metadata::new(Default::default()));
                let request = Request { owner: owner.clone(), command, metadata, once: None };
                let outcome = blobtend.raw_database().execute_one(request).await.unwrap();
                Pointer::of(owner, &Slot::default(), &outcome.avatar)
            }
            Self::Upload(blobtend) => blobtend.avatar(owner).upload(png(revision.0 as u32)).await.unwrap(),
            Self::Stock(stock) => {
                return stock.framework.execute(owner.as_str(), command(owner, revision)).await.unwrap();
            }
        };
        assert_eq!(pointer.revision, revision.next());
    }
}

fn command(owner: &OwnerId, revision: Revision) -> Command {
    let (random, content_type) = (rand::random::<u128>(), "image/jpeg".to_owned());
    let object = Verification {
        key: Prefix::default().new_key(owner, random, "jpg").unwrap(),
        size: 40_000,
        etag: Some(format!("{random:032x}")),
        check: Check::Head,
        content: Some(Content { content_type, width: 512, height: 512, sha256: Digest::of(owner.as_str()) }),
    };
    Command::Upload { object, slot: Slot::default(), expected: Expected::Revision(revision), erasures: 0 }
}

/// blobtend on a new database.
struct Site {
    blobtend: Blobtend,
    scratch: Scratch,
}

impl Site {
    async fn new(bench: Bench<'_>) -> Self {
        let scratch = Scratch::new(bench);
        let settings = Settings { database: scratch.url().parse().unwrap(), ..Settings::default() };
        let settings = settings.with_object_store("memory", Arc::new(InMemory::new())).unwrap();
        Self { blobtend: Blobtend::open(settings).await.unwrap(), scratch }
    }
}
