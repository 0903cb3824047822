//! One seed drives the real library, reconciler and SQLite log over a faulty store.
//!
//! Each simulated process has a runtime of its own, in which every call to the store or the database
//! waits on a [`line`]. A step serves one such call, and lets that process run until it waits again.
//! So nothing happens at once, and the seed alone decides the order.
//!
//! `SEEDS=17` replays one seed and prints its steps. `SEEDS=0..100000` runs a range.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a seed fails")]

mod answers;
mod bucket;
mod copies;
mod ending;
mod exports;
mod faults;
mod ledger;
mod line;
mod losses;
mod manual;
mod old_application;
mod operation;
mod oracle;
mod process;
mod schedule;
mod scripted;
mod serve;
mod site;
mod store;
mod tally;
mod trash;
mod undo;
mod workload;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use site::Sites;
use tally::Tally;
use world::{Trace, World};

/// The quick set goes on past its least size until every fault and outcome has occurred.
const QUICK_SET: Range<u64> = 0..400;
const QUICK_SET_AT_LEAST: u64 = 80;
const MOST_FAILURES: usize = 10;

#[test]
fn the_promises_hold() {
    let asked =
        std::env::var("SEEDS").ok().map(|text| parse_seeds(&text).expect("SEEDS=N or SEEDS=FROM..TO"));
    let seeds = asked.clone().unwrap_or(QUICK_SET);
    let (mut sites, mut tally, mut failed, began) =
        (Sites::new(), Tally::default(), Vec::new(), Instant::now());
    for seed in seeds.clone() {
        let mut trace = if seeds.end - seeds.start == 1 { Trace::Printed } else { Trace::Off };
        if catch_unwind(AssertUnwindSafe(|| simulate(seed, &mut sites, &mut tally, &mut trace))).is_err() {
            println!(
                "seed {seed} failed; replay it with: SEEDS={seed} cargo test --test simulation promises"
            );
            failed.push(seed);
            sites = Sites::new();
        }
        let is_enough = asked.is_none() && tally.seeds >= QUICK_SET_AT_LEAST && tally.never_seen().is_empty();
        if is_enough || failed.len() == MOST_FAILURES {
            break;
        }
    }
    println!("{tally}in {:.1?}", began.elapsed());
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    if asked.is_none() {
        assert_eq!(tally.never_seen(), [""; 0], "the quick set must meet everything that it is there to try");
    }
}

#[test]
fn a_seed_takes_the_same_steps_wherever_it_comes_in_a_run() {
    let traces = |seeds: &mut dyn Iterator<Item = u64>| {
        let mut sites = Sites::new();
        let trace_of = |seed| {
            let mut trace = Trace::Kept(Vec::new());
            simulate(seed, &mut sites, &mut Tally::default(), &mut trace);
            trace
        };
        seeds.map(trace_of).collect::<Vec<_>>()
    };
    let (forwards, mut backwards) = (traces(&mut (0..8)), traces(&mut (0..8).rev()));
    backwards.reverse();

    assert!(forwards[0] != forwards[1]);
    for (seed, (first, second)) in forwards.iter().zip(&backwards).enumerate() {
        assert!(first == second, "seed {seed} took other steps the second time");
    }
}

fn simulate(seed: u64, sites: &mut Sites, tally: &mut Tally, trace: &mut Trace) {
    tally.seeds += 1;
    let mut world = World::new(seed, sites, tally, trace);
    world.set_the_scene();
    world.run_with_faults();
    world.converge();
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((from, to)) => from.parse().ok()?..to.parse().ok()?,
        None => text.parse().ok().map(|seed| seed..seed + 1)?,
    };
    (!seeds.is_empty()).then_some(seeds)
}
