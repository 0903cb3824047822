//! The keys that a table's value could mean. A listing then says which of them exist.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use blobtend_domain::{ObjectKey, Prefix, Shape};
use blobtend_storage::Place;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Deeper keys can be named exactly, but are not looked for inside a longer path.
const MAX_DEPTH: usize = 32;
/// Of the quoted strings in one value.
const MAX_STRINGS: usize = 16;

/// How plain a reading is. The plainest one that exists wins, and a tie is ambiguous.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Reading {
    Plain,
    /// Right only if a cell was padded or normalised, a URL was not encoded, or a backslash is a slash.
    Loose,
    /// Too much of a guess to import, and enough to protect.
    Guess,
}

pub(super) struct References<'a> {
    pub place: &'a Place,
    /// Values leave out the prefix.
    pub relative: bool,
}

impl References<'_> {
    /// The keys under the prefix that a value could mean, plainest first.
    pub fn keys(&self, value: &str) -> Vec<(Reading, ObjectKey)> {
        let mut names = Vec::new();
        self.add_value(value, Reading::Plain, &mut names);
        if value.contains('\\') {
            self.add_value(&with_slashes(value), Reading::Loose, &mut names);
        }
        // JSON, an HTML attribute, or a list.
        if value.contains(['"', '\'']) {
            let strings = value.split(['"', '\'']).filter(|string| string.contains(['/', '\\', '.']));
            for string in strings.take(MAX_STRINGS) {
                self.add_value(&with_slashes(string.trim_end_matches('\\')), Reading::Guess, &mut names);
            }
        }
        // Some editors and disks compose or decompose accents.
        for (name, reading) in names.clone().into_iter().filter(|(name, _)| !name.is_ascii()) {
            names.extend(
                [name.nfc().collect(), name.nfd().collect()].map(|form| (form, reading.max(Reading::Loose))),
            );
        }
        names.sort();
        names.dedup_by(|a, b| a.0 == b.0);
        let mut keys: Vec<_> = names
            .into_iter()
            .filter_map(|(name, reading)| Some((reading, selectable(&self.place.prefix, name)?)))
            .collect();
        keys.sort();
        keys
    }

    /// No reading of it is plainer than `plain`.
    fn add_value(&self, value: &str, plain: Reading, names: &mut Vec<(String, Reading)>) {
        let loose = plain.max(Reading::Loose);
        let trimmed = value.trim();
        if let Some(rest) = after_host(trimmed) {
            let path = rest.split(['?', '#']).next().unwrap_or(rest);
            // S3's own URLs write a space as `+`.
            for path in [path.to_owned(), path.replace('+', " ")] {
                self.add_path(&percent_decode_str(&path).decode_utf8_lossy(), plain, names);
            }
            self.add_path(path, loose, names);
            self.add_path(rest, loose, names);
            // A key's first folder can be named by spaces alone.
            if trimmed != value {
                self.add(value, plain, names);
            }
        } else {
            self.add(value, plain, names);
            self.add(trimmed, loose, names);
            if let Some((path, _)) = trimmed.split_once('?') {
                self.add(path, loose, names);
            }
            if trimmed.contains('%') {
                self.add(&percent_decode_str(trimmed).decode_utf8_lossy(), Reading::Guess, names);
            }
            if !trimmed.starts_with(self.place.prefix.as_str()) {
                self.add_path(trimmed, Reading::Guess, names);
            }
        }
    }

    /// A path may start with the bucket's name, an API's route or a CDN's folder.
    fn add_path(&self, path: &str, reading: Reading, names: &mut Vec<(String, Reading)>) {
        self.add(path, reading, names);
        let (prefix, bucket) = (self.place.prefix.as_str(), self.place.store.bucket());
        for (slash, _) in path.rmatch_indices('/').take(MAX_DEPTH) {
            let (before, rest) = (&path[..slash], &path[slash + 1..]);
            let folder = before.strip_suffix("/o").unwrap_or(before).rsplit('/').next();
            let is_anchored =
                bucket.is_some() && folder == bucket || !prefix.is_empty() && rest.starts_with(prefix);
            names.push((rest.to_owned(), if is_anchored { reading } else { Reading::Guess }));
        }
    }

    fn add(&self, name: &str, reading: Reading, names: &mut Vec<(String, Reading)>) {
        let prefix = self.place.prefix.as_str();
        if !self.relative {
            names.push((name.to_owned(), reading));
        }
        if self.relative || !name.starts_with(prefix) {
            names.push((format!("{prefix}{name}"), if self.relative { reading } else { Reading::Guess }));
        }
        if self.relative {
            names.push((name.to_owned(), Reading::Guess));
        }
    }
}

/// The name as a key that a slot could point at. No database's marks and seals are.
pub(super) fn selectable(prefix: &Prefix, name: String) -> Option<ObjectKey> {
    let key = ObjectKey::try_from(name).ok().filter(|key| prefix.contains(key))?;
    let is_image = matches!(prefix.shape_of(key.as_str()), Shape::Upload(_) | Shape::Foreign);
    (is_image && !key.as_str().contains("/.blobtend/")).then_some(key)
}

/// Windows parts a path with backslashes, which a shell may double. JSON may put one before a slash.
fn with_slashes(value: &str) -> String {
    value.replace(r"\\", r"\").replace(r"\/", "/").replace('\\', "/")
}

/// A hash of a web address's host.
pub(super) fn host_of(value: &str) -> Option<u64> {
    let (scheme, rest) = authority(value.trim())?;
    let host = rest.split(['/', '?', '#']).next()?.to_ascii_lowercase();
    let is_web = ["", "http:", "https:"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    is_web.then(|| BuildHasherDefault::<DefaultHasher>::default().hash_one(host))
}

/// What follows the host of a URL, or the first slash of a path.
fn after_host(value: &str) -> Option<&str> {
    match authority(value) {
        Some((_, rest)) => Some(rest.split_once('/').map_or("", |(_, path)| path)),
        None => value.strip_prefix('/'),
    }
}

/// A URL's scheme with its colon, which may be empty, and what follows the two slashes.
fn authority(value: &str) -> Option<(&str, &str)> {
    value
        .split_once("//")
        .filter(|(scheme, _)| scheme.is_empty() || scheme.ends_with(':') && !scheme.contains('/'))
}

/// A value as a report may show it: short, on one line, and without a signature or a password.
pub(super) fn shown(value: &str) -> String {
    let value = value.split_once('?').map_or_else(|| value.to_owned(), |(path, _)| format!("{path}?…"));
    let login = authority(&value)
        .and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'))
        .map(|(login, _)| login);
    let value = login.map_or_else(|| value.clone(), |login| value.replacen(login, "…", 1));
    value.chars().take(300).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(prefix: &str, relative: bool, value: &str, up_to: Reading) -> Vec<String> {
        let place = Place { store: "s3://bucket".parse().unwrap(), prefix: prefix.parse().unwrap() };
        let keys = References { place: &place, relative }.keys(value);
        keys.into_iter().filter(|(reading, _)| *reading <= up_to).map(|(_, key)| key.to_string()).collect()
    }

    #[test]
    fn a_url_maps_by_its_path_whatever_its_host() {
        for url in [
            "https://s3.eu-west-1.amazonaws.com/bucket/avatars/1/a%20%C3%A9.jpg",
            "https://bucket.s3.amazonaws.com/avatars/1/a%20%C3%A9.jpg?X-Amz-Signature=a/b",
            "http://user:password@127.0.0.1:9000/bucket/avatars/1/a%20é.jpg#top",
            "//cdn.example/media/v2/avatars/1/a%20é.jpg",
            "/avatars/1/a%20é.jpg?v=3",
            "s3://bucket/avatars/1/a é.jpg",
            "https://storage.example/v0/b/bucket/o/avatars%2F1%2Fa%20é.jpg?alt=media",
        ] {
            assert_eq!(readings("avatars", false, url, Reading::Plain), ["avatars/1/a é.jpg"], "{url}");
        }
    }

    #[test]
    fn a_key_is_never_decoded() {
        assert_eq!(
            readings("avatars", false, "avatars/a%20b+c#d.jpg", Reading::Loose),
            ["avatars/a%20b+c#d.jpg"]
        );
    }

    #[test]
    fn a_key_that_looks_like_a_padded_path_is_still_itself() {
        assert_eq!(
            readings("avatars", true, " /a.jpg", Reading::Plain),
            ["avatars/ /a.jpg", "avatars/a.jpg"]
        );
    }

    #[test]
    fn a_plus_in_a_url_can_be_a_space() {
        assert_eq!(
            readings("avatars", false, "https://h/avatars/a+b", Reading::Plain),
            ["avatars/a b", "avatars/a+b"]
        );
    }

    #[test]
    fn a_value_without_the_prefix_is_only_a_guess_unless_declared_relative() {
        for value in ["1/a.jpg", "https://cdn.example/1/a.jpg"] {
            assert_eq!(readings("avatars", false, value, Reading::Loose), [""; 0]);
            assert_eq!(readings("avatars", false, value, Reading::Guess), ["avatars/1/a.jpg"]);
            assert_eq!(readings("avatars", true, value, Reading::Plain), ["avatars/1/a.jpg"]);
        }
    }

    #[test]
    fn in_a_whole_store_only_the_buckets_name_may_be_dropped() {
        assert_eq!(
            readings("/", false, "https://h/bucket/1/a.jpg", Reading::Loose),
            ["1/a.jpg", "bucket/1/a.jpg"]
        );
        assert_eq!(readings("/", false, "https://h/1/a.jpg", Reading::Loose), ["1/a.jpg"]);
    }

    #[test]
    fn blobtends_own_files_cannot_be_meant() {
        for key in ["avatars/.blobtend/marks/a", "avatars/teams/.blobtend/seals/a"] {
            assert_eq!(readings("avatars", false, key, Reading::Guess), [""; 0]);
        }
    }

    #[test]
    fn a_report_shows_no_signature_and_no_password() {
        assert_eq!(shown("https://me:secret@h/a@b.jpg?sig=secret"), "https://…@h/a@b.jpg?…");
    }
}
