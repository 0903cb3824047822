//! An `ObjectStore` that a program hands to the library.

use std::sync::Arc;

use blobtend::object_store::{ObjectStore, memory::InMemory};
use blobtend::{Blobtend, Control, Error, ReconcileOptions, Settings};
use blobtend_testkit::png;
use futures::TryStreamExt;
use serde_json::json;

use crate::world::{World, block_on, is_image};

#[test]
fn it_is_cleaned_like_any_other_and_the_database_records_its_name() {
    let (world, store) = (World::local(), Arc::new(InMemory::new()));
    let settings = Settings {
        database: world.database.url().parse().unwrap(),
        retention: Some("0s".parse().unwrap()),
        allow_short_retention: true,
        ..Settings::default()
    };
    let named = |name| settings.clone().with_object_store(name, store.clone());

    let current = block_on(async {
        let blobtend = Blobtend::open(named("ours")?).await?;
        let avatar = blobtend.avatar(&"42".parse()?);
        avatar.upload(png(1)).await?;
        let current = avatar.upload(png(2)).await?.key;
        let counts = blobtend.reconcile(ReconcileOptions::default(), &Control::default()).await?.counts;
        assert_eq!((counts.live, counts.removed), (1, 1));
        Ok::<_, Error>(current.unwrap().to_string())
    })
    .unwrap();

    let names: Vec<_> =
        block_on(store.list(None).map_ok(|it| it.location.to_string()).try_collect()).unwrap();
    assert_eq!(Vec::from_iter(names.iter().filter(|name| is_image(name))), [&current]);
    assert!(matches!(block_on(Blobtend::open(named("theirs").unwrap())), Err(Error::Elsewhere { .. })));
    assert!(matches!(named("a/b"), Err(Error::Invalid(_))));
    world.run("show 42 --store custom://ours").exits(0).with(json!({ "key": current }));
    world.run("sweep --store custom://ours").fails(2, "with_object_store");
}
