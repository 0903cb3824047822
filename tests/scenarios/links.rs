//! Links to images: a store's, blobtend's own, and public ones.

use blobtend::{Blobtend, Control, Error, ErrorKind, Link, Pointer, PublicUrl, Settings};
use blobtend_testkit::png;
use chrono::{TimeDelta, Utc};

use crate::world::{Backend, Engine, World, block_on, eventually, fetch};

everywhere!(a_link_gives_the_image_whatever_its_key_and_is_the_same_on_every_replica);

/// The mock checks no signature.
mod a_link_that_is_altered_or_has_expired_is_refused {
    scenario!(a_link_that_is_altered_or_has_expired_is_refused, directory, Sqlite, Directory);
    scenario!(a_link_that_is_altered_or_has_expired_is_refused, minio, Sqlite, Minio, "needs MinIO");
    scenario!(a_link_that_is_altered_or_has_expired_is_refused, azurite, Sqlite, Azurite, "needs Azurite");
}

fn upload(blobtend: &Blobtend, seed: u32) -> Pointer {
    block_on(blobtend.avatar(&"42".parse().unwrap()).upload(png(seed))).unwrap()
}

fn link(blobtend: &Blobtend, pointer: &Pointer) -> Link {
    block_on(blobtend.link(pointer)).unwrap().unwrap()
}

fn time_left(link: &Link) -> TimeDelta {
    link.expires_at.unwrap() - Utc::now()
}

fn lasting(world: &World, lifetime: &str) -> Settings {
    Settings { link_lifetime: Some(lifetime.parse().unwrap()), ..world.settings() }
}

fn token(link: &Link) -> &str {
    link.url.strip_prefix("/links/").unwrap()
}

fn a_link_gives_the_image_whatever_its_key_and_is_the_same_on_every_replica(world: &World) {
    let (blobtend, replica) = (world.library(), world.library());
    let owners = ["42", "50% a+b", "a%20b", "a#b?c", "é"].map(|id| id.parse().unwrap());
    upload(&blobtend, 0);
    (1..5).for_each(|n| world.store.put(&format!("old/{}.png", owners[n]), png(n as u32)));
    block_on(blobtend.set_legacy("old/{owner}.png".parse().unwrap(), &Control::default())).unwrap();
    let pointers = block_on(blobtend.pointers(&owners, &Default::default())).unwrap();

    let links = block_on(blobtend.links(&pointers)).unwrap();

    for ((pointer, first), seed) in pointers.iter().zip(links.into_iter().map(Option::unwrap)).zip(0..) {
        // The plain store refuses every seventh request.
        let image = (0..2).find_map(|_| block_on(fetch(&replica, &first.url)));
        assert_eq!(image, Some(png(seed)), "{pointer:?}");
        assert!(time_left(&first) <= TimeDelta::minutes(15));
        assert!(!format!("{first:?}").contains(&first.url));
        // A term may end between any two of them, and only once.
        let [second, third] = [&replica, &blobtend].map(|it| link(it, pointer));
        assert!(first == second || second == third);
    }
    let mut empty = pointers[0].clone();
    empty.key = None;
    assert_eq!(block_on(blobtend.link(&empty)).unwrap(), None);
}

fn a_link_that_is_altered_or_has_expired_is_refused(world: &World) {
    let (blobtend, hasty) = (world.library(), block_on(Blobtend::open(lasting(world, "2s"))).unwrap());
    let pointer = upload(&blobtend, 1);
    let (mut url, brief) = (link(&blobtend, &pointer).url, link(&hasty, &pointer));
    assert_eq!(block_on(fetch(&blobtend, &url)), Some(png(1)));

    let at = url[..url.len() - 10].rfind(|c: char| c.is_ascii_lowercase()).unwrap();
    url.replace_range(at..=at, if &url[at..=at] == "a" { "b" } else { "a" });

    assert_eq!(block_on(fetch(&blobtend, &url)), None);
    eventually("the link has expired", || time_left(&brief) < TimeDelta::seconds(-1));
    assert_eq!(block_on(fetch(&blobtend, &brief.url)), None);
    if brief.url.starts_with('/') {
        assert!(matches!(block_on(blobtend.follow_link(token(&brief))), Err(Error::LinkExpired)));
    }
}

#[test]
fn an_own_link_is_good_only_as_it_is_for_its_purpose_and_on_its_database() {
    let world = World::local();
    let (blobtend, stranger) = (world.library(), world.stranger().library());
    let link = link(&blobtend, &upload(&blobtend, 1));
    let token = token(&link);
    block_on(async {
        let upload = blobtend.avatar(&"42".parse().unwrap()).start_direct_upload().await.unwrap();
        let flipped = (0..token.len()).map(|at| {
            let other = if &token[at..=at] == "A" { "B" } else { "A" };
            format!("{}{other}{}", &token[..at], &token[at + 1..])
        });
        let cut = (0..token.len()).map(|at| token[..at].to_owned());
        let others = [format!("{token}A"), "é/..".to_owned(), upload.url.replace("/links/", "")];
        for bad in flipped.chain(cut).chain(others) {
            assert!(matches!(blobtend.follow_link(&bad).await, Err(Error::BadLink)), "{bad}");
        }
        assert!(matches!(blobtend.staging_link(token).await, Err(Error::BadLink)));
        assert!(matches!(stranger.follow_link(token).await, Err(Error::BadLink)));
        assert_eq!(Some(blobtend.follow_link(token).await.unwrap().1), link.expires_at);
    });
}

#[test]
fn an_own_link_outlives_a_replacement_and_not_an_erase_even_if_the_bytes_do() {
    let world = World::new(Engine::Sqlite, Backend::S3);
    let blobtend = block_on(Blobtend::open(Settings { own_links: true, ..world.settings() })).unwrap();
    let first = upload(&blobtend, 1);
    let link = link(&blobtend, &first);
    upload(&blobtend, 2);
    assert_eq!(block_on(fetch(&blobtend, &link.url)), Some(png(1)));

    block_on(blobtend.erase(&first.owner, &Control::default())).unwrap();
    world.store.put(first.key.unwrap().as_str(), png(1));

    assert!(matches!(block_on(blobtend.follow_link(token(&link))), Err(Error::Missing(_))));
}

#[test]
fn links_that_would_last_longer_than_the_store_allows_are_refused_at_the_start() {
    let world = World::new(Engine::Sqlite, Backend::S3);
    let open = |lifetime| {
        block_on(Blobtend::open(Settings { retention: "30d".parse().ok(), ..lasting(&world, lifetime) }))
    };
    for database_exists in [false, true] {
        let error = open("7d 1s").unwrap_err();
        assert!(error.kind() == ErrorKind::BadInput && error.to_string().contains("at most 7d"), "{error}");
        assert_eq!(world.database.exists(), database_exists);
        open("7d").unwrap();
    }
}

#[test]
fn no_link_outlasts_the_retention_unless_that_is_allowed() {
    let world = World::local();
    let open = |settings| block_on(Blobtend::open(settings));
    assert!(matches!(open(lasting(&world, "8d")), Err(Error::LinksOutlastImages { .. })));
    let blobtend = open(lasting(&world, "1d")).unwrap();
    let pointer = upload(&blobtend, 1);
    assert!(time_left(&link(&blobtend, &pointer)) > TimeDelta::hours(11));

    block_on(blobtend.set_retention("1h".parse().unwrap())).unwrap();

    assert!(time_left(&link(&blobtend, &pointer)) <= TimeDelta::hours(1));
    assert_eq!(open(lasting(&world, "1d")).unwrap_err().kind(), ErrorKind::BadInput);
    let allowed = open(Settings { allow_short_retention: true, ..lasting(&world, "1d") }).unwrap();
    assert!(time_left(&link(&allowed, &pointer)) > TimeDelta::hours(11));
}

#[test]
fn a_public_url_makes_links_permanent_here_at_once_and_elsewhere_soon() {
    let world = World::local();
    let (blobtend, replica) = (world.library(), world.library());
    let mut pointer = upload(&blobtend, 1);
    pointer.key = "old/é 5%+#?.png".parse().ok();
    assert!([&blobtend, &replica].iter().all(|it| link(it, &pointer).expires_at.is_some()));
    let base: PublicUrl = "https://cdn.example.com/media/".parse().unwrap();

    block_on(blobtend.set_public_url(Some(base.clone()))).unwrap();

    let url = "https://cdn.example.com/media/old/%C3%A9%205%25%2B%23%3F.png".to_owned();
    let public = Link { url, expires_at: None };
    assert_eq!(link(&blobtend, &pointer), public);
    assert_eq!(block_on(replica.config()).unwrap().public_url, Some(base));
    eventually("the replica follows", || link(&replica, &pointer) == public);
    block_on(blobtend.set_public_url(None)).unwrap();
    assert!(link(&blobtend, &pointer).expires_at.is_some());
}

#[test]
fn a_public_url_is_a_plain_web_address() {
    let bad = "|cdn.example.com|/media|ftp://a|https:a|https://|https://me:hunter2@a|https://me:1/hunter2@a|https://a/?b|https://a/#|https://a/ b";
    for text in bad.split('|') {
        let error = text.parse::<PublicUrl>().unwrap_err().to_string();
        assert!(error.contains("public URL") && !error.contains("hunter2"), "{text}");
    }
}
