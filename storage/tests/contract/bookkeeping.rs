//! Marks, stamps and seals.

use blobtend_domain::Digest;
use blobtend_storage::{Bookkeeping, Error, Seal, SealName, Store};
use blobtend_testkit::{Action, Op, S3};

use crate::site::Site;

on_every_store!(
    marks_and_seals_are_found_until_dropped,
    marks_and_stamps_are_kept_in_any_folder,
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

    let unwanted =
        Bookkeeping { marks: ["theirs".into()].into(), seals: [old.name].into(), ..Bookkeeping::default() };
    tokio::try_join!(store.drop_bookkeeping(&unwanted), store.drop_bookkeeping(&unwanted)).unwrap();
    let kept = ["marks/ours".to_owned(), format!("seals/00000000000000000010-{}", new.name.hash)];
    assert_eq!(site.names(), kept.map(|file| format!("avatars/.blobtend/{file}")));
    assert_eq!(store.read_seal(old.name).await, Ok(None));
    assert_eq!(store.read_seal(new.name).await, Ok(Some(new)));
}

async fn marks_and_stamps_are_kept_in_any_folder(site: impl Site) {
    let folders = ["/", "avatars", "avatars/teams", "users"];
    let stores = folders.map(|folder| site.open().at(folder.parse().unwrap()));
    for (n, store) in stores.iter().enumerate() {
        assert!(store.bookkeeping().await.unwrap().marks.is_empty());
        store.put_mark(&format!("m{n}")).await.unwrap();
        store.put_stamp(&format!("s{n}")).await.unwrap();
    }
    let files = |(n, store): (usize, &Store)| {
        [format!("marks/m{n}"), format!("stamps/s{n}")].map(|file| store.prefix().bookkeeping() + &file)
    };
    assert_eq!(site.names(), Vec::from_iter(stores.iter().enumerate().flat_map(files)));
    for (n, store) in stores.iter().enumerate() {
        let found = store.bookkeeping().await.unwrap();
        assert_eq!((&found.marks, &found.stamps), (&[format!("m{n}")].into(), &[format!("s{n}")].into()));
        store.drop_bookkeeping(&found).await.unwrap();
    }
    assert_eq!(site.names(), [""; 0]);
}

#[tokio::test]
async fn a_stamp_takes_one_request_and_a_name_that_can_be_listed() {
    let s3 = S3::start();
    s3.open().put_stamp("token").await.unwrap();
    for name in ["", "a.b", "a/b", "a#1"] {
        s3.open().put_stamp(name).await.expect_err(name);
    }
    assert_eq!((s3.count(Op::Put), s3.count(Op::Head)), (1, 0));
}

#[tokio::test]
async fn a_denial_is_told_from_other_failures() {
    let s3 = S3::start();
    for store in [s3.open(), crate::azure::played_by(&s3), crate::custom::over(&s3)] {
        for (status, code) in [(403, "AccessDenied"), (404, "NoSuchBucket"), (400, "AccessDenied")] {
            s3.intercept(move |_| Action::fail(status, code));
            let errors = [
                store.bookkeeping().await.unwrap_err(),
                store.put_mark("mark").await.unwrap_err(),
                store.put_stamp("stamp").await.unwrap_err(),
            ];
            assert!(errors.iter().all(|error| error.is_denied() == (status == 403)), "{errors:?}");
        }
    }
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
    for file in ["marks/.DS_Store", "marks/half#1", "stamps/half#1", "seals/1-nonsense", "README"] {
        site.write(&format!("avatars/.blobtend/{file}"), b"stray");
    }
    let found = site.open().bookkeeping().await.unwrap();
    assert!(found.marks.is_empty() && found.stamps.is_empty() && found.seals.is_empty(), "{found:?}");
}
