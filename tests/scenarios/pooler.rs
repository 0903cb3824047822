//! The binary through PgBouncer in transaction mode.

use serde_json::json;

use crate::world::{Backend, Database, Engine, NO_WINDOW, World};

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_whole_installation_works_through_a_pooler() {
    let world = World::new(Engine::Postgres, Backend::S3);
    let Database::Postgres(postgres) = &world.database else { unreachable!() };
    let run = |line: &str| world.run(format!("--database {} {line}", postgres.pooled_url()));
    let upload = |owner: &str| {
        let pointer = run(&format!("upload {owner} {}", world.image())).exits(0).json();
        pointer["key"].as_str().unwrap().to_owned()
    };

    let [_replaced, current, _erased] = ["42", "42", "43"].map(upload);
    run("erase 43 --yes").exits(0).with(json!({ "removed": 1 }));
    run(&format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 1, "live": 1 }));
    world.database.empty_projections();
    run("rebuild").exits(0).with(json!({ "pointers": 2, "objects": 1 }));
    run("audit verify --objects").exits(0);
    run("doctor").exits(0).says("through a pooler");
    world.store.holds_only([current]);

    // The server's own port is another address.
    world.run("sweep").exits(5);
}
