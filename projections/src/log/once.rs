//! Idempotency: a request's first answer is committed with its events, and given to every repeat.

use blobtend_domain::{Actor, Digest, IdempotencyKey, ObjectKey, Refusal, RunId};
use serde::{Deserialize, Serialize};

use crate::db::dialect::unpack;
use crate::error::Result;
use crate::{Error, Pointer};

/// What tells a request's repeats from other requests.
#[derive(Debug, Clone)]
pub struct Once {
    pub(super) id: Digest,
    pub(super) fingerprint: Digest,
    pub(super) pointer: Option<Box<Pointer>>,
}

/// What a request was first told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// `None` if it succeeded.
    pub refusal: Option<Refusal>,
    /// The slot's pointer, if the command concerned one slot.
    pub pointer: Option<Pointer>,
    /// The first key that the command named.
    pub key: Option<ObjectKey>,
    /// The run that an erase belonged to.
    pub run: Option<RunId>,
}

/// A row of `answers`.
#[derive(Debug, Serialize)]
pub(super) struct Kept {
    pub(super) id: Digest,
    pub(super) fingerprint: Digest,
    pub(super) answer: String,
}

impl Once {
    /// For an actor's key. `request` is everything that a repeat must have in common with the first.
    pub fn new(actor: &Actor, key: &IdempotencyKey, request: &[&str]) -> Self {
        Self { id: digest(&[actor.as_str(), key.as_str()]), fingerprint: digest(request), pointer: None }
    }

    /// For a name that blobtend has made itself. It is the same for every actor, and no actor's key.
    pub fn internal(name: &str, request: &[&str]) -> Self {
        Self { id: digest(&[name]), fingerprint: digest(request), pointer: None }
    }

    /// The pointer to keep in the answer, for a command that concerns no slot.
    pub fn answering(self, pointer: Pointer) -> Self {
        Self { pointer: Some(Box::new(pointer)), ..self }
    }

    pub(super) fn id(&self) -> Digest {
        self.id
    }
}

impl Kept {
    pub fn unpack(packed: &str) -> Result<Self> {
        let [id, fingerprint, answer] =
            unpack(packed).next().ok_or_else(|| Error::corrupt("an empty answer"))??;
        Ok(Self { id: id.parse()?, fingerprint: fingerprint.parse()?, answer: answer.to_owned() })
    }
}

/// Each part is hashed by itself, so no two lists give the same digest.
fn digest(parts: &[&str]) -> Digest {
    parts.iter().map(Digest::of).fold(Digest([0; 32]), Digest::then)
}
