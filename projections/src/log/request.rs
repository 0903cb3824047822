//! A command on its way to the log, and what became of it.

use blobtend_domain::{Avatar, Command, Event, Facts, OwnerId, Refusal};

use super::{Answer, Metadata, Once};

/// A command, with whom it concerns and who gave it.
#[derive(Debug, Clone)]
pub struct Request {
    /// Whose aggregate decides it.
    pub owner: OwnerId,
    /// What is asked.
    pub command: Command,
    /// Stored with each of its events.
    pub metadata: Metadata,
    /// Makes a repeat of this request change nothing, and get the first answer.
    pub once: Option<Once>,
}

/// What became of a command.
#[derive(Debug)]
pub struct Outcome {
    /// The events that were committed.
    pub events: Vec<Event>,
    /// Why the pointer did not move.
    pub refusal: Option<Refusal>,
    /// The state afterwards, within the command's scope.
    pub avatar: Avatar,
    /// What the decision went by, besides the events.
    pub facts: Facts,
    /// The first answer, if the request was a repeat. Nothing was committed then, and `refusal` is
    /// that answer's.
    pub earlier: Option<Answer>,
}
