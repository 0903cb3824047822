//! The keys that an import's cell can mean. An input's lines are a cell and a prefix.

#![no_main]

// As in `tables.rs`.
#[path = "../../src/adopt/import/reference.rs"]
mod reference;

use blobtend_domain::{ObjectKey, Prefix, Shape};
use blobtend_storage::{Place, StoreLocation, url_path};
use reference::{Reading, References, host_of, shown};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (cell, prefix) = input.split_once('\n').unwrap_or((input, ""));
    let place =
        Place { store: StoreLocation::S3("bucket".into()), prefix: prefix.parse().unwrap_or_default() };
    let [absolute, relative] = [false, true].map(|relative| References { place: &place, relative });

    for (_, key) in absolute.keys(cell).into_iter().chain(relative.keys(cell)) {
        assert!(can_be_selected(&key, &place.prefix));
    }

    // However an application writes a key down, an import must find it.
    let key = format!("{}{cell}", place.prefix.as_str()).parse();
    if let Some(key) = key.ok().filter(|key| can_be_selected(key, &place.prefix)) {
        let plainly = (Reading::Plain, key.clone());
        assert!(absolute.keys(key.as_str()).contains(&plainly));
        assert!(relative.keys(cell).contains(&plainly));
        assert!(absolute.keys(&format!("https://cdn.example/{}?v=3", url_path(&key))).contains(&plainly));
    }

    // Nothing in a URL's path makes it another site's.
    assert_eq!(host_of(&format!("https://cdn.example/{cell}")), host_of("//CDN.example"));

    // Another secret in the same place changes nothing in a report, so neither is in it.
    let report = |secret| shown(&format!("https://user:{secret}@host/{cell}?signature={secret}"));
    assert_eq!(report("hunter2"), report("swordfish"));
    assert!(!shown(cell).contains(char::is_control));
});

fn can_be_selected(key: &ObjectKey, prefix: &Prefix) -> bool {
    prefix.contains(key)
        && !key.as_str().contains("/.blobtend/")
        && matches!(prefix.shape_of(key.as_str()), Shape::Upload(_) | Shape::Foreign)
}
