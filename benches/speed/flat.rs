//! Work that should take no longer on a large database than on a small one.

use blobtend::{Blobtend, Control, ObjectKey, OwnerId, Slot};
use blobtend_testkit::png;
use serde_json::json;

use crate::service::Service;
use crate::{Figure, Rig, Store, Target};

pub async fn measure(large: &Rig<'_>) {
    let bucket = large.bucket.at_most(large.setup.sized(10_000, 100));
    let small = Rig::filled(**large, bucket, Store::simulated()).await;
    large.start();
    // The store's delay is the same at both sizes, and would hide the database's.
    large.store.set_latency(0);
    let services = (Service::start(&small).await, Service::start(large).await);
    let (mut on_small, mut on_large) = (Vec::new(), Vec::new());
    for n in 0..large.setup.sized(7, 2) {
        on_small.push(round(&small, &services.0, n).await);
        on_large.push(round(large, &services.1, n).await);
    }
    for (on_small, on_large) in Figure::of_rounds(on_small).into_iter().zip(Figure::of_rounds(on_large)) {
        let name = format!("{}, {} objects", on_large.name, large.bucket.keys);
        let on_small = on_small.named(format!("The same, {} objects", bucket.keys));
        large.record(&on_large.named(name), Some(&on_small), &[Target::Within(2.0)]);
    }
}

/// An owner to ask about. Each interface adds one, and erases it in the end.
struct Probe {
    owner: OwnerId,
    key: ObjectKey,
}

async fn round(rig: &Rig<'_>, service: &Service, n: u32) -> Vec<Figure> {
    let blobtend = rig.open().await;
    let probe = async |interface| {
        let owner: OwnerId = format!("probe{n}{interface}").parse().unwrap();
        Probe { key: blobtend.avatar(&owner).upload(png(n)).await.unwrap().key.unwrap(), owner }
    };
    let mut figures = library(&blobtend, probe("library").await).await;
    figures.extend(http(service, probe("http").await).await);
    let probe = probe("cli").await;
    blobtend.close().await;
    figures.extend(console(service, &probe).await);
    figures.extend(cli(rig, probe));
    figures
}

async fn library(blobtend: &Blobtend, Probe { owner, key }: Probe) -> Vec<Figure> {
    let owners = Vec::from_iter(hundred_owners(&owner).map(|owner| owner.parse().unwrap()));
    let pointer = async { assert_eq!(blobtend.avatar(&owner).pointer().await.unwrap().key.unwrap(), key) };
    let lookup = async {
        let pointers = blobtend.pointers(&owners, &Slot::default()).await.unwrap();
        assert_eq!(pointers[99].key.as_ref(), Some(&key));
    };
    let history = async { assert_eq!(blobtend.history(&owner).await.unwrap().len(), 3) };
    let erase =
        async { assert_eq!(blobtend.erase(&owner, &Control::default()).await.unwrap().counts.removed, 1) };
    vec![
        Figure::of_call(pointer).await.named("Library: pointer"),
        Figure::of_call(lookup).await.named("Library: lookup of 100"),
        Figure::of_call(history).await.named("Library: history"),
        Figure::of_call(erase).await.named("Library: erase"),
    ]
}

async fn http(service: &Service, Probe { owner, key }: Probe) -> Vec<Figure> {
    let (mut client, mut figures) = (service.client().await, Vec::new());
    let owners = json!({ "owners": Vec::from_iter(hundred_owners(&owner)) }).to_string();
    for (name, line, body, expected) in [
        ("pointer", format!("GET /v1/avatars/{owner}"), "", key.as_str()),
        ("lookup of 100", "POST /v1/lookup".into(), &owners, key.as_str()),
        ("history", format!("GET /v1/avatars/{owner}/history"), "", key.as_str()),
        ("erase", format!("POST /v1/avatars/{owner}/erase"), "", r#""removed":1,"#),
    ] {
        let figure = Figure::of_call(client.expect(&line, body.as_bytes(), expected)).await;
        figures.push(figure.named(format!("HTTP: {name}")));
    }
    figures
}

fn hundred_owners(last: &OwnerId) -> impl Iterator<Item = String> {
    (0..99).map(|n| (n * 97).to_string()).chain([last.to_string()])
}

async fn console(service: &Service, Probe { owner, key }: &Probe) -> Vec<Figure> {
    let (mut browser, mut figures) = (service.sign_in().await, Vec::new());
    for (page, path, expected) in [
        ("overview", String::new(), "Latest changes"),
        ("history", "/history".into(), "<li value="),
        ("search", "/search?q=prob".into(), owner.as_str()),
        ("owner", format!("/owner?id={owner}"), "revision 1"),
        ("key", format!("/key?name={key}"), "Its life"),
        ("runs", "/runs".into(), r#"href="/console/runs/"#),
        ("run", "/runs/1".into(), "Run 1,"),
        ("queue", "/queue".into(), "Removal queue"),
    ] {
        let figure = Figure::of_call(browser.expect(&format!("GET /console{path}"), &[], expected)).await;
        figures.push(figure.named(format!("Console: {page}")));
    }
    figures
}

fn cli(rig: &Rig, Probe { owner, key }: Probe) -> impl Iterator<Item = Figure> {
    let commands = [
        // The retention window keeps the orphans, so this is the cost of finding that nothing is due.
        ("sweep", String::new(), json!({ "removed": 0, "failed": 0 })),
        ("show", format!(" {owner}"), json!({ "key": key, "revision": 1 })),
        ("status", String::new(), json!({ "live": rig.live + 1 })),
        ("history", format!(" {owner}"), json!({ "0/owner": owner, "2/owner": owner })),
        ("explain", format!(" {key}"), json!({ "verdict": "live", "owner": owner })),
        ("erase", format!(" {owner} --yes"), json!({ "removed": 1 })),
    ];
    commands
        .into_iter()
        .map(|(name, args, expected)| rig.run(&format!("{name}{args}"), expected).named(format!("`{name}`")))
}
