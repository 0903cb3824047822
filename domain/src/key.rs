use crate::Invalid;
use crate::text::{check_plain, checked_text};

/// S3's limit, and the lowest among the clouds.
const MAX_KEY_BYTES: usize = 1024;

checked_text!(
    /// An object's name in the store, exactly as the store spells it.
    ///
    /// A name that a client or a disk would rewrite (`a//b`, `a/./b`, `a/`) is not a key: a request
    /// for it could reach another object.
    ObjectKey,
    check_key
);

fn check_key(key: &str) -> Result<(), Invalid> {
    check_path("key", key, MAX_KEY_BYTES)
}

pub(crate) fn check_path(what: &'static str, path: &str, limit: usize) -> Result<(), Invalid> {
    check_plain(what, path, limit)?;
    if path.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(Invalid::new(what, "has an empty, `.` or `..` part between its slashes"));
    }
    Ok(())
}
