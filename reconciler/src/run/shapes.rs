//! Sums up foreign keys by shape, so that an operator sees which key patterns to add.

use std::collections::HashMap;
use std::sync::LazyLock;

use blobtend_domain::Prefix;
use regex::{Regex, escape};
use serde::{Deserialize, Serialize};

const MAX_TRACKED: usize = 1_000;
const MAX_SHOWN: usize = 12;
const EXAMPLES: usize = 3;
const ANY_NAME: &str = "[^/]+";

/// Ids, most specific first. Each is also the pattern that stands for it.
const IDS: [&str; 3] = ["[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[0-9a-f]{16,}", "[0-9]+"];
static ANY_ID: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&IDS.join("|")).ok());

/// Foreign keys that look alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForeignShape {
    /// Fits every key of the shape, and can be given to `claim --key-pattern`.
    pub pattern: String,
    /// How many keys have it.
    pub count: u64,
    /// Their total size.
    pub bytes: u64,
    /// A few of them.
    pub examples: Vec<String>,
}

/// Keys are grouped by depth, ids and extension. A part without an id stays literal as long as the
/// whole group agrees on it.
#[derive(Default)]
pub(crate) struct Shapes(HashMap<Vec<Option<String>>, (Vec<String>, ForeignShape)>);

impl Shapes {
    pub fn add(&mut self, prefix: &Prefix, name: &str, size: u64) {
        let inside = name.strip_prefix(prefix.as_str()).unwrap_or(name);
        let dot = inside.rfind('.').filter(|dot| inside.len() - dot <= 6 && !inside[*dot..].contains('/'));
        let (stem, extension) = inside.split_at(dot.unwrap_or(inside.len()));
        let signature: Vec<_> = stem.split('/').map(with_ids).chain([Some(escape(extension))]).collect();
        if self.0.len() == MAX_TRACKED && !self.0.contains_key(&signature) {
            return;
        }
        let parts = stem
            .split('/')
            .chain([""])
            .zip(&signature)
            .map(|(part, ids)| ids.clone().unwrap_or_else(|| escape(part)));
        let parts: Vec<_> = parts.collect();
        let empty = || ForeignShape { pattern: String::new(), count: 0, bytes: 0, examples: Vec::new() };
        let (common, shape) = self.0.entry(signature).or_insert_with(|| (parts.clone(), empty()));
        for (common, _) in common.iter_mut().zip(&parts).filter(|(common, part)| common != part) {
            ANY_NAME.clone_into(common);
        }
        shape.count += 1;
        shape.bytes = shape.bytes.saturating_add(size);
        if shape.examples.len() < EXAMPLES {
            shape.examples.push(name.to_owned());
        }
    }

    /// The commonest shapes first.
    pub fn summary(self, prefix: &Prefix) -> Vec<ForeignShape> {
        let finish = |(mut parts, shape): (Vec<String>, ForeignShape)| {
            let extension = parts.pop().unwrap_or_default();
            ForeignShape {
                pattern: format!("{}{}{extension}", escape(prefix.as_str()), parts.join("/")),
                ..shape
            }
        };
        let mut shapes: Vec<_> = self.0.into_values().map(finish).collect();
        shapes.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.pattern.cmp(&b.pattern)));
        shapes.truncate(MAX_SHOWN);
        shapes
    }
}

/// A part's pattern, if it has ids that stand on their own: `42_thumb`, but not `x7k2`.
fn with_ids(part: &str) -> Option<String> {
    let (mut pattern, mut done) = (String::new(), 0);
    for id in ANY_ID.as_ref()?.find_iter(part) {
        let (before, after) = (&part[..id.start()], &part[id.end()..]);
        if before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric) {
            return None;
        }
        let kind = if id.as_str().contains('-') {
            IDS[0]
        } else if id.len() >= 16 {
            IDS[1]
        } else {
            IDS[2]
        };
        pattern.extend([escape(&before[done..]).as_str(), kind]);
        done = id.end();
    }
    (done > 0).then(|| pattern + &escape(&part[done..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::KeyPatterns;

    #[test]
    fn keys_are_summed_up_as_patterns_that_fit_them() {
        let names = [
            "avatars/1/0123456789abcdef0123_thumb.jpg",
            "avatars/22/fedcba9876543210fedc_thumb.jpg",
            "avatars/333/0000000000000000aaaa_thumb.jpg",
            "avatars/old/ann (x).png",
            "avatars/old/bob7é.png",
            "avatars/README",
        ];
        let mut shapes = Shapes::default();
        names.iter().for_each(|name| shapes.add(&Prefix::default(), name, 10));
        let summary = shapes.summary(&Prefix::default());

        let seen: Vec<_> = summary.iter().map(|shape| (shape.pattern.as_str(), shape.count)).collect();
        let thumbnails = r"avatars/[0-9]+/[0-9a-f]{16,}_thumb\.jpg";
        assert_eq!(seen, [(thumbnails, 3), (r"avatars/old/[^/]+\.png", 2), ("avatars/README", 1)]);
        for shape in summary {
            let patterns = KeyPatterns(vec![shape.pattern.parse().unwrap()]);
            assert!(shape.examples.iter().all(|name| patterns.owner_of(name).is_some()));
        }
    }
}
