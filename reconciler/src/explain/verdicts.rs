//! Each of the plan's verdicts in words, with the checks that a run would still make.

use blobtend_domain::{Grounds, Likeness, Object, Retention, Scope, Slot, Standing, Time};

use super::Verdict;
use super::case::Case;
use crate::error::Result;
use crate::fate::{sentence, when};
use crate::plan::Doubt;
use crate::{confirm, decide};

impl Case<'_> {
    pub fn conclude(&mut self, verdict: Verdict, reason: impl AsRef<str>) {
        (self.found.verdict, self.found.reason) = (verdict, sentence(reason.as_ref()));
    }

    pub fn live(&mut self, object: Option<&Object>) {
        let slot = object.and_then(|object| object.slot.clone()).unwrap_or_default();
        self.conclude(Verdict::Live, format!("the slot `{slot}` points at it, so it is kept"));
    }

    /// Like a run, it reads the object only if nothing less will tell.
    pub async fn settle(&mut self, doubt: Doubt, object: Option<&Object>) -> Result<()> {
        match (doubt, object.and_then(|object| object.verified.as_ref())) {
            (Doubt::Absent, _) => self.conclude(Verdict::Missing, confirm::MISSING),
            (Doubt::Differs, Some(verified)) => {
                match self.ask(|it| async { Ok(it.store.recheck(verified).await?) }).await? {
                    Some(Some((Likeness::Same, _))) | None => self.live(object),
                    Some(Some(_)) => self.conclude(Verdict::Changed, confirm::CHANGED),
                    Some(None) => self.conclude(Verdict::Missing, confirm::MISSING),
                }
            }
            _ => {
                self.conclude(Verdict::Unknown, "its events do not fit together; run `blobtend audit verify`")
            }
        }
        Ok(())
    }

    pub async fn retained(&mut self, until: Option<Time>, object: Option<&Object>) -> Result<()> {
        let what = match object {
            Some(Object { slot: Some(slot), .. }) => format!("the slot `{slot}` no longer points at it"),
            Some(_) => "it was stored and never selected".to_owned(),
            None => "the log does not know it, as with an upload that is still under way".to_owned(),
        };
        let reason = match until {
            Some(until) => format!("{what}, and it is kept until {}", when(until)),
            None => "the log does not know it, and the store gives no date to judge it by, so it is kept"
                .to_owned(),
        };
        self.conclude(Verdict::Retained, reason);
        self.found.removable_at = until;
        self.claim().await.map(drop)
    }

    pub async fn orphan(&mut self, grounds: Grounds, object: Option<&Object>) -> Result<()> {
        let gate = self.gate().await?;
        if let Some(hold) = gate.holds(grounds) {
            self.conclude(Verdict::Held, format!("it is {}", gate.explain(hold)));
            return Ok(());
        }
        let run = if matches!(grounds, Grounds::Unselected) { "sweep or reconcile" } else { "reconcile" };
        self.conclude(
            Verdict::Orphan,
            format!("{}; it is due for removal by the next {run}", decide::reason(grounds)),
        );
        self.found.removable_at = Some(match (grounds, object.map(|object| object.standing)) {
            (_, Some(Standing::Unselected { since })) | (Grounds::Unrecorded { modified: since }, _) => {
                self.policy.retention.end(since)
            }
            (Grounds::Staged { modified }, _) => Retention::STAGING.end(modified),
            _ => self.began_at,
        });
        if matches!(grounds, Grounds::Unrecorded { .. }) {
            let note = "That run holds it instead if it finds too many keys that the log does not know.";
            self.found.notes.push(note.to_owned());
        }
        Ok(())
    }

    pub async fn note_fallback(&mut self) -> Result<()> {
        let Some((owner, key)) = self.legacy_owner().zip(self.key.as_ref()) else { return Ok(()) };
        let loaded = self.database.load(&owner, Scope::Narrow(Some(&Slot::default())), &[key]).await?;
        if loaded.avatar.falls_back_to(key, &loaded.facts) {
            self.found
                .notes
                .push(format!("The default slot of `{owner}` has never been set, and falls back to it."));
        }
        Ok(())
    }
}
