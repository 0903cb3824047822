//! Copies to the trash and back, on every store.

use blobtend_storage::Copied::{self, Absent, Changed, Failed, Taken, Whole};
use blobtend_storage::{Original, Store, Target};
use futures::future::try_join_all;

use crate::site::{Site, key, listing, proof};

pub const FILE: &str = "avatars/ann/me.jpg";
pub const TRASHED: &str = "avatars/.trash/f00d/avatars/ann/me.jpg";

on_every_store!(
    a_file_goes_to_the_trash_and_comes_back,
    odd_names_and_empty_files_are_copied,
    only_the_file_that_was_meant_is_copied,
    a_second_attempt_replaces_what_the_first_left,
    a_newer_file_keeps_its_name,
    a_probe_tries_a_copy_and_leaves_nothing,
);

pub async fn to_trash(store: &Store) -> Copied {
    store.copy_to_trash(&key(FILE), &key(TRASHED), None).await.unwrap()
}

pub async fn back(store: &Store, is_public: bool) -> Copied {
    store.copy_back(&key(TRASHED), &key(FILE), is_public).await.unwrap()
}

#[track_caller]
pub fn whole(copied: Copied) -> Original {
    let Whole(original) = copied else { panic!("{copied:?}") };
    original
}

#[track_caller]
pub fn assert_failed(copied: Copied, hint: &str) {
    assert!(matches!(&copied, Failed(why) if why.contains(hint)), "{copied:?} lacks {hint:?}");
}

/// As the trash does it: copies, removes the original on its ETag, and copies back.
pub async fn round_trip(store: &Store) -> Original {
    let original = whole(to_trash(store).await);
    store.remove(&proof(), &[Target { key: key(FILE), etag: original.etag.clone() }]).await.unwrap();
    assert_eq!(store.head(&key(FILE)).await, Ok(None));
    assert_eq!(whole(back(store, original.is_public).await).size, original.size);
    original
}

async fn bytes_of(store: &Store, name: &str) -> Vec<u8> {
    store.read(&key(name), 100).await.unwrap().unwrap().1.unwrap().into()
}

async fn a_file_goes_to_the_trash_and_comes_back(site: impl Site) {
    site.fill(&[FILE]);
    let store = site.open();
    let etag = listing(&store).await.unwrap().remove(0).etag;
    let sent = store.clone();
    assert_eq!(
        tokio::spawn(async move { round_trip(&sent).await }).await.unwrap(),
        Original { size: 5, etag, is_public: false }
    );
    assert_eq!(site.names(), [TRASHED, FILE]);
    assert_eq!(bytes_of(&store, FILE).await, b"bytes");
}

async fn odd_names_and_empty_files_are_copied(site: impl Site) {
    let names = ["avatars/a b+c%20d", "avatars/a?versionId=1&x#y", "avatars/é 猫<'\">;=,@$"];
    for (length, name) in names.iter().enumerate() {
        site.write(name, &vec![7; length]);
    }
    let (store, trashed) = (site.open(), names.map(|name| format!("avatars/.trash/f00d/{name}")));
    let copy = async |(from, to): (&&str, &String)| store.copy_to_trash(&key(from), &key(to), None).await;
    let copies = try_join_all(names.iter().zip(&trashed).map(copy)).await.unwrap();
    assert_eq!(Vec::from_iter(copies.into_iter().map(|copied| whole(copied).size)), [0, 1, 2]);
    assert_eq!(site.names(), [trashed, names.map(String::from)].concat());
}

async fn only_the_file_that_was_meant_is_copied(site: impl Site) {
    let (store, from, to) = (site.open(), key(FILE), key(TRASHED));
    assert_eq!([to_trash(&store).await, back(&store, false).await], [Absent, Absent]);
    site.fill(&[FILE]);
    let etag = store.head(&from).await.unwrap().unwrap().etag;
    site.write(FILE, b"a newer image");
    assert_eq!(store.copy_to_trash(&from, &to, etag.as_deref()).await, Ok(Changed));
    assert_failed(store.copy_to_trash(&from, &from, None).await.unwrap(), "itself");
    assert_eq!(site.names(), [FILE]);
    let etag = listing(&store).await.unwrap().remove(0).etag;
    assert_eq!(whole(store.copy_to_trash(&from, &to, etag.as_deref()).await.unwrap()).size, 13);
}

async fn a_second_attempt_replaces_what_the_first_left(site: impl Site) {
    site.fill(&[FILE]);
    site.write(TRASHED, b"stale");
    let store = site.open();
    for _ in 0..2 {
        whole(to_trash(&store).await);
        assert_eq!(bytes_of(&store, TRASHED).await, b"bytes");
    }
    assert_eq!(site.names(), [TRASHED, FILE]);
}

async fn a_newer_file_keeps_its_name(site: impl Site) {
    site.fill(&[TRASHED]);
    site.write(FILE, b"newer");
    let store = site.open();
    assert_eq!(back(&store, false).await, Taken);
    assert_eq!(bytes_of(&store, FILE).await, b"newer");
}

async fn a_probe_tries_a_copy_and_leaves_nothing(site: impl Site) {
    let store = site.open();
    let mut probe = store.probe().unwrap();
    probe.put().await.unwrap();
    probe.copy().await.unwrap();
    probe.list().await.unwrap();
    assert_eq!(site.names().len(), 2);
    probe.delete().await.unwrap();
    assert_eq!(site.names(), [""; 0]);
}
