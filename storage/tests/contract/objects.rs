//! Writing, reading, listing and removing objects.

use blobtend_domain::{Check, Content, Digest, Likeness, Verification};
use blobtend_storage::{Removal, StoreLocation};
use futures::TryStreamExt;

use crate::site::{RemoveKeys, Site, key, listed_names, listing};

on_every_store!(
    what_is_put_is_read_and_listed_with_one_etag,
    a_recheck_tells_other_bytes_from_another_etag,
    awkward_keys_are_really_removed_and_their_lookalikes_stay,
    neighbours_of_the_prefix_are_not_listed,
    a_store_that_tells_absence_does,
);

async fn what_is_put_is_read_and_listed_with_one_etag(site: impl Site) {
    let (store, key) = (site.open(), key("avatars/a=7cb/1.png"));
    assert_eq!((store.head(&key).await, store.read(&key, 5).await), (Ok(None), Ok(None)));
    store.put(&key, "image".into(), "image/png").await.unwrap();
    assert_eq!(site.names(), [key.as_str()]);

    let (head, (read, bytes)) =
        (store.head(&key).await.unwrap().unwrap(), store.read(&key, 5).await.unwrap().unwrap());
    let listed = listing(&store).await.unwrap().remove(0);
    assert_eq!(bytes.unwrap(), "image");
    assert_eq!(store.read(&key, 4).await, Ok(Some((read.clone(), None))), "it is over the limit");
    assert_eq!([head.size, read.size, listed.size], [5; 3]);
    assert_eq!([&listed.etag, &read.etag], [&head.etag; 2]);
    assert!(head.etag.is_some() && listed.is_regular && listed.modified.is_some());
    // The trait shows no clock.
    assert_eq!(store.now().is_none(), matches!(store.place().store, StoreLocation::Custom(_)));
}

async fn a_recheck_tells_other_bytes_from_another_etag(site: impl Site) {
    let (store, key) = (site.open(), key("avatars/a/1.png"));
    let content =
        Content { content_type: "image/png".into(), width: 1, height: 1, sha256: Digest::of("image") };
    let etag = Some("from before the store was copied".into());
    let earlier =
        Verification { key: key.clone(), size: 5, etag, check: Check::Head, content: Some(content) };
    assert_eq!(store.recheck(&earlier).await, Ok(None));
    for (bytes, expected) in [
        ("image", (Likeness::Same, Check::Read)),
        ("other", (Likeness::Changed, Check::Read)),
        ("longer", (Likeness::Changed, Check::Head)),
    ] {
        site.write(key.as_str(), bytes.as_bytes());
        let (likeness, fresh) = store.recheck(&earlier).await.unwrap().unwrap();
        assert_eq!((likeness, fresh.check), expected, "{bytes}");
    }
}

async fn awkward_keys_are_really_removed_and_their_lookalikes_stay(site: impl Site) {
    let in_prefix = |name| format!("avatars/a/{name}");
    let doomed = ["%41", "b c", "d ", "e#f", "g&amp;<'\">", "h+i", "j?k", "~", "é"].map(in_prefix);
    let lookalikes = ["%2541", "%7E", "%C3%A9", "A", "b+c", "d", "e", "h i", "j"].map(in_prefix);
    let (store, keys) = (site.open(), doomed.each_ref().map(|name| key(name)));
    lookalikes.iter().for_each(|name| site.write(name, b"lookalike"));
    for key in &keys {
        store.put(key, "doomed".into(), "image/png").await.unwrap();
        assert_eq!(store.read(key, 6).await.unwrap().unwrap().1.unwrap(), "doomed");
    }
    let mut all = [doomed, lookalikes.clone()].concat();
    all.sort();
    assert_eq!(site.names(), all);
    assert_eq!(listed_names(&store).await, all);

    assert_eq!(store.remove_keys(&keys).await.unwrap(), vec![Removal::Removed; keys.len()]);
    assert_eq!(site.names(), lookalikes);
    let again = store.remove_keys(&keys).await.unwrap();
    assert!(again.iter().all(|answer| matches!(answer, Removal::Removed | Removal::Absent)), "{again:?}");
}

async fn neighbours_of_the_prefix_are_not_listed(site: impl Site) {
    let store = site.open();
    site.fill(&["avatars-old/a", "avatars.png", "avatars0", "avatars2/a", "x/avatars/a"]);
    assert_eq!(store.is_vacant().await, Ok(true));
    let ours = ["avatars/a-b", "avatars/a/b", "avatars/b/c/d"];
    site.fill(&ours);
    assert_eq!(store.is_vacant().await, Ok(false));
    let spans: Vec<_> = store.scan_whole(|_| ()).await.unwrap().try_collect().await.unwrap();
    assert_eq!(Vec::from_iter(spans.iter().flat_map(|span| &span.listed).map(|entry| &entry.name)), ours);
}

async fn a_store_that_tells_absence_does(site: impl Site) {
    let store = site.open();
    let answers = store.remove_keys(&[key("avatars/never")]).await.unwrap();
    assert_eq!(store.tells_absence(), answers == [Removal::Absent], "{answers:?}");
}
