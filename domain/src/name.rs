//! Owners, their slots, and those who act on them.

use crate::text::{check_plain, checked_text};
use crate::{Digest, Invalid, ObjectKey};

const MAX_NAME_BYTES: usize = 128;
/// The longest file name that common disks take.
const MAX_FOLDER_BYTES: usize = 255;

const RESERVED: &str = "~unowned/";

checked_text!(
    /// Whom images belong to: a user, a team, a project. Any text of up to 128 bytes without
    /// control characters. It stays in the log for good, so an opaque id is best.
    OwnerId,
    check_owner
);

checked_text!(
    /// One of an owner's named places for an image.
    Slot,
    check_slot
);

checked_text!(
    /// Who issued a command, as history will name them.
    Actor,
    check_actor
);

checked_text!(
    /// A caller's name for one request, so that a retry gets the first answer. Up to 255 bytes.
    IdempotencyKey,
    check_idempotency_key
);

impl OwnerId {
    /// The aggregate that records a key which has no owner. There are 4,096, so each stays short.
    pub fn reserved_for(key: &ObjectKey) -> Self {
        let [high, low, ..] = Digest::of(key.as_str()).0;
        Self(format!("{RESERVED}{:03x}", u16::from_be_bytes([high, low]) >> 4))
    }

    /// Whether it is one of the ids that [`reserved_for`](Self::reserved_for) draws on.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with(RESERVED)
    }

    /// Refuses an id that cannot be given images.
    pub fn check_not_reserved(&self) -> Result<(), Invalid> {
        if self.is_reserved() {
            return Err(Invalid::new(
                "owner id",
                format!("starts with `{RESERVED}`, which blobtend keeps for itself"),
            ));
        }
        Ok(())
    }

    /// The owner's folder in a key. It is lower-case ASCII, so that a store or disk that folds
    /// letter case or Unicode forms cannot confuse two owners.
    pub fn folder(&self) -> String {
        escape(&self.0)
    }

    /// The owner whose [`folder`](Self::folder) is spelt exactly so.
    pub fn from_folder(folder: &str) -> Option<Self> {
        let mut pieces = folder.split('=');
        let mut bytes = pieces.next()?.as_bytes().to_vec();
        for piece in pieces {
            let (digits, plain) = piece.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            bytes.extend(plain.as_bytes());
        }
        let owner = Self::try_from(String::from_utf8(bytes).ok()?).ok()?;
        (owner.folder() == folder).then_some(owner)
    }
}

impl Default for Slot {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

impl Default for Actor {
    fn default() -> Self {
        Self("blobtend".to_owned())
    }
}

fn stands_as_it_is(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')
}

fn escape(id: &str) -> String {
    let mut folder = String::with_capacity(id.len());
    for byte in id.bytes() {
        if stands_as_it_is(byte) {
            folder.push(byte.into());
        } else {
            folder.push('=');
            folder.push_str(&const_hex::encode([byte]));
        }
    }
    folder
}

fn check_owner(id: &str) -> Result<(), Invalid> {
    check_plain("owner id", id, MAX_NAME_BYTES)?;
    let escaped: usize = id.bytes().map(|byte| if stands_as_it_is(byte) { 1 } else { 3 }).sum();
    if escaped > MAX_FOLDER_BYTES {
        let why = format!(
            "takes {escaped} bytes in a key, where each byte other than a-z, 0-9, - and _ takes \
             three; the limit is {MAX_FOLDER_BYTES}"
        );
        return Err(Invalid::new("owner id", why));
    }
    Ok(())
}

fn check_slot(name: &str) -> Result<(), Invalid> {
    check_plain("slot name", name, MAX_NAME_BYTES)
}

fn check_actor(name: &str) -> Result<(), Invalid> {
    check_plain("actor", name, 2 * MAX_NAME_BYTES)
}

fn check_idempotency_key(key: &str) -> Result<(), Invalid> {
    check_plain("idempotency key", key, 255)
}
