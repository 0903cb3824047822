//! `audit verify --file`. An input is an export, and then takes the place of a true one's events.

#![no_main]

use std::sync::LazyLock;

use blobtend::{Audit, ChainHead};
use serde_json::{Value, json};

/// The fixture's first three events, as an export of their own.
struct Genuine {
    header: String,
    events: Vec<Value>,
    head: ChainHead,
}

static GENUINE: LazyLock<Genuine> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/v1/sqlite/export.jsonl");
    let export = std::fs::read_to_string(path).unwrap();
    let start: String = export.split_inclusive('\n').take(4).collect();
    let (Audit { log, head, .. }, (_, lines)) =
        (Audit::of_export(start.as_bytes(), None).unwrap(), start.split_once('\n').unwrap());
    let header = format!("{}\n", json!({ "blobtend_export": 1, "log": log, "position": 3 }));
    let genuine = Genuine { header, events: values(lines.as_bytes()), head };
    assert!(genuine.passes_with(lines.as_bytes()));
    genuine
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(audit) = Audit::of_export(input, None) {
        assert_eq!(audit.ok, audit.finding_count == 0);
    }
    if GENUINE.passes_with(input) {
        assert_eq!(values(input), GENUINE.events);
    }
});

impl Genuine {
    fn passes_with(&self, events: &[u8]) -> bool {
        let trailer = format!("\n{}", json!({ "events": 3, "head": self.head }));
        let export = [self.header.as_bytes(), events, trailer.as_bytes()].concat();
        Audit::of_export(&export[..], Some(self.head)).unwrap().ok
    }
}

fn values(lines: &[u8]) -> Vec<Value> {
    let lines = lines.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let mut values: Vec<Value> = lines.map(|line| serde_json::from_slice(line).unwrap()).collect();
    // A null may be left out.
    for event in values.iter_mut().filter_map(Value::as_object_mut) {
        event.retain(|_, value| !value.is_null());
    }
    values
}
