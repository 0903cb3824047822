//! `serve` runs the jobs: on several replicas, through deaths and outages.

use blobtend_testkit::Action;
use serde_json::json;

use crate::world::{Backend, Engine, NO_WINDOW, Server, World, eventually, is_image, lists_images};

everywhere!(a_server_cleans_up_and_logs_each_run);
on_s3!(
    one_replica_does_each_job,
    a_long_reconcile_keeps_its_lease_and_holds_up_no_sweep,
    a_killed_replicas_run_is_taken_over,
    a_replica_that_lost_its_lease_gives_way,
    missed_runs_are_made_up_once,
    sigterm_records_the_run_and_hands_it_on,
    a_server_rides_out_a_store_outage,
    a_server_puts_its_mark_back,
    a_refused_server_that_never_wrote_leaves_no_mark,
);

fn a_server_cleans_up_and_logs_each_run(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    world.run("status").with(json!({ "last_good_sweep": null }));

    let server = world.serve("");
    server.comes_to_log("run ended");

    let log = server.log();
    let run = log.iter().find(|line| line["message"] == "run ended").unwrap();
    assert_eq!(
        [&run["kind"], &run["outcome"], &run["removed"]],
        [&json!("sweep"), &json!("done"), &json!(1)]
    );
    world.store.holds_only([current]);
    server.stop();
}

fn one_replica_does_each_job(world: &World) {
    world.upload("42");

    let replicas = [(); 3].map(|()| world.start_replica("--sweep 1h --reconcile 1h"));
    eventually("both jobs are done", || {
        ["sweep", "reconcile"].map(|kind| world.outcomes(kind)) == [["done"]; 2]
    });
    replicas.iter().for_each(|replica| replica.comes_to_report("database_up", 1));
    replicas.into_iter().for_each(|replica| replica.stop());

    assert_eq!(["sweep", "reconcile"].map(|kind| world.outcomes(kind)), [["done"]; 2]);
}

fn a_long_reconcile_keeps_its_lease_and_holds_up_no_sweep(world: &World) {
    world.upload("42");
    let gate = world.store.hold(lists_images);

    let _replicas = [(); 2].map(|()| world.serve("--sweep 1s --reconcile 1h --lease 6s"));
    eventually("the reconcile is held", || gate.arrivals() > 0);
    world.after_more_sweeps(9);
    assert_eq!(world.outcomes("reconcile"), ["unfinished"]);

    gate.open();
    eventually("it ends", || world.outcomes("reconcile") == ["done"]);
}

fn a_killed_replicas_run_is_taken_over(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let gate = world.store.hold(lists_images);
    let first = world.serve("--sweep off --reconcile 1h --lease 3s");
    eventually("the reconcile is held", || gate.arrivals() > 0);

    assert_eq!(first.signal("KILL").finish().code, None);
    let second = world.start_replica("--sweep off --reconcile 1h");

    eventually("it is taken over", || world.outcomes("reconcile") == ["unfinished", "done"]);
    world.store.holds_only([current]);
    second.comes_to_log("taking over from a process that fell silent");
}

fn a_replica_that_lost_its_lease_gives_way(world: &World) {
    world.upload("42");
    let gate = world.store.hold(lists_images);
    let server = world.start_replica("--sweep off --reconcile 1h");
    eventually("the reconcile is held", || gate.arrivals() > 0);

    // What a stalled replica finds once another has taken over and finished.
    world.database.sql("UPDATE jobs SET holder = NULL, attempts = 0");

    server.comes_to_log("the lease is lost, so the work stops");
    eventually("the run is recorded", || world.outcomes("reconcile") == ["interrupted"]);
}

fn missed_runs_are_made_up_once(world: &World) {
    // Once a year, and three years pass while no server runs.
    let flags = "--sweep 1s --reconcile '0 3 1 1 *'";
    world.days_ago(3 * 366, || {
        world.upload("42");
        let server = world.start_replica(flags);
        world.after_more_sweeps(2);
        server.stop();
    });
    assert_eq!(world.outcomes("reconcile"), [""; 0]);

    let _replicas = [(); 2].map(|()| world.start_replica(flags));
    eventually("one is made up", || world.outcomes("reconcile") == ["done"]);
    world.after_more_sweeps(3);
    assert_eq!(world.outcomes("reconcile"), ["done"]);
}

fn sigterm_records_the_run_and_hands_it_on(world: &World) {
    world.upload("42");
    let gate = world.store.hold(lists_images);
    let flags = "--sweep off --reconcile 1h --lease 1h";
    let server = world.serve(flags);
    eventually("the reconcile is held", || gate.arrivals() > 0);

    server.stop();
    assert_eq!(world.outcomes("reconcile"), ["interrupted"]);

    let _next = world.serve(flags);
    eventually("the next does not wait for the lease", || {
        world.outcomes("reconcile") == ["interrupted", "done"]
    });
}

fn a_server_rides_out_a_store_outage(world: &World) {
    world.store.always(|_| true, Action::fail(400, "ExpiredToken"));
    let server = world.serve("--sweep 1s --reconcile off");
    assert_eq!([server.get("/healthz").0, server.get("/readyz").0], [200, 503]);
    assert!(!world.database.exists());

    world.store.s3().stop_intercepting();
    server.comes_to_report(r#"last_run_outcome{kind="sweep",outcome="done"}"#, 1);

    world.store.always(|_| true, Action::fail(400, "ExpiredToken"));
    server.comes_to_report(r#"last_run_outcome{kind="sweep",outcome="failed"}"#, 1);
    server.comes_to_report("ownership_proved", 0);
    assert_eq!(server.get("/readyz").0, 200);

    world.store.s3().stop_intercepting();
    server.comes_to_report(r#"last_run_outcome{kind="sweep",outcome="done"}"#, 1);
    server.stop();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_rides_out_a_database_outage() {
    let world = World::new(Engine::Postgres, Backend::S3);
    world.upload("42");
    let is_down = |server: &Server| {
        eventually("it is not ready", || server.get("/readyz").0 == 503);
        server.comes_to_report("database_up", 0);
        assert_eq!((server.get("/healthz").0, server.metric("removals_parked")), (200, None));
    };

    let server = world.database.failing(|| {
        let server = world.serve("--sweep 1s --lease 3s");
        is_down(&server);
        server
    });
    world.after_more_sweeps(1);

    world.database.failing(|| is_down(&server));
    world.after_more_sweeps(2);
    assert_eq!(server.get("/readyz").0, 200);
    world.database.failing(|| server.stop());
}

fn a_server_puts_its_mark_back(world: &World) {
    let key = world.upload("42");
    let stranger = world.stranger();
    stranger.run("claim --yes --exclusive").exits(0);

    let server = world.serve("--reconcile off");
    eventually("it has swept", || world.outcomes("sweep") == ["refused"]);

    stranger.run(format!("reconcile {NO_WINDOW}")).fails(5, "another database");
    world.serves("42", &key);
    server.stop();
}

fn a_refused_server_that_never_wrote_leaves_no_mark(world: &World) {
    world.upload("42");
    let bookkeeping = || Vec::from_iter(world.store.keys().into_iter().filter(|key| !is_image(key)));
    let before = bookkeeping();

    for other in [world.stranger(), world.with_database(world.database.copy())] {
        let server = other.serve("--reconcile off");
        eventually("it has swept", || other.outcomes("sweep") == ["refused"]);
        server.stop();
    }

    assert_eq!(bookkeeping(), before);
    world.run("sweep").exits(0);
}

#[test]
fn bad_settings_stop_a_server_before_it_creates_anything() {
    let world = World::local();
    for (flags, words) in [
        ("--sweep 5m", "minutes or months"),
        ("--reconcile '0 0 30 2 *'", "no time in the future"),
        ("--lease 0s", "from 1s to 1h"),
        ("--listen 8080", "IP address and a port"),
        ("--listen 127.0.0.1:0 --retention 1s", "--allow-short-retention"),
    ] {
        world.run(format!("serve {flags}")).fails(2, words);
    }
    world.shell(r#"BLOBTEND_SWEEP=5m "$0" serve --listen 127.0.0.1:0"#).fails(2, "minutes or months");
    world.shell(r#"BLOBTEND_SWEP=off "$0" serve --listen 127.0.0.1:0"#).fails(2, "BLOBTEND_SWEEP?");
    world.shell(r#"unset BLOBTEND_STORE; "$0" serve --listen 127.0.0.1:0"#).fails(2, "no blobtend database");

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.run(format!("serve --listen {}", taken.local_addr().unwrap())).fails(1, "cannot listen");
    assert!(!world.database.exists());
}

impl World {
    /// A server that looks at its jobs every two seconds.
    fn start_replica(&self, flags: &str) -> Server {
        self.serve(format!("--lease 12s {flags}"))
    }
}
