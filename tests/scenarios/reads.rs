//! Many pointers at once, an owner's slots, and an image's bytes.

use blobtend::{Control, Error, OwnerId, Pointer, Refusal, Slot};
use blobtend_testkit::png;
use futures::StreamExt;

use crate::world::{World, block_on};

everywhere!(
    many_pointers_come_in_the_order_asked_and_agree_with_single_reads,
    slots_page_in_byte_order_with_a_legacy_default_in_its_place,
    the_type_is_told_from_the_bytes,
    changed_bytes_are_never_delivered_whole,
);

fn owner(id: &str) -> OwnerId {
    id.parse().unwrap()
}

fn many_pointers_come_in_the_order_asked_and_agree_with_single_reads(world: &World) {
    let blobtend = world.library();
    ["old", "set", "cleared"].iter().for_each(|id| world.store.put(&format!("old/{id}.png"), png(0)));
    block_on(async {
        let unset = blobtend.avatar(&owner("old")).pointer().await.unwrap();
        blobtend.set_legacy("old/{owner}.png".parse().unwrap(), &Control::default()).await.unwrap();
        let set = blobtend.avatar(&owner("set")).upload(png(1)).await.unwrap();
        let quoted = blobtend.avatar(&owner("007 \"é\\")).upload(png(2)).await.unwrap();
        let cleared = blobtend.avatar(&owner("cleared")).clear().await.unwrap();
        let (mut old, mut nobody) = (unset.clone(), unset.clone());
        (old.key, old.size, old.legacy) = ("old/old.png".parse().ok(), Some(png(0).len() as u64), true);
        nobody.owner = owner("no/body");
        let some = [&set, &old, &nobody, &cleared, &quoted, &old].map(Pointer::clone);
        // More than one query's worth, of which few need the store.
        let expected = [&some[..], &vec![set; 1_000], &some[..]].concat();
        let owners: Vec<_> = expected.iter().map(|pointer| pointer.owner.clone()).collect();

        assert_eq!(blobtend.pointers(&owners, &Slot::default()).await.unwrap(), expected);
        let singly = owners.iter().map(async |owner| blobtend.avatar(owner).pointer().await.unwrap());
        assert_eq!(futures::future::join_all(singly).await, expected);
        let banners = blobtend.pointers(&owners[..6], &"banner".parse().unwrap()).await.unwrap();
        assert_eq!(Vec::from_iter(banners.iter().map(|pointer| &pointer.key)), [&None; 6]);
        blobtend.abandon_legacy().await.unwrap();
        assert_eq!(blobtend.avatar(&owner("old")).pointer().await.unwrap(), unset);
    });
}

fn slots_page_in_byte_order_with_a_legacy_default_in_its_place(world: &World) {
    let (blobtend, ann) = (world.library(), owner("ann"));
    world.store.put("old/ann.png", png(0));
    block_on(async {
        blobtend.set_legacy("old/{owner}.png".parse().unwrap(), &Control::default()).await.unwrap();
        let slot = |name: &str| blobtend.avatar(&ann).slot(name.parse().unwrap());
        for name in ["zoo", "a_a", "a-b", "e"] {
            slot(name).upload(png(1)).await.unwrap();
        }
        slot("e").clear().await.unwrap();
        let mut expected = Vec::new();
        for name in ["a-b", "a_a", "default", "e", "zoo"] {
            expected.push(slot(name).pointer().await.unwrap());
        }
        assert!(expected[2].legacy);

        for (start, limit) in (0..=5).flat_map(|start| [0, 1, 2, 3, usize::MAX].map(|limit| (start, limit))) {
            let after = expected[..start].last().map(|pointer| &pointer.slot);
            let page = Vec::from_iter(expected[start..].iter().take(limit).cloned());
            assert_eq!(blobtend.slots(&ann, after, limit).await.unwrap(), page);
        }
        assert_eq!(blobtend.slots(&owner("bob"), None, 9).await.unwrap(), []);
    });
}

fn the_type_is_told_from_the_bytes(world: &World) {
    let blobtend = world.library();
    let files = [
        ("png", png(1), "image/png"),
        ("html", b"<html><script>alert(1)</script>".to_vec(), "application/octet-stream"),
        ("svg", b"<svg xmlns='http://www.w3.org/2000/svg'/>".to_vec(), "application/octet-stream"),
        ("short", b"G".to_vec(), "application/octet-stream"),
        ("empty", Vec::new(), "application/octet-stream"),
    ];
    files.iter().for_each(|(id, bytes, _)| world.store.put(&format!("old/{id}.jpg"), bytes));
    block_on(async {
        blobtend.set_legacy("old/{owner}.jpg".parse().unwrap(), &Control::default()).await.unwrap();
        let stream = async |id| blobtend.stream(&blobtend.avatar(&owner(id)).pointer().await?).await;
        for (id, bytes, content_type) in &files {
            let download = stream(id).await.unwrap();
            assert_eq!((&*download.content_type, download.size), (*content_type, bytes.len() as u64));
            assert_eq!(download.bytes().await.unwrap(), bytes);
        }
        assert!(matches!(stream("nobody").await, Err(Error::NoImage { .. })));

        let etag = stream("png").await.unwrap().etag;
        assert_eq!(stream("png").await.unwrap().etag, etag);
        world.store.put("old/png.jpg", png(2));
        assert_ne!(stream("png").await.unwrap().etag, etag);
    });
}

fn changed_bytes_are_never_delivered_whole(world: &World) {
    let (blobtend, mut image) = (world.library(), Vec::new());
    let mut encoder = ::png::Encoder::new(&mut image, 600, 600).write_header().unwrap();
    encoder.write_image_data(&Vec::from_iter(rand::random_iter::<u8>().take(600 * 600))).unwrap();
    encoder.finish().unwrap();
    block_on(async {
        let pointer = blobtend.avatar(&owner("42")).upload(image).await.unwrap();
        let key = pointer.key.as_ref().unwrap().as_str();
        let (download, mut stored) =
            (blobtend.stream(&pointer).await.unwrap(), world.store.get(key).unwrap());
        assert_eq!((&*download.content_type, Some(download.etag.clone())), ("image/png", pointer.etag()));
        assert_eq!(download.bytes().await.unwrap(), stored);

        stored[100] ^= 1;
        world.store.put(key, &stored);
        let mut chunks: Vec<_> = blobtend.stream(&pointer).await.unwrap().body.collect().await;
        assert!(matches!(chunks.pop(), Some(Err(Error::Refused(Refusal::Changed(_))))));
        assert!(chunks.into_iter().map(|chunk| chunk.unwrap().len()).sum::<usize>() < stored.len());

        world.store.put(key, &stored[1..]);
        assert!(matches!(blobtend.stream(&pointer).await, Err(Error::Refused(Refusal::Changed(_)))));
        world.store.remove(key);
        assert!(matches!(blobtend.stream(&pointer).await, Err(Error::Missing(_))));
    });
}

#[test]
fn a_command_never_decides_on_a_template_that_a_read_remembers() {
    let world = World::local();
    let (blobtend, other) = (world.library(), world.library());
    world.store.put("old/42.png", png(0));
    block_on(async {
        let avatar = blobtend.avatar(&owner("42"));
        assert_eq!(avatar.pointer().await.unwrap().key, None);
        other.set_legacy("old/{owner}.png".parse().unwrap(), &Control::default()).await.unwrap();

        assert_eq!(avatar.clear().await.unwrap().revision.0, 1);

        assert_eq!(other.avatar(&owner("42")).pointer().await.unwrap().key, None);
    });
}
