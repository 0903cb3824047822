//! What only a directory has: links, and folders.
#![cfg(unix)]

use std::os::unix::fs::symlink;

use blobtend_storage::Removal;
use futures::TryStreamExt;
use tempfile::tempdir;

use crate::site::{RemoveKeys, Site, key, listed_names, listing, open};

#[tokio::test]
async fn a_link_is_listed_as_one_and_never_followed_or_removed() {
    let (site, outside) = (tempdir().unwrap(), tempdir().unwrap());
    site.fill(&["avatars/real"]);
    outside.fill(&["secret"]);
    let top = site.path().join("avatars");
    symlink(outside.path().join("secret"), top.join("file")).unwrap();
    symlink(outside.path(), top.join("folder")).unwrap();
    symlink(&top, top.join("loop")).unwrap();

    let store = site.open();
    let listed = listing(&store).await.unwrap();
    assert_eq!(
        Vec::from_iter(listed.iter().map(|entry| (entry.name.as_str(), entry.is_regular))),
        [("avatars/file", false), ("avatars/folder", false), ("avatars/loop", false), ("avatars/real", true)]
    );
    assert_eq!(store.list("avatars/folder/").try_concat().await, Ok(Vec::new()));

    let keys = ["avatars/file", "avatars/folder/secret", "avatars/loop/real"].map(key);
    let answers = store.remove_keys(&keys).await.unwrap();
    assert!(answers.iter().all(|answer| matches!(answer, Removal::Failed(_))), "{answers:?}");
    assert_eq!((site.names().len(), outside.names().len()), (4, 1));
}

#[tokio::test]
async fn the_prefix_itself_may_be_a_link() {
    let (site, volume) = (tempdir().unwrap(), tempdir().unwrap());
    volume.fill(&["a/1"]);
    symlink(volume.path(), site.path().join("avatars")).unwrap();
    assert_eq!(listed_names(&site.open()).await, ["avatars/a/1"]);
    let from_beside = site.open().at("users".parse().unwrap()).at("avatars".parse().unwrap());
    assert_eq!(listed_names(&from_beside).await, ["avatars/a/1"]);
    assert_eq!(site.open().remove_keys(&[key("avatars/a/1")]).await, Ok(vec![Removal::Removed]));
    // The owner's folder goes with its last file.
    assert_eq!(volume.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_link_to_nowhere_is_no_empty_store() {
    let site = tempdir().unwrap();
    symlink(site.path().join("unmounted"), site.path().join("store")).unwrap();
    assert!(open(site.path().join("store").to_str().unwrap(), Vec::new()).is_err());
}
