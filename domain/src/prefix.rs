//! The part of a store that blobtend looks after, and how keys are laid out in it.

use std::{fmt, str::FromStr};

use crate::key::check_path;
use crate::{Invalid, ObjectKey, OwnerId, RunId, UploadId, serde_as_text};

/// Leaves room for the longest owner in the longest key.
const MAX_PREFIX_BYTES: usize = 512;
const BOOKKEEPING: &str = ".blobtend/";
const STAGING: &str = ".staging/";
const TRASH: &str = ".trash/";

/// A folder of the store, such as `avatars`; `/` is the whole store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prefix(
    /// Empty, or ends in a slash, so that `avatars` never matches `avatars2`.
    String,
);

/// What a name says about an object that the log does not know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    /// `<prefix>/<owner>/<32 hex digits or a UUID>.<image type>`.
    Upload(OwnerId),
    /// `<prefix>/.staging/<owner>/<id>`, which can never be selected.
    Staged(OwnerId),
    /// A mark or a seal.
    Bookkeeping,
    /// `<prefix>/.trash/<run>-<32 hex digits>/<a whole key>`.
    Trash,
    /// Anything else, which may be another program's.
    Foreign,
}

impl Prefix {
    /// What every name under this prefix starts with.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it is `/`.
    pub fn is_whole_store(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the key lies in this folder, at any depth.
    pub fn contains(&self, key: &ObjectKey) -> bool {
        key.as_str().starts_with(&self.0)
    }

    /// The folders that hold this one, nearest first. The last is the whole store.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        let ends = self.0.rmatch_indices('/').skip(1).map(|(slash, _)| slash + 1);
        ends.chain((!self.is_whole_store()).then_some(0)).map(|end| Self(self.0[..end].to_owned()))
    }

    /// The folder whose mark has this name, if it is a mark at all.
    pub fn marked_by(name: &str) -> Option<Self> {
        let (folder, file) = name.split_once(BOOKKEEPING)?;
        let prefix: Self = if folder.is_empty() { "/" } else { folder }.parse().ok()?;
        (prefix.0 == folder && file.starts_with("marks/") && !file.ends_with('/')).then_some(prefix)
    }

    /// The key of a new upload. `random` must never repeat.
    pub fn new_key(&self, owner: &OwnerId, random: u128, extension: &str) -> Result<ObjectKey, Invalid> {
        format!("{}{}/{random:032x}.{extension}", self.0, owner.folder()).try_into()
    }

    /// Where a direct upload's bytes wait to be checked.
    pub fn staging_key(&self, owner: &OwnerId, id: UploadId) -> Result<ObjectKey, Invalid> {
        format!("{}{STAGING}{}/{id}", self.0, owner.folder()).try_into()
    }

    /// Refuses a key that an upload of this owner could not have been given.
    pub fn check_upload_key(&self, owner: &OwnerId, key: &ObjectKey) -> Result<(), Invalid> {
        let [folder, _] = self.folders_of(owner);
        if key.as_str().strip_prefix(&folder).is_some_and(is_upload_name) {
            return Ok(());
        }
        let shape = "<32 lower-case hex digits or a UUID>.<jpg, jpeg, png, webp or gif>";
        Err(Invalid::new("key", format!("{key} is not of the form {folder}{shape}")))
    }

    /// The folders that hold an owner's uploads and staged objects.
    pub fn folders_of(&self, owner: &OwnerId) -> [String; 2] {
        ["", STAGING].map(|area| format!("{}{area}{}/", self.0, owner.folder()))
    }

    /// The folder that holds marks and seals.
    pub fn bookkeeping(&self) -> String {
        format!("{}{BOOKKEEPING}", self.0)
    }

    /// Where one run puts its copies. `random` keeps them from being fetched where the store is public.
    pub fn trash_folder(&self, run: RunId, random: u128) -> String {
        format!("{}{TRASH}{run}-{random:032x}/", self.0)
    }

    /// For a name in the trash: its run's folder, and the key that it is a copy of.
    pub fn split_trash<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let (folder, key) = name.strip_prefix(&self.0)?.strip_prefix(TRASH)?.split_once('/')?;
        let (run, random) = folder.split_once('-')?;
        (run.parse::<u64>().is_ok() && is_random_id(random)).then(|| name.split_at(name.len() - key.len()))
    }

    /// `name` is as the store lists it, prefix included.
    pub fn shape_of(&self, name: &str) -> Shape {
        if self.split_trash(name).is_some() {
            return Shape::Trash;
        }
        let Some(name) = name.strip_prefix(&self.0) else { return Shape::Foreign };
        if name.starts_with(BOOKKEEPING) {
            return Shape::Bookkeeping;
        }
        match name.strip_prefix(STAGING) {
            Some(staged) => owner_of(staged, is_random_id).map(Shape::Staged),
            None => owner_of(name, is_upload_name).map(Shape::Upload),
        }
        .unwrap_or(Shape::Foreign)
    }
}

/// Whether a path leads through a folder of marks and seals, of staged uploads or of trash, under any prefix.
pub(crate) fn lies_in_own_folder(path: &str) -> bool {
    path.split_inclusive('/').any(|part| [BOOKKEEPING, STAGING, TRASH].contains(&part))
}

/// The owner in `<owner>/<file>`, if the file's name fits.
fn owner_of(name: &str, fits: fn(&str) -> bool) -> Option<OwnerId> {
    let (folder, file) = name.split_once('/')?;
    fits(without_part_number(file)).then(|| OwnerId::from_folder(folder))?
}

/// A write to a directory that is cut off leaves `<name>#<number>` behind.
fn without_part_number(file: &str) -> &str {
    match file.split_once('#') {
        Some((name, number)) if number.parse::<u32>().is_ok() => name,
        _ => file,
    }
}

fn is_upload_name(file: &str) -> bool {
    file.split_once('.').is_some_and(|(id, extension)| {
        is_random_id(id) && matches!(extension, "jpg" | "jpeg" | "png" | "webp" | "gif")
    })
}

fn is_random_id(id: &str) -> bool {
    let is_uuid = || id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
        && (id.len() == 32 && !id.contains('-') || is_uuid())
}

impl std::borrow::Borrow<str> for Prefix {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Default for Prefix {
    fn default() -> Self {
        Self("avatars/".to_owned())
    }
}

impl FromStr for Prefix {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why: &str| Err(Invalid::new("prefix", why));
        if text == "/" {
            return Ok(Self(String::new()));
        }
        let folder = text.trim_matches('/');
        // An unset variable in a script must not widen the job to the whole store.
        if folder.trim().is_empty() {
            return refuse("is empty; name a folder such as `avatars`, or `/` for the whole store");
        }
        if folder.contains("://") || folder.contains(['*', '\\']) || folder.trim() != folder {
            return refuse("must be a plain folder name such as `avatars` or `media/avatars`");
        }
        check_path("prefix", folder, MAX_PREFIX_BYTES)?;
        let prefix = format!("{folder}/");
        if lies_in_own_folder(&prefix) {
            return refuse("lies in one of blobtend's own folders");
        }
        Ok(Self(prefix))
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.strip_suffix('/').unwrap_or("/"))
    }
}

serde_as_text!(Prefix);
