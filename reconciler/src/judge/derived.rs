//! The guess that keeps thumbnails: a file is built on an original if its key holds the original's
//! stem as whole words, and all of the original's numbered folders. So `12/me.jpg` keeps
//! `12/me.jpg.96x96.jpg`, `12/thumb_me.jpg` and `12/conversions/me-thumb.jpg`, and not `13/me.jpg`.
//!
//! There can be millions on both sides. Two filters of a fixed size drop nearly all, and the rest
//! are sorted on disk and joined.

use std::hash::{DefaultHasher, Hasher};

use blobtend_domain::{ObjectKey, OwnerId, Prefix};
use blobtend_storage::{Error, Sorted, Spool};

/// A stem's first words stand for all of it. That keeps a little more, and bounds the work for a key.
const STEM_WORDS: usize = 8;
/// A word of this length with a digit in it is a random id, which no other folder's file shares.
const ID_LENGTH: usize = 10;
/// Of the originals with one signature, so many are told apart by their other folders.
const COMPARED: usize = 256;
const FILTER_BITS: usize = 1 << 26;

/// Takes every file in question, then every original.
pub(crate) struct Matcher {
    prefix: Prefix,
    files: Spool<String>,
    words_of_files: Filter,
    originals: Spool<(u64, ObjectKey)>,
    signatures: Filter,
}

impl Matcher {
    pub fn new(prefix: Prefix) -> Self {
        let (files, originals, words_of_files, signatures) = Default::default();
        Self { prefix, files, words_of_files, originals, signatures }
    }

    pub fn add_file(&mut self, name: &str) -> Result<(), Error> {
        words(inside(&self.prefix, name)).for_each(|word| self.words_of_files.insert(word));
        self.files.push(name.to_owned())
    }

    pub fn add_original(&mut self, key: &str) -> Result<(), Error> {
        let path = inside(&self.prefix, key);
        let stem = || words(stem_of(path)).take(STEM_WORDS);
        if stem().next().is_none() || !stem().all(|word| self.words_of_files.may_hold(word)) {
            return Ok(());
        }
        let Ok(key) = key.parse() else { return Ok(()) };
        let signature = mix(stem().fold(0, mix), required_folders(path).last().map_or(0, hash));
        self.signatures.insert(signature);
        self.originals.push((signature, key))
    }

    /// Each file that is built on an original, with that original, by name. A file can come repeatedly.
    pub fn into_matches(self) -> Result<Sorted<(String, ObjectKey)>, Error> {
        let (mut candidates, mut matches) = (Spool::default(), Spool::default());
        if self.signatures.is_empty() {
            return matches.into_sorted();
        }
        for name in self.files.into_sorted()? {
            let name = name?;
            for signature in signatures_in(inside(&self.prefix, &name)) {
                if self.signatures.may_hold(signature) {
                    candidates.push((signature, name.clone()))?;
                }
            }
        }
        let (mut originals, mut group, mut current) = (self.originals.into_sorted()?, Vec::new(), None);
        for candidate in candidates.into_sorted()? {
            let (signature, name) = candidate?;
            if current.replace(signature) != Some(signature) {
                group.clear();
                while let Some((its, original)) = originals.next_if(|(its, _)| *its <= signature)? {
                    group.extend((its == signature && group.len() <= COMPARED).then_some(original));
                }
            }
            let path = inside(&self.prefix, &name);
            let fits = |original: &&ObjectKey| {
                let has = |folder| folders(path).any(|own| own == folder);
                required_folders(inside(&self.prefix, original.as_str())).all(has)
            };
            if let Some(original) = group.iter().find(fits).or(group.get(COMPARED)) {
                matches.push((name, original.clone()))?;
            }
        }
        matches.into_sorted()
    }
}

/// The same guess, for one pair that were both a slot's. `me.png` after `me.jpg` is just a new image.
pub(crate) fn is_built_on(prefix: &Prefix, name: &str, original: &ObjectKey) -> bool {
    let (path, original) = (inside(prefix, name), inside(prefix, original.as_str()));
    let (all, stem) =
        (Vec::from_iter(words(path)), Vec::from_iter(words(stem_of(original)).take(STEM_WORDS)));
    let is_namesake = stem_of(path) == stem_of(original) && folders(path).eq(folders(original));
    !stem.is_empty()
        && !is_namesake
        && all.windows(stem.len()).any(|run| run == stem)
        && required_folders(original).all(|folder| folders(path).any(|own| own == folder))
}

/// Whether a reference of `owner`'s to this name surely means the file that was trashed under it. A new
/// `me.jpg` may be someone else's.
pub fn may_heal(key: &ObjectKey, owner: &OwnerId, trashed_for: &OwnerId) -> bool {
    owner == trashed_for || is_random(stem_of(key.as_str()))
}

/// Stricter than [`is_id`], as here a wrong guess shows one person's image for another.
fn is_random(stem: &str) -> bool {
    let is_mixed = |run: &str| {
        let letters: Vec<_> =
            run.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.is_ascii_alphabetic()).collect();
        letters.len() >= 16 && letters.chunk_by(bool::eq).count() >= 6
    };
    stem.split(|c: char| !c.is_ascii_hexdigit() && c != '-').chain(plain_words(stem)).any(is_mixed)
}

/// Those of every original that this path could be built on.
fn signatures_in(path: &str) -> Vec<u64> {
    let words: Vec<_> = words(path).collect();
    let folders: Vec<_> = folders(path).filter(|folder| is_numbered(folder)).map(hash).chain([0]).collect();
    let mut signatures = Vec::new();
    for start in 0..words.len() {
        let mut stem = 0;
        for word in words.iter().skip(start).take(STEM_WORDS) {
            stem = mix(stem, *word);
            signatures.extend(folders.iter().map(|folder| mix(stem, *folder)));
        }
    }
    signatures
}

fn inside<'a>(prefix: &Prefix, name: &'a str) -> &'a str {
    name.strip_prefix(prefix.as_str()).unwrap_or(name)
}

fn stem_of(path: &str) -> &str {
    let file = path.rsplit_once('/').map_or(path, |(_, file)| file);
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/'))
}

fn required_folders(original: &str) -> impl Iterator<Item = &str> {
    let is_unique = plain_words(stem_of(original)).any(is_id);
    folders(original).filter(move |folder| !is_unique && is_numbered(folder))
}

/// A number, an id, or a shard such as `a7`.
fn is_numbered(folder: &str) -> bool {
    folder.len() <= 2 || !folder.contains(char::is_alphabetic) || plain_words(folder).any(is_id)
}

fn is_id(word: &str) -> bool {
    word.len() >= ID_LENGTH && word.contains(|c: char| c.is_ascii_digit())
}

fn plain_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = u64> {
    plain_words(text).map(hash)
}

/// Some programs give a thumbnail its original's name in lower case.
fn hash(word: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    if word.contains(char::is_uppercase) {
        hasher.write(word.to_lowercase().as_bytes());
    } else {
        hasher.write(word.as_bytes());
    }
    hasher.finish()
}

fn mix(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(23) ^ next).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A set of hashes that may answer yes wrongly, and never no.
#[derive(Default)]
struct Filter(Vec<u64>);

impl Filter {
    fn insert(&mut self, hash: u64) {
        if self.is_empty() {
            self.0 = vec![0; FILTER_BITS / 64];
        }
        let (word, bit) = Self::place(hash);
        self.0.get_mut(word).into_iter().for_each(|word| *word |= bit);
    }

    fn may_hold(&self, hash: u64) -> bool {
        let (word, bit) = Self::place(hash);
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn place(hash: u64) -> (usize, u64) {
        let index = (hash >> 32) as usize % FILTER_BITS;
        (index / 64, 1 << (index % 64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_nobody_would_type_is_random() {
        for stem in ["8f14e45fceea167a", "me-3f2504e0-4f89-11d3-9a0c-0305e82c3301", "V1StGXR8Z5jdHi6B3myT"] {
            assert!(is_random(stem), "{stem}");
        }
        for stem in [
            "me",
            "ProfilePicture2024",
            "IMG_20240101_120000",
            "Screenshot2024-01-01at12",
            "1700000000000000",
        ] {
            assert!(!is_random(stem), "{stem}");
        }
    }

    fn is_built_on(original: &str, file: &str) -> bool {
        let mut matcher = Matcher::new(Prefix::default());
        matcher.add_file(&format!("avatars/{file}")).unwrap();
        matcher.add_original(&format!("avatars/{original}")).unwrap();
        matcher.into_matches().unwrap().next().is_some()
    }

    #[test]
    fn the_thumbnails_of_common_frameworks_are_built_on_their_originals() {
        for (original, file) in [
            ("me.jpg", "me.jpg.96x96_q85.jpg"),
            ("12/me.jpg", "12/thumb_me.jpg"),
            ("12/My Photo.JPG", "12/conversions/my-photo-thumb.jpg"),
            ("000/000/123/original/é.jpg", "000/000/123/thumb/é.png"),
            ("2024/01/a.jpg", "2024/01/a-150x150.jpg.webp"),
            ("7/k3j4h5g6f7d8", "variants/k3j4h5g6f7d8/0a1b"),
            ("a b c d e f g h i j.png", "cache/a b c d e f g h i j.webp"),
        ] {
            assert!(is_built_on(original, file), "{file}");
        }
    }

    #[test]
    fn part_of_a_word_or_another_numbered_folder_is_not_enough() {
        for (original, file) in [
            ("me.jpg", "meadow.jpg"),
            ("12/me.jpg", "13/me.jpg"),
            ("2023/01/a.jpg", "2024/01/a-150x150.jpg"),
            ("my photo.jpg", "photo my.jpg"),
            ("avatars.png", "1.png"),
            (".keep", "a.keep"),
        ] {
            assert!(!is_built_on(original, file), "{file}");
        }
    }
}
