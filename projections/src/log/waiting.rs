//! The commands and loads that wait for their group.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use blobtend_domain::{Digest, ObjectKey, OwnerId, Slot};
use tokio::sync::Mutex as Turn;

use super::{Loaded, Outcome, Request};
use crate::db::together::Together;

/// One batch loads while another commits.
const LANES: usize = 2;

/// What the clones of a [`Database`](crate::Database) are waiting for.
#[derive(Debug)]
pub(crate) struct Groups {
    pub(super) commands: Together<Arc<Request>, Outcome>,
    pub(super) loads: Together<Question, Loaded>,
    pub(super) conflicts: Together<(), ()>,
    /// An owner's commands would only clash with each other, so they take turns, outside any batch.
    turns: Mutex<HashMap<OwnerId, Weak<Turn<()>>>>,
}

pub(super) struct Question {
    pub(super) owner: OwnerId,
    pub(super) slot: Option<Slot>,
    pub(super) keys: Vec<ObjectKey>,
    pub(super) answer: Option<Digest>,
}

impl Groups {
    pub(super) fn turn_of(&self, owner: &OwnerId) -> Arc<Turn<()>> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(turn) = turns.get(owner).and_then(Weak::upgrade) {
            return turn;
        }
        // Idle owners are dropped before the map would grow, and room is made so that this is rare.
        if turns.len() == turns.capacity() {
            turns.retain(|_, turn| turn.strong_count() > 0);
            let busy = turns.len();
            turns.reserve(busy);
        }
        let turn = Arc::default();
        turns.insert(owner.clone(), Arc::downgrade(&turn));
        turn
    }
}

impl Default for Groups {
    fn default() -> Self {
        Self {
            commands: Together::new(LANES),
            loads: Together::new(1),
            conflicts: Together::new(1),
            turns: Mutex::default(),
        }
    }
}
