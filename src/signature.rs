//! Signatures on what blobtend hands out and must know again: its own links, and sessions.

use blobtend_domain::Digest;
use blobtend_projections::Secret;
use blobtend_storage::Access;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// One secret signs everything, so what is signed for one purpose must not pass for another.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Purpose {
    Link(Access),
    Session,
}

impl Purpose {
    pub fn sign(self, text: &[u8], secret: &Secret) -> Option<Digest> {
        Some(Digest(self.mac(text, secret)?.finalize().into_bytes().into()))
    }

    /// It compares in constant time.
    pub fn accepts(self, text: &[u8], signature: &[u8], secret: &Secret) -> bool {
        self.mac(text, secret).is_some_and(|mac| mac.verify_slice(signature).is_ok())
    }

    fn mac(self, text: &[u8], secret: &Secret) -> Option<Hmac<Sha256>> {
        let name = match self {
            Self::Link(Access::Read) => "read\n",
            Self::Link(Access::Write) => "write\n",
            Self::Session => "session\n",
        };
        Some(Hmac::new_from_slice(secret.expose()).ok()?.chain_update(name).chain_update(text))
    }
}
