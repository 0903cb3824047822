//! The parts of a stored event: who caused it, and its payload.

use blobtend_domain::{Actor, Event};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::Result;

/// Who caused an event, and in which request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// A person, a service or a token's name.
    pub actor: Actor,
    /// The end user whom a service named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<Actor>,
    /// An id that the events of one request share.
    pub request: String,
}

impl Metadata {
    /// For a new request.
    pub fn new(actor: Actor) -> Self {
        Self::numbered(actor, rand::random())
    }

    /// For a request whose number the caller has drawn.
    pub fn numbered(actor: Actor, request: u64) -> Self {
        Self { actor, on_behalf_of: None, request: format!("{request:016x}") }
    }
}

/// Reads a stored event. One that this build does not know is an error, never skipped.
pub(crate) fn decode(position: u64, name: &str, version: &str, payload: &str) -> Result<Event> {
    if version != Event::VERSION {
        return Err(Error::UnknownEvent { position, name: name.to_owned(), version: version.to_owned() });
    }
    match serde_json::from_str::<Event>(payload) {
        Ok(event) if event.name() == name => Ok(event),
        _ => Err(Error::corrupt(format!("the payload of the `{name}` event at position {position}"))),
    }
}
