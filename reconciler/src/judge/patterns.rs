//! An application's own key shapes, which a claim can declare to count as blobtend's.

use std::{fmt, str::FromStr};

use blobtend_domain::{Invalid, ObjectKey, OwnerId, serde_as_text};
use blobtend_projections::Setting;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// A regular expression for whole keys, prefix included. A group named `owner` gives the owner.
#[derive(Debug, Clone)]
pub struct KeyPattern {
    text: String,
    whole: Regex,
}

/// The application's own key shapes that count as blobtend's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyPatterns(pub Vec<KeyPattern>);

impl Setting for KeyPatterns {
    const NAME: &'static str = "key_patterns";
}

impl KeyPatterns {
    /// Whether any has the group `owner`.
    pub(crate) fn name_owners(&self) -> bool {
        self.0.iter().any(|pattern| pattern.whole.capture_names().flatten().next().is_some())
    }

    /// The owner to record a name under, if it fits a pattern.
    pub(crate) fn owner_of(&self, name: &str) -> Option<OwnerId> {
        let found = self.0.iter().find_map(|pattern| pattern.whole.captures(name))?;
        let key: ObjectKey = name.parse().ok()?;
        let named = found.name("owner").and_then(|owner| owner.as_str().parse().ok());
        Some(named.unwrap_or_else(|| OwnerId::reserved_for(&key)))
    }
}

impl FromStr for KeyPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why: &str| Invalid::new("key pattern", why);
        let compile = |text: &str| Regex::new(text).map_err(|why| refuse(&format!("is not valid: {why}")));
        // On its own first: `a)|(b` would slip out of the anchors.
        if compile(text)?.capture_names().flatten().any(|name| name != "owner") {
            return Err(refuse("has a named group other than `owner`"));
        }
        if text.is_empty() {
            return Err(refuse("is empty"));
        }
        Ok(Self { text: text.to_owned(), whole: compile(&format!("^(?:{text})$"))? })
    }
}

impl fmt::Display for KeyPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for KeyPattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for KeyPattern {}

serde_as_text!(KeyPattern);

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(pattern: &str, name: &str) -> Option<OwnerId> {
        KeyPatterns(vec![pattern.parse().unwrap()]).owner_of(name)
    }

    #[test]
    fn a_pattern_must_fit_the_whole_key() {
        assert_eq!(owner(r"a/(?<owner>\d+)\.jpg", "a/42.jpg"), "42".parse().ok());
        for name in ["x/a/42.jpg", "a/42.jpg.bak", "a/42.jpg\n"] {
            assert_eq!(owner(r"a/\d+\.jpg|b", name), None, "{name}");
        }
    }

    #[test]
    fn a_key_without_an_owner_gets_a_reserved_one() {
        assert!(owner("a/.*", "a/b.jpg").unwrap().is_reserved());
        assert!(owner(r"a/(?<owner>\d*)b", "a/b").unwrap().is_reserved());
    }

    #[test]
    fn no_pattern_makes_a_key_of_a_name_that_is_none() {
        assert_eq!(owner(".*", "a//b"), None);
        assert_eq!(owner(".*", "a/b/"), None);
    }

    #[test]
    fn a_pattern_that_cannot_mean_what_was_meant_is_refused() {
        for text in ["", "(", "a)|(b", r"(?<user>\d+)"] {
            assert!(text.parse::<KeyPattern>().is_err(), "{text}");
        }
    }
}
