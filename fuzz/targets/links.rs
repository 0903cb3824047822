//! blobtend's own links. An input's lines are a key, its owner, and edits to make to their link.

#![no_main]

use std::sync::{Arc, LazyLock};

use blobtend::object_store::memory::InMemory;
use blobtend::{Blobtend, DatabaseLocation, Error, Pointer, Revision, Settings, Slot};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

static SERVICE: LazyLock<(Runtime, Blobtend, TempDir)> = LazyLock::new(|| {
    let (runtime, folder) =
        (Builder::new_current_thread().enable_all().build().unwrap(), TempDir::new().unwrap());
    let settings = Settings {
        database: DatabaseLocation::Sqlite(folder.path().join("events.db")),
        ..Settings::default()
    };
    let settings = settings.with_object_store("memory", Arc::new(InMemory::new())).unwrap();
    let blobtend = runtime.block_on(Blobtend::open(settings)).unwrap();
    (runtime, blobtend, folder)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (runtime, blobtend, _) = &*SERVICE;
    let mut lines = input.splitn(3, |byte| *byte == b'\n');
    let [key, owner, edits] = std::array::from_fn(|_| lines.next().unwrap_or_default());

    runtime.block_on(async {
        is_refused(blobtend, &String::from_utf8_lossy(input)).await;

        let [key, owner] = [key, owner].map(String::from_utf8_lossy);
        let (Ok(key), Ok(owner)) = (key.parse(), owner.parse()) else { return };
        let mut pointer = Pointer::of(&owner, &Slot::default(), &Default::default());
        (pointer.key, pointer.revision) = (Some(key), Revision(1));
        let link = blobtend.link(&pointer).await.unwrap().unwrap();
        let token = link.url.strip_prefix("/links/").unwrap();

        // The store is empty, so a link that is honoured says which key it looked for.
        let followed = blobtend.follow_link(token).await;
        assert!(matches!(followed, Err(Error::Missing(key)) if Some(&key) == pointer.key.as_ref()));
        assert!(matches!(blobtend.staging_link(token).await, Err(Error::BadLink)), "it only reads");

        let altered = edited(token, edits);
        if altered != token {
            is_refused(blobtend, &altered).await;
        }
    });
});

async fn is_refused(blobtend: &Blobtend, token: &str) {
    assert!(matches!(blobtend.follow_link(token).await, Err(Error::BadLink)));
    assert!(matches!(blobtend.staging_link(token).await, Err(Error::BadLink)));
}

/// Each edit is three bytes: what to do, how far from the end, and with which byte.
fn edited(token: &str, edits: &[u8]) -> String {
    let mut bytes = token.as_bytes().to_vec();
    for &[action, distance, byte] in edits.as_chunks().0 {
        let place = bytes.len().saturating_sub(distance.into());
        let end = match action % 3 {
            0 => place,
            1 => bytes.len().min(place + 1),
            _ => bytes.len(),
        };
        bytes.splice(place..end, (byte != 0).then_some(byte));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
