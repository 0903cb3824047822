//! Marks and seals.

use blobtend_domain::Digest;
use blobtend_storage::{Bookkeeping, Error, Seal, SealName};

use crate::site::Site;

on_every_store!(
    marks_and_seals_are_found_until_dropped,
    a_damaged_seal_is_an_error,
    stray_files_are_neither_marks_nor_seals,
);

fn seal(position: u64) -> Seal {
    let name = SealName { position, hash: Digest::of(position.to_string()) };
    Seal { log: "log".into(), name, chain: Digest::of("chain") }
}

async fn marks_and_seals_are_found_until_dropped(site: impl Site) {
    let (store, [old, new]) = (site.open(), [9, 10].map(seal));
    for mark in ["ours", "theirs", "ours"] {
        store.put_mark(mark).await.unwrap();
    }
    tokio::try_join!(store.put_seal(&new), store.put_seal(&old)).unwrap();
    let found = store.bookkeeping().await.unwrap();
    assert_eq!(Vec::from_iter(found.marks), ["ours", "theirs"]);
    assert_eq!(Vec::from_iter(found.seals), [old.name, new.name]);

    let unwanted = Bookkeeping { marks: ["theirs".into()].into(), seals: [old.name].into() };
    tokio::try_join!(store.drop_bookkeeping(&unwanted), store.drop_bookkeeping(&unwanted)).unwrap();
    let kept = ["marks/ours".to_owned(), format!("seals/00000000000000000010-{}", new.name.hash)];
    assert_eq!(site.names(), kept.map(|file| format!("avatars/.blobtend/{file}")));
    assert_eq!(store.read_seal(old.name).await, Ok(None));
    assert_eq!(store.read_seal(new.name).await, Ok(Some(new)));
}

async fn a_damaged_seal_is_an_error(site: impl Site) {
    let store = site.open();
    store.put_seal(&seal(1)).await.unwrap();
    let too_large_to_read = [serde_json::to_vec(&seal(1)).unwrap(), vec![b' '; 100_000]].concat();
    for content in [b"{".to_vec(), serde_json::to_vec(&seal(2)).unwrap(), too_large_to_read] {
        site.write(&site.names()[0], &content);
        assert!(matches!(store.read_seal(seal(1).name).await, Err(Error::DamagedSeal(_))));
    }
}

async fn stray_files_are_neither_marks_nor_seals(site: impl Site) {
    for file in ["marks/.DS_Store", "marks/half#1", "seals/1-nonsense", "README"] {
        site.write(&format!("avatars/.blobtend/{file}"), b"stray");
    }
    let found = site.open().bookkeeping().await.unwrap();
    assert!(found.marks.is_empty() && found.seals.is_empty(), "{found:?}");
}
