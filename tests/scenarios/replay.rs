//! A property: after any commands, the events alone give the projections, and every past pointer.

use std::io::Cursor;

use blobtend::{
    Blobtend, Control, Error, ImportOptions, Moment, ObjectKey, OwnerId, Pointer, Settings, SlotHandle, Time,
};
use blobtend_testkit::png;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::world::{Backend, Engine, World, block_on, unknown_key};

/// The first two have a legacy image.
const OWNERS: [&str; 3] = ["1", "2", "ada"];
const SLOTS: [&str; 2] = ["default", "banner"];

const DAMAGE: [&str; 9] = [
    "DELETE FROM pointers; DELETE FROM objects; DELETE FROM totals",
    "DELETE FROM objects WHERE owner <> '2'",
    "DELETE FROM pointers WHERE slot = 'default'",
    "UPDATE objects SET selected = NOT selected, since = since + 1",
    "UPDATE objects SET owner = '1', size = 0, etag = NULL, content = NULL",
    "UPDATE objects SET key = key || 'x'",
    "UPDATE pointers SET key = (SELECT min(key) FROM objects), revision = revision + 1",
    "UPDATE pointers SET owner = owner || 'x'",
    "UPDATE totals SET bytes = bytes + 1",
];

#[derive(Debug, Clone)]
enum Action {
    Upload,
    /// Two uploads begin together, so that the second loses.
    Race,
    /// An upload begins, and commits after an erase.
    UploadAcrossErase,
    Select(Index),
    Clear,
    Record,
    Verify(Index),
    Delete(Index),
    Erase,
    Import {
        has_image: bool,
    },
    Sweep {
        has_window: bool,
    },
    /// With an object that the log does not know.
    Reconcile,
}

type Step = (&'static str, &'static str, Action);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let action = prop_oneof![
        4 => Just(Action::Upload),
        1 => Just(Action::Race),
        1 => Just(Action::UploadAcrossErase),
        4 => any::<Index>().prop_map(Action::Select),
        3 => Just(Action::Clear),
        2 => Just(Action::Record),
        2 => any::<Index>().prop_map(Action::Verify),
        2 => any::<Index>().prop_map(Action::Delete),
        1 => Just(Action::Erase),
        3 => prop::bool::weighted(0.7).prop_map(|has_image| Action::Import { has_image }),
        2 => any::<bool>().prop_map(|has_window| Action::Sweep { has_window }),
        1 => Just(Action::Reconcile),
    ];
    prop::collection::vec((select(&OWNERS[..]), select(&SLOTS[..]), action), 0..30)
}

#[test]
fn the_events_give_the_projections_and_every_past_pointer_on_sqlite() {
    check(Engine::Sqlite, 24);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_events_give_the_projections_and_every_past_pointer_on_postgres() {
    check(Engine::Postgres, 8);
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` take the place of the fixed set.
fn check(engine: Engine, cases: u32) {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(5);
    }
    let damage = prop::sample::subsequence(&DAMAGE[..], 1..4);
    let outcome = TestRunner::new(config).run(&(steps(), damage), |(steps, damage)| {
        holds(&World::new(engine, Backend::Directory), &steps, &damage);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn holds(world: &World, steps: &[Step], damage: &[&str]) {
    let (site, control) = (Site::new(world), Control::default());
    let mut past = vec![site.present()];
    for step in steps {
        match block_on(site.take(step)) {
            Ok(()) | Err(Error::Refused(_) | Error::Invalid(_) | Error::Missing(_)) => {}
            Err(other) => panic!("{step:?}: {other}"),
        }
        past.push(site.present());
    }
    let live = world.database.projections();
    assert_eq!(block_on(site.blobtend.rebuild(&control)).unwrap().corrected, 0);

    world.database.sql(damage.join(";"));
    let is_damaged = world.database.projections() != live;
    let rebuilt = block_on(site.blobtend.rebuild(&control)).unwrap();

    assert_eq!(world.database.projections(), live);
    assert_eq!((rebuilt.events, rebuilt.corrected > 0), (site.present().position, is_damaged));
    assert_eq!(block_on(site.blobtend.verify(Default::default())).unwrap().findings, []);
    past.iter().for_each(|seen| site.remembers(seen));
    block_on(site.blobtend.close());
    block_on(site.hasty.close());
}

struct Site<'a> {
    world: &'a World,
    blobtend: Blobtend,
    /// The same with no retention window.
    hasty: Blobtend,
}

/// What every slot showed at one point.
struct Seen {
    position: u64,
    time: Time,
    pointers: Vec<Pointer>,
}

impl<'a> Site<'a> {
    fn new(world: &'a World) -> Self {
        let blobtend = world.library();
        // Claims the prefix while it is empty.
        block_on(blobtend.sweep(&Control::default())).unwrap();
        OWNERS[..2].iter().for_each(|owner| world.store.put(&format!("users/{owner}.png"), png(0)));
        block_on(blobtend.set_legacy("users/{owner}.png".parse().unwrap(), &Control::default())).unwrap();
        let hasty =
            Settings { retention: "0s".parse().ok(), allow_short_retention: true, ..world.settings() };
        Self { world, blobtend, hasty: block_on(Blobtend::open(hasty)).unwrap() }
    }

    fn slots(&self) -> impl Iterator<Item = SlotHandle> {
        let avatars = OWNERS.map(|owner| self.blobtend.avatar(&owner.parse().unwrap()));
        avatars.into_iter().flat_map(|avatar| SLOTS.map(|slot| avatar.clone().slot(slot.parse().unwrap())))
    }

    fn present(&self) -> Seen {
        let database = self.blobtend.raw_database();
        let (position, time) =
            (block_on(database.head()).unwrap().position, block_on(database.now()).unwrap());
        // SQLite's clock ticks in milliseconds, and the next command must not share this one.
        while block_on(database.now()).unwrap() == time {}
        Seen {
            position,
            time,
            pointers: self.slots().map(|slot| block_on(slot.pointer()).unwrap()).collect(),
        }
    }

    fn remembers(&self, seen: &Seen) {
        for moment in [Moment::Position(seen.position), Moment::Time(seen.time)] {
            for (slot, shown) in self.slots().zip(&seen.pointers) {
                let past = block_on(slot.pointer_at(&moment)).unwrap();
                if shown.legacy {
                    // A fallback is no event, so the log can only name the key that it would have been.
                    assert_eq!(
                        (past.pointer.key, &past.possible_legacy_key),
                        (None, &shown.key),
                        "{moment:?}"
                    );
                } else {
                    assert_eq!(&past.pointer, shown, "{moment:?}");
                }
            }
        }
    }

    async fn take(&self, (name, slot, action): &Step) -> blobtend::Result<()> {
        let (owner, control) = (name.parse()?, Control::default());
        let handle = self.hasty.avatar(&owner).slot(slot.parse()?);
        match action {
            Action::Upload => _ = handle.upload(png(rand::random())).await?,
            Action::Race | Action::UploadAcrossErase => {
                let loser = handle.begin_upload().await?;
                match action {
                    Action::Race => _ = handle.upload(png(rand::random())).await?,
                    _ => _ = self.blobtend.erase(&owner, &control).await?,
                }
                assert!(matches!(
                    loser.store(png(rand::random())).await?.commit().await,
                    Err(Error::Refused(_))
                ));
            }
            Action::Select(which) => _ = handle.select(&self.key_of(&owner, which).await?).await?,
            Action::Clear => _ = handle.clear().await?,
            Action::Record => _ = handle.record(&self.put(unknown_key(name))).await?,
            Action::Verify(which) => _ = handle.verify(&self.key_of(&owner, which).await?).await?,
            Action::Delete(which) => _ = handle.delete(&self.key_of(&owner, which).await?).await?,
            Action::Erase => _ = self.blobtend.erase(&owner, &control).await?,
            Action::Import { has_image } => {
                let key = has_image.then(|| self.put(format!("avatars/{}.png", rand::random::<u64>())));
                let table = format!(
                    "owner,slot,key\n{owner},{slot},{}\n",
                    key.as_ref().map_or("", ObjectKey::as_str)
                );
                Blobtend::import(
                    self.world.settings(),
                    Cursor::new(table),
                    ImportOptions::default(),
                    &control,
                )
                .await?;
            }
            Action::Sweep { has_window: true } => _ = self.blobtend.sweep(&control).await?,
            Action::Sweep { has_window: false } => _ = self.hasty.sweep(&control).await?,
            Action::Reconcile => {
                self.world.plant_unknown(name);
                self.hasty.reconcile(Default::default(), &control).await?;
            }
        }
        Ok(())
    }

    fn put(&self, key: String) -> ObjectKey {
        self.world.store.put(&key, png(rand::random()));
        key.parse().unwrap()
    }

    /// One of the keys that were ever recorded for the owner, or else an unknown one.
    async fn key_of(&self, owner: &OwnerId, which: &Index) -> blobtend::Result<ObjectKey> {
        let mut history = self.blobtend.history(owner).await?;
        history.retain(|recorded| recorded.event.name() == "Uploaded");
        if history.is_empty() {
            return Ok(unknown_key(owner.as_str()).parse()?);
        }
        Ok(which.get(&history).event.key().clone())
    }
}
