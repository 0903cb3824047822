//! Direct uploads, through a staging key.

use blobtend::images::{ImageError, MAX_BYTES};
use blobtend::{Blobtend, Control, DirectUpload, Error, OwnerId, Pointer, Refusal, Revision};
use blobtend_testkit::{Op, Planted, png};
use chrono::Utc;
use serde_json::json;

use crate::world::{Backend, Engine, World, block_on, fetch, send};

const PHOTO: &[u8] = include_bytes!("../../images/tests/fixtures/phone.jpg");

/// Not on the plain store, whose refusals a browser would not retry.
macro_rules! on_every_kind_of_link {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            scenario!($scenario, sqlite_directory, Sqlite, Directory);
            scenario!($scenario, sqlite_s3, Sqlite, S3);
            scenario!($scenario, sqlite_gcs, Sqlite, Gcs);
            scenario!($scenario, sqlite_azurite, Sqlite, Azurite, "needs Azurite");
            scenario!($scenario, postgres_minio, Postgres, Minio, "needs PostgreSQL and MinIO");
        }
    )+};
}

on_every_kind_of_link!(
    bytes_sent_again_after_completion_are_never_served,
    completions_at_once_make_one_revision,
    a_change_or_an_erase_since_the_start_wins,
    a_sweep_removes_what_expired_uploads_staged,
);

fn owner() -> OwnerId {
    "auth0|5f7c é".parse().unwrap()
}

fn start(blobtend: &Blobtend) -> DirectUpload {
    block_on(blobtend.avatar(&owner()).start_direct_upload()).unwrap()
}

fn staged(blobtend: &Blobtend, bytes: impl Into<Vec<u8>>) -> DirectUpload {
    let upload = start(blobtend);
    block_on(send(blobtend, &upload, bytes));
    upload
}

fn complete(blobtend: &Blobtend, upload: &DirectUpload) -> Result<Pointer, Error> {
    block_on(blobtend.complete_direct_upload(&owner(), &upload.id))
}

fn staging_key(upload: &DirectUpload) -> String {
    format!("avatars/.staging/auth0=7c5f7c=20=c3=a9/{}", upload.id)
}

fn bytes_sent_again_after_completion_are_never_served(world: &World) {
    let (blobtend, replica) = (world.library(), world.library());
    let upload = staged(&blobtend, PHOTO);
    assert!(!format!("{upload:?}").contains(&upload.url));

    let first = complete(&replica, &upload).unwrap();

    for replayed in [png(2), b"<script>alert(1)</script>".to_vec()] {
        block_on(send(&blobtend, &upload, replayed));
        assert_eq!(complete(&blobtend, &upload).unwrap(), first);
    }
    world.store.holds_only([first.key.as_ref().unwrap().as_str(), &staging_key(&upload)]);
    world.store.remove(&staging_key(&upload));
    assert_eq!(complete(&blobtend, &upload).unwrap(), first);
    let stripped = blobtend::images::prepare(PHOTO).unwrap().bytes;
    assert_ne!(stripped, PHOTO);
    block_on(async {
        assert_eq!(
            blobtend.avatar(&owner()).download().await.unwrap(),
            (first.clone(), stripped.clone().into())
        );
        assert_eq!(
            fetch(&blobtend, &blobtend.link(&first).await.unwrap().unwrap().url).await,
            Some(stripped)
        );
    });
}

fn completions_at_once_make_one_revision(world: &World) {
    let (replicas, owner) = ([world.library(), world.library()], owner());
    block_on(async {
        // Nothing but the upload's own identity keeps a second completion from winning.
        let upload = replicas[0].avatar(&owner).last_wins().start_direct_upload().await.unwrap();
        send(&replicas[1], &upload, png(1)).await;

        let completions =
            replicas.iter().cycle().take(8).map(|it| it.complete_direct_upload(&owner, &upload.id));
        let answers = futures::future::try_join_all(completions).await.unwrap();

        let current = replicas[0].avatar(&owner).pointer().await.unwrap();
        assert_eq!(current.revision, Revision(1));
        assert_eq!(answers, vec![current; 8]);
    });
}

fn a_change_or_an_erase_since_the_start_wins(world: &World) {
    let blobtend = world.library();
    let before_erase = start(&blobtend);
    block_on(blobtend.erase(&owner(), &Control::default())).unwrap();
    block_on(send(&blobtend, &before_erase, png(1)));
    assert!(matches!(complete(&blobtend, &before_erase), Err(Error::Refused(Refusal::Erased))));

    let overtaken = staged(&blobtend, png(2));
    let winner = block_on(blobtend.avatar(&owner()).upload(png(3))).unwrap();

    assert!(matches!(complete(&blobtend, &overtaken), Err(Error::Refused(Refusal::Conflict { .. }))));
    assert_eq!(block_on(blobtend.avatar(&owner()).pointer()).unwrap(), winner);
}

fn a_sweep_removes_what_expired_uploads_staged(world: &World) {
    let blobtend = world.library();
    let (current, abandoned, unused) = world.days_ago(1, || {
        let current = complete(&blobtend, &staged(&blobtend, PHOTO)).unwrap();
        (current.key.unwrap().to_string(), staged(&blobtend, PHOTO), start(&blobtend))
    });
    let fresh = staged(&blobtend, png(1));
    assert!(matches!(complete(&blobtend, &abandoned), Err(Error::NoSuchUpload)));

    world.run("sweep").exits(0).with(json!({ "orphans": 2, "removed": 2 }));

    world.store.holds_only([current, staging_key(&fresh)]);
    assert!(!world.deleted(owner().as_str()).contains(&staging_key(&unused)));
    assert_eq!(block_on(blobtend.raw_database().expired_uploads(Utc::now(), 9)).unwrap(), []);
    assert_eq!(complete(&blobtend, &fresh).unwrap().revision, Revision(2));
}

#[test]
fn an_upload_that_cannot_be_completed_yet_says_why_and_can_be_mended() {
    let world = World::local();
    let blobtend = world.library();
    let upload =
        block_on(blobtend.avatar(&owner()).slot("banner".parse().unwrap()).start_direct_upload()).unwrap();
    assert!(world.store.keys().iter().any(|key| key.contains(".blobtend/marks/")));

    assert!(matches!(complete(&blobtend, &upload), Err(Error::NothingStaged)));
    block_on(send(&blobtend, &upload, "<svg/>"));
    assert!(matches!(complete(&blobtend, &upload), Err(Error::Image(_))));
    block_on(send(&blobtend, &upload, png(1)));
    for (owner, id) in [("43".parse().unwrap(), upload.id), (owner(), "0".repeat(32).parse().unwrap())] {
        assert!(matches!(block_on(blobtend.complete_direct_upload(&owner, &id)), Err(Error::NoSuchUpload)));
    }

    assert_eq!(complete(&blobtend, &upload).unwrap().slot.as_str(), "banner");
}

#[test]
fn an_erase_takes_staged_bytes_and_ends_their_own_link() {
    let world = World::local();
    let blobtend = world.library();
    let upload = staged(&blobtend, PHOTO);

    block_on(blobtend.erase(&owner(), &Control::default())).unwrap();

    world.store.holds_no_images();
    let again = block_on(blobtend.staging_link(&upload.url.replace("/links/", "")));
    assert!(matches!(again, Err(Error::LinkExpired)));
}

#[test]
fn no_more_is_read_than_was_announced() {
    let world = World::new(Engine::Sqlite, Backend::S3);
    let blobtend = world.library();
    let upload = staged(&blobtend, png(1));
    let look = || block_on(blobtend.staged_upload(&owner(), &upload.id));
    let (s3, [first, second]) = (world.store.s3(), [look().unwrap(), look().unwrap()]);
    assert_eq!(first.size(), png(1).len() as u64);

    block_on(send(&blobtend, &upload, PHOTO));
    assert!(matches!(block_on(first.complete()), Err(Error::Restaged)));

    s3.plant([Planted::new(staging_key(&upload), MAX_BYTES as u64 + 1)], Utc::now());
    let reads = s3.count(Op::Get);
    assert!(matches!(look(), Err(Error::Image(ImageError::TooManyBytes { .. }))));
    assert_eq!(s3.count(Op::Get), reads);
    assert!(matches!(block_on(second.complete()), Err(Error::Image(ImageError::TooManyBytes { .. }))));
}
