//! The files that a row which could not be read may mean, going by their names alone.
//!
//! Rows and files are each reduced to signatures of a few words, and the two sorted lists are merged.
//! Two signatures that collide only keep a file too many.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use blobtend_domain::ObjectKey;
use blobtend_storage::{Sorted, Spool};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use crate::Result;

/// A file is known by at most this many words from the end of its name.
const RUN: usize = 3;
/// A URL inside JSON inside a URL is encoded three times.
const MAX_DECODINGS: usize = 3;
/// A key that was cut off and could go on in more ways than this says nothing of any file.
const MAX_CONTINUATIONS: usize = 10;

/// JSON's and HTML's.
static ESCAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"((?:\\u[[:xdigit:]]{4})+)|&#x([[:xdigit:]]+);|&#([0-9]+);|&[a-z]+;|\\[nrt]").ok()
});

#[derive(Hash)]
enum Signature<'a> {
    /// Words that follow each other somewhere in a value.
    Run(&'a [String]),
    /// All the words of a value, or of its last part.
    Whole(&'a [String]),
}

impl Signature<'_> {
    fn short(self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self)
    }
}

/// What the rows that could not be read hold.
#[derive(Default)]
pub(super) struct Mentions {
    signatures: Spool<u64>,
}

impl Mentions {
    pub fn add(&mut self, value: &str) -> Result<()> {
        Ok(signatures_in(value).into_iter().try_for_each(|signature| self.signatures.push(signature))?)
    }

    /// Those of the files that a value mentions, or that a cut-off key is the start of.
    pub fn among(self, files: Spool<ObjectKey>, cut_off: &[ObjectKey]) -> Result<Mentioned> {
        let (mut signatures, mut by_signature) = (self.signatures.into_sorted()?, Spool::default());
        let mut continuations = vec![Vec::new(); cut_off.len()];
        let has_values = signatures.peek().is_some();
        if has_values || !cut_off.is_empty() {
            for file in files.into_sorted()? {
                let file = file?;
                for (start, found) in cut_off.iter().zip(&mut continuations) {
                    let goes_on = file != *start && file.as_str().starts_with(start.as_str());
                    found.extend((goes_on && found.len() <= MAX_CONTINUATIONS).then(|| file.clone()));
                }
                if has_values {
                    signatures_of(&file).try_for_each(|it| by_signature.push((it, file.clone())))?;
                }
            }
        }

        let mut keys = Spool::default();
        for file in by_signature.into_sorted()? {
            let (signature, file) = file?;
            while signatures.next_if(|next| *next < signature)?.is_some() {}
            if signatures.peek() == Some(&signature) {
                keys.push(file)?;
            }
        }
        let has_continuations = continuations.iter().any(|found| !found.is_empty());
        let few = continuations.into_iter().filter(|found| found.len() <= MAX_CONTINUATIONS);
        few.flatten().try_for_each(|file| keys.push(file))?;
        Ok(Mentioned { keys: keys.into_sorted()?, has_continuations })
    }
}

pub(super) struct Mentioned {
    /// A key may be there more than once.
    pub keys: Sorted<ObjectKey>,
    /// Whether any file's key is longer than a cut-off one, and starts with it.
    pub has_continuations: bool,
}

/// The same test, for one pair.
pub(super) fn mentions(value: &str, file: &ObjectKey) -> bool {
    let in_value = signatures_in(value);
    signatures_of(file).any(|signature| in_value.contains(&signature))
}

fn signatures_in(value: &str) -> Vec<u64> {
    // Each form counts, as a name can hold what looks like an escape.
    let forms = std::iter::successors(Some(value.to_owned()), |form| {
        Some(decoded(form)).filter(|decoded| decoded != form)
    });
    let mut signatures = Vec::new();
    for form in forms.take(1 + MAX_DECODINGS) {
        let path = form.split(['?', '#']).next().unwrap_or_default();
        let (all, last_part) = (words(&form), words(path.rsplit(['/', '\\']).next().unwrap_or_default()));
        let runs = (1..=RUN).flat_map(|length| all.windows(length)).map(Signature::Run);
        let wholes = [Signature::Whole(&all), Signature::Whole(&last_part)];
        signatures.extend(runs.chain(wholes).map(Signature::short));
    }
    // A name without a word may be in any value.
    signatures.push(Signature::Run(&[]).short());
    signatures.sort_unstable();
    signatures.dedup();
    signatures
}

fn signatures_of(file: &ObjectKey) -> impl Iterator<Item = u64> + use<> {
    fn end(words: &[String]) -> &[String] {
        &words[words.len().saturating_sub(RUN)..]
    }
    let name = file.as_str().rsplit('/').next().unwrap_or_default();
    let (name, stem) = (words(name), words(name.rsplit_once('.').map_or(name, |(stem, _)| stem)));
    let id = is_like_an_id(end(&stem)).then(|| Signature::Run(end(&stem)).short());
    [Signature::Run(end(&name)).short(), Signature::Whole(&stem).short()].into_iter().chain(id)
}

/// Unlikely to stand in a value by chance, as `avatar` or `2` would.
fn is_like_an_id(words: &[String]) -> bool {
    let text = words.concat();
    text.len() >= 16 || text.len() >= 4 && text.contains(|c: char| c.is_ascii_digit())
}

fn words(text: &str) -> Vec<String> {
    let plain: String = text.to_lowercase().nfc().collect();
    plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Undoes one layer of escapes. Those that stand for punctuation become a space.
fn decoded(text: &str) -> String {
    let unescape = |escape: &Captures<'_>| -> String {
        let number = |group, radix| u32::from_str_radix(escape.get(group)?.as_str(), radix).ok();
        match escape.get(1) {
            Some(json) => serde_json::from_str(&format!("\"{}\"", json.as_str())).unwrap_or_default(),
            None => number(2, 16).or(number(3, 10)).and_then(char::from_u32).unwrap_or(' ').into(),
        }
    };
    let text = ESCAPE.as_ref().map_or(Cow::Borrowed(text), |escape| escape.replace_all(text, unescape));
    percent_decode_str(&text).decode_utf8_lossy().into_owned()
}
