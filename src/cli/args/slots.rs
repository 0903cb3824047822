//! How a command names a slot, and the revision that it expects.

use blobtend::{Blobtend, OwnerId, Revision, Slot, SlotHandle};
use clap::Args;

#[derive(Args)]
pub struct Target {
    /// The id of a user, or of whatever else has images
    owner: OwnerId,
    /// Which of the owner's images
    #[arg(long, default_value_t)]
    slot: Slot,
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    target: Target,
    /// Change the slot only if it is at this revision [default: the revision when the command starts]
    #[arg(long, value_name = "N", conflicts_with = "last_wins")]
    pub if_revision: Option<u64>,
    /// Change the slot whatever its revision
    #[arg(long)]
    pub last_wins: bool,
}

impl Target {
    pub fn on(self, blobtend: &Blobtend) -> SlotHandle {
        blobtend.avatar(&self.owner).slot(self.slot)
    }
}

impl Change {
    pub fn on(self, blobtend: &Blobtend) -> SlotHandle {
        let slot = self.target.on(blobtend);
        match (self.if_revision, self.last_wins) {
            (Some(revision), _) => slot.if_revision(Revision(revision)),
            (None, true) => slot.last_wins(),
            (None, false) => slot,
        }
    }
}
