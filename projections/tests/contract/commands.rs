//! Short ways to write commands and to read what they did.

use blobtend_domain::{
    Check, Command, Content, Digest, Expected, Grounds, Nominee, ObjectKey, OwnerId, Revision, Sharing, Slot,
    Time, Verification,
};
use blobtend_projections::{Database, Due, Metadata, Outcome, Recorded, Request};
use chrono::TimeDelta;

/// That of every object here.
pub const SIZE: u64 = 10;

pub fn day(number: i64) -> Time {
    "2030-01-01T00:00:00.123456Z".parse::<Time>().unwrap() + TimeDelta::days(number)
}

pub fn owner(id: &str) -> OwnerId {
    id.parse().unwrap()
}

pub fn key(name: &str) -> ObjectKey {
    name.parse().unwrap()
}

pub fn at(revision: u64) -> Expected {
    Expected::Revision(Revision(revision))
}

pub fn object(name: &str) -> Verification {
    let content = Content { content_type: "image/png".into(), width: 2, height: 3, sha256: Digest::of(name) };
    Verification {
        key: key(name),
        size: SIZE,
        etag: Some("etag".into()),
        check: Check::Head,
        content: Some(content),
    }
}

pub fn request(id: &str, command: Command) -> Request {
    Request { owner: owner(id), command, metadata: Metadata::new("tester".parse().unwrap()), once: None }
}

pub fn upload(id: &str, name: &str, expected: Expected) -> Request {
    request(id, Command::Upload { object: object(name), slot: Slot::default(), expected, erasures: 0 })
}

pub fn select(id: &str, name: &str) -> Request {
    request(id, Command::Select { object: object(name), slot: Slot::default(), expected: Expected::Any })
}

pub fn clear(id: &str) -> Request {
    request(id, Command::Clear { slot: Slot::default(), expected: Expected::Any, legacy: None })
}

pub fn erase(id: &str) -> Request {
    request(id, Command::Erase { run: None, legacy: None })
}

/// With no window to wait for.
pub fn delete(id: &str, names: &[&str], grounds: Grounds) -> Request {
    let nominees = names.iter().map(|name| nominee(name, SIZE, grounds)).collect();
    let (retention, sharing) = ("0s".parse().unwrap(), Sharing::Exclusive);
    request(id, Command::Delete { nominees, retention, sharing, run: 1, judged_at: day(0) })
}

pub fn entry(name: &str) -> Due {
    Due { key: key(name), round: 1, attempts: 0, seen: true, to_trash: true }
}

/// How many entries that ended, and their bytes.
pub async fn finish(database: &Database, entries: &[Due], answer: &str, run: i64) -> (u64, u64) {
    let finished = database.finish_removals(&entries.iter().collect::<Vec<_>>(), answer, run).await.unwrap();
    (finished.count, finished.bytes)
}

pub fn nominee(name: &str, size: u64, grounds: Grounds) -> Nominee {
    Nominee { key: key(name), size, grounds, seen: true, etag: None }
}

pub fn delete_unrecorded(id: &str, names: &[&str]) -> Request {
    delete(id, names, Grounds::Unrecorded { modified: Time::UNIX_EPOCH })
}

/// Executes one batch. A command may be refused, but not fail.
pub async fn execute(database: &Database, requests: &[Request]) -> Vec<Outcome> {
    database.execute(requests).await.into_iter().map(Result::unwrap).collect()
}

pub async fn log(database: &Database) -> Vec<Recorded> {
    database.events_after(0, usize::MAX).await.unwrap()
}

/// The default slot's key, or "" if it has none, and its revision.
pub async fn pointer(database: &Database, id: &str) -> (String, u64) {
    let pointer = database.pointer(&owner(id), &Slot::default()).await.unwrap();
    (pointer.key.map(|key| key.to_string()).unwrap_or_default(), pointer.revision.0)
}

pub async fn queued(database: &Database) -> Vec<String> {
    database.queue("", usize::MAX).await.unwrap().iter().map(|entry| entry.key.to_string()).collect()
}
