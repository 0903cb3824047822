//! The steps with which most scenarios begin or end.

use blobtend::StoredUpload;
use blobtend_testkit::png;
use serde_json::{Value, json};

use super::{World, block_on, unknown_key};

impl World {
    /// Writes an image unlike any other, and returns the file's name.
    pub fn image(&self) -> String {
        let seed = rand::random();
        let name = format!("{seed}.png");
        self.write(&name, png(seed));
        name
    }

    /// Uploads a new image, and returns its key.
    #[track_caller]
    pub fn upload(&self, owner: &str) -> String {
        self.run(format!("upload '{owner}' {}", self.image())).key()
    }

    /// An upload that has stored its bytes and not committed.
    pub fn stalled_upload(&self, owner: &str) -> StoredUpload {
        let avatar = self.library().avatar(&owner.parse().unwrap());
        block_on(async { avatar.begin_upload().await?.store(png(rand::random())).await }).unwrap()
    }

    /// Plants an object that the log does not know, as old as the store allows.
    pub fn plant_unknown(&self, owner: &str) -> String {
        let key = unknown_key(owner);
        self.store.put(&key, png(0));
        self.store.backdate(&key);
        key
    }

    /// Does something with the database's clock set back.
    pub fn days_ago<T>(&self, days: i64, action: impl FnOnce() -> T) -> T {
        self.database.shift_clock(-days);
        let result = action();
        self.database.shift_clock(0);
        result
    }

    /// Uploads `N` images a year ago: all but the last are orphans by now.
    pub fn uploads_long_ago<const N: usize>(&self, owner: &str) -> [String; N] {
        self.days_ago(365, || std::array::from_fn(|_| self.upload(owner)))
    }

    /// Asserts that the owner's pointer names this key, and that its verified bytes download.
    #[track_caller]
    pub fn serves(&self, owner: &str, key: &str) {
        self.run(format!("download '{owner}' -o served")).exits(0).with(json!({ "key": key }));
    }

    /// A key's line in what a run wrote with `--report report`.
    #[track_caller]
    pub fn reported(&self, key: &str) -> Value {
        let report = String::from_utf8(self.read("report")).unwrap();
        let mut lines = report.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let Some(line) = lines.find(|line| line["key"] == key) else { panic!("{key} is not in:\n{report}") };
        line
    }

    /// Asserts that [that line](Self::reported) has this verdict, and these words in its reason.
    #[track_caller]
    pub fn reports(&self, key: &str, verdict: &str, words: &str) {
        let line = self.reported(key);
        let is_right = line["verdict"] == verdict && line["reason"].as_str().unwrap().contains(words);
        assert!(is_right, "expected {verdict} and {words:?} in {line}");
    }

    pub fn history(&self, owner: &str) -> Vec<Value> {
        serde_json::from_value(self.run(format!("history '{owner}'")).exits(0).json()).unwrap()
    }

    /// The keys that the owner's history has a `Deleted` for, oldest event first.
    pub fn deleted(&self, owner: &str) -> Vec<String> {
        let deletions = self.history(owner).into_iter().filter(|event| event["type"] == "Deleted");
        deletions.map(|event| event["key"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn has_deleted_nothing(&self, owner: &str) {
        assert_eq!(self.deleted(owner), [""; 0]);
    }
}
