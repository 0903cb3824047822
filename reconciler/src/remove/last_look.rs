//! Gathers the evidence for the judge's last word on queued keys.
//!
//! blobtend never reuses a key, but an application writes `avatars/42.jpg` again and again, and an
//! entry can wait in the queue for hours.

use std::collections::HashMap;

use blobtend_domain::ObjectKey;
use blobtend_projections::{Due, Life, StillQueued};

use crate::error::Result;
use crate::judge::{Evidence, InLog, InStore, Queued, Rules};
use crate::observe::look_at_all;
use crate::run::Context;

/// So many keys that nobody has seen are worth a request each, to know whether they free any bytes.
const MOST_COUNTED: usize = 256;

/// What the store showed of some of a batch's keys.
#[derive(Default)]
pub(super) struct LastLook {
    seen: HashMap<ObjectKey, InStore>,
    entries: HashMap<ObjectKey, Queued>,
    /// Keys that had to be looked at, with why they could not be.
    pub unreadable: HashMap<ObjectKey, String>,
}

impl LastLook {
    pub async fn at(context: &Context<'_>, rules: &Rules, batch: &[Due]) -> Result<Self> {
        let is_in_doubt =
            |key: &ObjectKey| rules.is_open_to_others(key.as_str()) || rules.has_left(key.as_str());
        let (doubtful, sure): (Vec<_>, Vec<_>) = batch.iter().partition(|due| is_in_doubt(&due.key));
        let doubtful: Vec<_> = doubtful.into_iter().map(|due| &due.key).collect();
        let mut unseen: Vec<_> =
            sure.into_iter().filter(|due| !due.seen && !due.to_trash).map(|due| &due.key).collect();
        if context.store.tells_absence() || unseen.len() > MOST_COUNTED {
            unseen.clear();
        }

        let entries = context.database.latest_removals(&doubtful).await?;
        let entries = entries.iter().map(|(key, entry)| (key.clone(), entry.into())).collect();
        let mut look = Self { entries, ..Self::default() };
        let keys = [doubtful, unseen].concat();
        for (key, seen) in keys.iter().zip(look_at_all(context, &keys).await?) {
            match seen {
                Ok(seen) => drop(look.seen.insert((*key).clone(), seen)),
                Err(why) if is_in_doubt(key) => drop(look.unreadable.insert((*key).clone(), why.to_string())),
                Err(_) => {}
            }
        }
        Ok(look)
    }

    pub fn in_store(&self, key: &ObjectKey) -> &InStore {
        self.seen.get(key).unwrap_or(&InStore::NotAsked)
    }

    /// With what the database says now.
    pub fn evidence(
        &self,
        StillQueued { key, life, is_protected, awaits_hook, .. }: &StillQueued,
    ) -> Evidence {
        let entry =
            Queued { awaits_hook: *awaits_hook, ..self.entries.get(key).cloned().unwrap_or_default() };
        Evidence {
            log: if *life == Life::Over { InLog::Queued(entry) } else { InLog::Disputed },
            is_protected: *is_protected,
            ..Evidence::new(key.to_string(), self.in_store(key).clone())
        }
    }
}
