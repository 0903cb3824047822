//! The token in one of blobtend's own links: a signature, then what it grants, in URL-safe base 64.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use blobtend_domain::{ObjectKey, OwnerId, Time};
use blobtend_projections::Secret;
use blobtend_storage::Access;

use crate::access::signature::Purpose;

const SIGNATURE_BYTES: usize = 32;

#[derive(Debug)]
pub(crate) struct Grant {
    pub owner: OwnerId,
    pub key: ObjectKey,
    pub expires_at: Time,
}

impl Grant {
    pub fn token(&self, access: Access, secret: &Secret) -> String {
        // No id or key can hold a line break.
        let text = format!("{}\n{}\n{}", self.expires_at.timestamp(), self.owner, self.key);
        let signature = Purpose::Link(access).sign(text.as_bytes(), secret);
        BASE64_URL_SAFE_NO_PAD.encode([signature.as_ref(), text.as_bytes()].concat())
    }

    /// `None` unless this secret signed it, for this access.
    pub fn read(token: &str, access: Access, secret: &Secret) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
        let (signature, text) = bytes.split_at_checked(SIGNATURE_BYTES)?;
        Purpose::Link(access).accepts(text, signature, secret).then(|| Self::parse(text))?
    }

    /// The key that a token names, signed or not. It grants nothing.
    pub fn key_named_by(token: &str) -> Option<ObjectKey> {
        Some(Self::parse(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?.get(SIGNATURE_BYTES..)?)?.key)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(text).ok()?.split('\n');
        Some(Self {
            expires_at: Time::from_timestamp(fields.next()?.parse().ok()?, 0)?,
            owner: fields.next()?.parse().ok()?,
            key: fields.next()?.parse().ok()?,
        })
    }
}
