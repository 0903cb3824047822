//! Signatures on what blobtend hands out and must know again: its own links, and sessions.

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key, Tag};
use blobtend_projections::Secret;
use blobtend_storage::Access;

/// One secret signs everything, so what is signed for one purpose must not pass for another.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Purpose {
    Link(Access),
    Session,
}

impl Purpose {
    pub fn sign(self, text: &[u8], secret: &Secret) -> Tag {
        hmac::sign(&Key::new(HMAC_SHA256, secret.expose()), &self.label(text))
    }

    /// It compares in constant time.
    pub fn accepts(self, text: &[u8], signature: &[u8], secret: &Secret) -> bool {
        hmac::verify(&Key::new(HMAC_SHA256, secret.expose()), &self.label(text), signature).is_ok()
    }

    fn label(self, text: &[u8]) -> Vec<u8> {
        let name = match self {
            Self::Link(Access::Read) => "read\n",
            Self::Link(Access::Write) => "write\n",
            Self::Session => "session\n",
        };
        [name.as_bytes(), text].concat()
    }
}
