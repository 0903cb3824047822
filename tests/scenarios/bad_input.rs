//! Bad input gets one clear message and its exit code, and changes nothing.

use std::net::{Ipv4Addr, SocketAddr};

use blobtend_testkit::Postgres;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::world::{Backend, Engine, Process, World};

on_s3!(
    a_wrong_argument_creates_nothing,
    a_wrong_variable_creates_nothing,
    an_unreachable_store_creates_nothing,
    an_unclear_or_short_retention_deletes_nothing,
    another_place_than_the_recorded_one_is_refused,
);

/// A loopback port that refuses connections, and that nothing else can take while the socket lives.
fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[track_caller]
fn assert_untouched(world: &World) {
    assert!(!world.database.exists());
    assert_eq!(world.store.keys(), [""; 0]);
}

fn a_wrong_argument_creates_nothing(world: &World) {
    let (image, password, (_socket, closed)) = (world.image(), Postgres::PASSWORD, closed_port());

    for (line, message) in [
        ("upload 42 absent.png".into(), "cannot read absent.png"),
        (format!("upload '' {image}"), "owner id"),
        (format!("upload 'a\tb' {image}"), "owner id"),
        (format!("upload {} {image}", "x".repeat(129)), "128"),
        (format!("upload {} {image}", "X".repeat(100)), "255"),
        (format!("upload 42 {image} --slot ''"), "slot name"),
        ("reconcile --prefix ''".into(), "is empty"),
        ("reconcile --prefix a/../b".into(), "prefix"),
        ("reconcile --retention soon".into(), "not a duration"),
        ("reconcile --store s3://bucket/avatars".into(), "only the bucket"),
        (format!("reconcile --store http://me:{password}@{closed}/bucket"), "AWS_ENDPOINT_URL"),
        (format!("reconcile --database mysql://me:{password}@{closed}/app"), "postgres://"),
        (format!("reconcile --database postgres://me:{password}@{closed}/app?sslmod=x"), "unknown parameter"),
    ] {
        world.run(&line).fails(2, message).with(json!({ "code": "bad_input" }));
    }

    assert_untouched(world);
}

fn a_wrong_variable_creates_nothing(world: &World) {
    let upload = format!("upload 42 {}", world.image());

    for (name, value, message) in [
        ("BLOBTEND_RETENSION", "30d", "did you mean BLOBTEND_RETENTION?"),
        ("BLOBTEND_RETENTION", "30", "has no unit"),
        ("BLOBTEND_PREFIX", "", "is empty"),
        ("AWS_SECRET_ACCESS_KEY", "", "there are no credentials"),
        ("AWS_ALLOW_HTTP", "false", "plain HTTP"),
    ] {
        Process::start(world.command(&upload).env(name, value)).finish().fails(2, message);
    }

    assert_untouched(world);
}

fn an_unreachable_store_creates_nothing(world: &World) {
    let (upload, (_socket, closed)) = (format!("upload 42 {}", world.image()), closed_port());

    let process = Process::start(world.command(&upload).env("AWS_ENDPOINT_URL", format!("http://{closed}")));
    process.finish().fails(1, "refused");
    world.run(format!("{upload} --store s3://misspelt")).fails(1, "NoSuchBucket");

    assert_untouched(world);
}

#[test]
fn an_unreachable_database_is_named_without_its_password() {
    let (world, (_socket, closed)) = (World::new(Engine::Sqlite, Backend::S3), closed_port());
    let database = format!("postgres://me:{}@{closed}/app", Postgres::PASSWORD);

    let reply = world.run(format!("upload 42 {} --database {database}", world.image()));

    reply.fails(1, &format!("postgres://me@{closed}/app")).says("refused");
    assert_untouched(&world);
}

/// Every reply is searched for that password.
#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let (world, secret, (_socket, closed)) = (World::local(), Postgres::PASSWORD, closed_port());
    let (image, database) = (world.image(), format!("postgres://me:{secret}@{closed}/app"));

    for (line, message) in [
        (format!("{database} status"), "unrecognized subcommand"),
        (format!("status {database}"), "unexpected argument"),
        (format!("status '--database {database}'"), "unexpected argument"),
        (format!("status --log-format={database}"), "invalid value"),
        (format!("status blobtend_{secret}{secret}"), "unexpected argument"),
        (format!("config unset cache-hook http://{closed}/hooks/{secret}"), "unexpected argument"),
        (format!("import {database}"), "cannot read"),
        (format!("upload 42 http://{closed}/a.png?X-Amz-Signature={secret}"), "cannot read"),
        (format!("upload 42 {image} --store 'AccountName=me;AccountKey={secret}'"), "holds a credential"),
        (format!("upload 42 {image} --store container?sig={secret}"), "holds a credential"),
        (format!("upload 42 {image} --database 'Server=db;Pwd={secret}'"), "postgres://"),
    ] {
        world.run(line).exits(2).says(message);
    }

    assert_untouched(&world);
}

#[test]
fn a_file_that_is_not_blobtends_database_is_left_as_it_is() {
    let world = World::local();
    let notes = "Not a database.\n".repeat(100);
    world.write("notes.txt", &notes);

    world.run("reconcile --database notes.txt").fails(2, "not a blobtend database");

    assert_eq!(world.read("notes.txt"), notes.as_bytes());
}

fn an_unclear_or_short_retention_deletes_nothing(world: &World) {
    let keys: [_; 2] = world.uploads_long_ago("42");

    for (retention, advice) in [("18m", "18months"), ("10", "7d"), ("5min", "--allow-short-retention")] {
        for command in ["reconcile --retention", "sweep --retention", "config set retention"] {
            world.run(format!("{command} {retention}")).fails(2, advice);
        }
    }

    world.run("config show").with(json!({ "retention": "7d" }));
    world.store.holds_only(keys);
}

fn another_place_than_the_recorded_one_is_refused(world: &World) {
    let keys: [_; 2] = world.uploads_long_ago("42");

    for place in ["--prefix avatar", "--prefix /", "--store elsewhere"] {
        world.run(format!("reconcile {place}")).fails(2, "keeps its images in s3://bucket/avatars");
        world.run(format!("upload 42 {} {place}", world.image())).fails(2, "blobtend claim");
    }

    assert!(!world.path("elsewhere").exists());
    world.store.holds_only(keys);
}

#[test]
fn no_output_is_written_over_the_database() {
    let world = World::local();
    let key = world.upload("42");
    world.run("legacy set users/{owner}.png").exits(0);
    for command in
        ["download 42 -o", "reconcile --report", "reconcile --dry-run --report", "legacy retire --report"]
    {
        for ending in ["", "-wal"] {
            world.run(format!("{command} {}{ending}", world.database.url())).fails(2, "it is the database");
        }
    }
    world.serves("42", &key);
}
