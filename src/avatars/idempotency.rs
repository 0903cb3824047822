//! What a change knows of its idempotency key, and how a first answer reads.

use blobtend_domain::IdempotencyKey;
use blobtend_projections::{Answer, Once, Pointer};

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub(crate) enum Idempotency {
    None,
    /// A caller's key, until the request that it stands for is known.
    Key(IdempotencyKey),
    Known(Once),
}

pub(crate) fn pointer_in(answer: Answer) -> Result<Pointer> {
    match answer.refusal {
        Some(refusal) => Err(refusal.into()),
        // Only a request of another kind, such as an erase, has no pointer.
        None => answer.pointer.ok_or(Error::KeyReused),
    }
}
