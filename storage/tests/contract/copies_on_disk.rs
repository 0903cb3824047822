//! Copies in a directory.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use blobtend_storage::Copied::Taken;
use futures::future::join_all;

use crate::copies::{FILE, TRASHED, assert_failed, back, round_trip, to_trash, whole};
use crate::site::{RemoveKeys, Site, key};

#[tokio::test]
async fn a_copy_is_a_hard_link() {
    let root = tempfile::tempdir().unwrap();
    root.fill(&[FILE]);
    let inode = |name| root.path().join(name).metadata().unwrap().ino();
    let before = inode(FILE);
    round_trip(&root.open()).await;
    assert_eq!([inode(FILE), inode(TRASHED)], [before; 2]);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn across_mounts_a_copy_keeps_the_bytes_the_mode_and_the_date() {
    let (root, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/dev/shm").unwrap());
    symlink(&other, root.path().join("avatars")).unwrap();
    let (name, trashed) = ("legacy/me.jpg", key("avatars/.trash/f00d/legacy/me.jpg"));
    root.fill(&[name]);
    let (store, path) = (root.open(), root.path().join(name));
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    let looks = || path.metadata().map(|it| (it.mode(), it.modified().unwrap(), fs::read(&path).unwrap()));
    let before = looks().unwrap();
    for _ in 0..2 {
        whole(store.copy_to_trash(&key(name), &trashed, None).await.unwrap());
    }
    assert_eq!(store.copy_back(&trashed, &key(name), false).await, Ok(Taken));
    fs::remove_file(&path).unwrap();
    whole(store.copy_back(&trashed, &key(name), false).await.unwrap());
    assert_eq!(looks().unwrap(), before);
    assert_eq!(other.names(), [".trash/f00d/legacy/me.jpg"]);
}

#[tokio::test]
async fn nothing_is_copied_through_a_symbolic_link() {
    for (link, target, real, is_back) in [
        ("avatars/ann", "", "avatars/other", false),
        (FILE, "me.jpg", "avatars/ann/other", false),
        ("avatars/.trash", "", FILE, false),
        ("avatars/ann", "", TRASHED, true),
    ] {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        root.fill(&[real]);
        outside.fill(&["me.jpg"]);
        symlink(outside.path().join(target), root.path().join(link)).unwrap();
        let (store, before) = (root.open(), root.names());
        let copied = if is_back { back(&store, false).await } else { to_trash(&store).await };
        assert_failed(copied, "symbolic link");
        assert_eq!((root.names(), outside.path().read_dir().unwrap().count()), (before, 1));
    }
}

#[tokio::test]
async fn a_link_to_nowhere_keeps_its_name() {
    let root = tempfile::tempdir().unwrap();
    root.fill(&[TRASHED, "avatars/ann/other"]);
    symlink(root.path().join("nowhere"), root.path().join(FILE)).unwrap();
    assert_eq!(back(&root.open(), false).await, Taken);
    assert!(!root.path().join("nowhere").exists());
}

#[tokio::test]
async fn a_volume_that_is_gone_does_not_pass_for_a_missing_file() {
    let root = tempfile::tempdir().unwrap();
    let store = root.open();
    drop(root);
    assert!(store.copy_to_trash(&key(FILE), &key(TRASHED), None).await.is_err());
}

#[tokio::test]
async fn copies_outlast_removals_that_take_their_folders_away() {
    let root = tempfile::tempdir().unwrap();
    root.fill(&[FILE]);
    let store = root.open();
    let come_and_go = async |n| {
        let copy = [key(&format!("{TRASHED}{n}"))];
        for _ in 0..20 {
            whole(store.copy_to_trash(&key(FILE), &copy[0], None).await.unwrap());
            store.remove_keys(&copy).await.unwrap();
        }
    };
    join_all((0..3).map(come_and_go)).await;
    assert_eq!(root.names(), [FILE]);
}
