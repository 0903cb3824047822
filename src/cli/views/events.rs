//! Events, and the pointers that they leave.

use std::io::{Result, Write};

use blobtend::{Event, Pointer, Recorded};
use indicatif::DecimalBytes as Size;
use serde::Serialize;

use super::{time, who};
use crate::terminal::output::View;

impl View for Pointer {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        write!(out, "{} [{}] revision {}: ", self.owner, self.slot, self.revision)?;
        let Some(key) = &self.key else { return writeln!(out, "no image") };
        let content = self
            .content
            .iter()
            .map(|content| format!("{}, {}×{}", content.content_type, content.width, content.height));
        let details: Vec<_> = content
            .chain(self.legacy.then(|| "legacy".to_owned()))
            .chain(self.size.map(|size| Size(size).to_string()))
            .collect();
        writeln!(out, "{key} ({})", details.join(", "))
    }
}

pub fn write_event(recorded: &Recorded, with_owner: bool, out: &mut dyn Write) -> Result<()> {
    let Recorded { position, owner, time: at, metadata, event, .. } = recorded;
    let detail = match event {
        Event::Uploaded { size, .. } => Size(*size).to_string(),
        Event::Verified(verification) => format!("by {}", word(verification.check)),
        Event::Selected { slot, revision, reverted: true, .. } => {
            format!("[{slot}] revision {revision}, reverted")
        }
        Event::Selected { slot, revision, .. } => format!("[{slot}] revision {revision}"),
        Event::Superseded { slot, cause, .. } => format!("[{slot}] {}", word(cause)),
        Event::Deleted { reason, run: Some(run), .. } => format!("{}, run {run}", word(reason)),
        Event::Deleted { reason, .. } => word(reason),
    };
    write!(out, "{position:>5}  {}  ", time(*at))?;
    if with_owner {
        write!(out, "owner {owner}  ")?;
    }
    let who = who(&metadata.actor, metadata.on_behalf_of.as_ref());
    writeln!(out, "{who}  {:<10}  {}  {detail}", event.name(), event.key())
}

impl View for Vec<Recorded> {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.iter().try_for_each(|event| write_event(event, false, out))
    }
}

/// A variant's name as the JSON spells it.
fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace('_', " ")
}
