//! Verifying and exporting the log, beside the time that it takes to read it out.

use serde_json::json;

use crate::{Figure, Rig, Target};

pub async fn measure(rig: &Rig<'_>, repeats: usize) {
    let blobtend = rig.open().await;
    let events = blobtend.raw_database().head().await.unwrap().position;
    blobtend.close().await;
    rig.start();
    let run = |args: &str| rig.run(args, json!({ "events": events, "finding_count": 0 }));
    let name = |work: &str| format!("`{work}`, {events} events");
    let (theirs, ours): (Vec<_>, Vec<_>) =
        (0..repeats).map(|_| (rig.read_events_out(events), run("audit verify"))).unzip();
    let theirs = rig.has_baselines().then(|| theirs.into_iter().flatten().collect::<Figure>());
    rig.record(&Figure::from_iter(ours).named(name("audit verify")), theirs.as_ref(), &[Target::Within(5.0)]);
    rig.record(&run("audit export -o log.jsonl").named(name("audit export")), theirs.as_ref(), &[]);
    rig.record(&run("audit verify --file log.jsonl").named(name("audit verify --file")), None, &[]);
    std::fs::remove_file(rig.scratch.file("log.jsonl")).unwrap();
}
