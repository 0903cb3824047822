//! Marks and seals. An input is the name of a file in `.blobtend/`, a line break, and what it holds.

#![no_main]

use std::sync::{Arc, LazyLock};

use blobtend_domain::ObjectKey;
use blobtend_storage::object_store::memory::InMemory;
use blobtend_storage::{Error, Place, Store, StoreLocation, StoreOptions};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let [name, content] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    if let Ok(key) = format!("avatars/.blobtend/{}", String::from_utf8_lossy(name)).parse() {
        RUNTIME.block_on(check(&key, content));
    }
});

async fn check(key: &ObjectKey, content: &[u8]) {
    let (store, copy) = (empty_store(), empty_store());
    store.put(key, content.to_vec().into(), "text/plain").await.unwrap();
    let found = store.bookkeeping().await.unwrap();

    // Whatever counts is written again under the very same name.
    for mark in &found.marks {
        copy.put_mark(mark).await.unwrap();
        assert!(copy.head(key).await.unwrap().is_some());
    }
    for &name in &found.seals {
        let seal = match store.read_seal(name).await {
            Err(Error::DamagedSeal(_)) => continue,
            read => read.unwrap().expect("a seal that is listed can be found"),
        };
        assert_eq!(seal.name, name);
        copy.put_seal(&seal).await.unwrap();
        assert!(copy.head(key).await.unwrap().is_some());
        assert_eq!(copy.read_seal(name).await.unwrap(), Some(seal));
    }

    // So a claim can drop all that would stop a run, and drops nothing else.
    store.drop_bookkeeping(&found).await.unwrap();
    let counted = found.marks.len() + found.seals.len();
    assert_eq!(counted, usize::from(store.head(key).await.unwrap().is_none()));
}

fn empty_store() -> Store {
    let options = StoreOptions::default().with_object_store("memory", Arc::new(InMemory::new()));
    Store::open(Place { store: StoreLocation::Custom("memory".into()), prefix: Default::default() }, &options)
        .unwrap()
}
