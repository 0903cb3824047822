//! Gathers one key's evidence, asks the judge, and puts the answer in words.

use blobtend_domain::{
    Event, Grounds, Likeness, Object, ObjectKey, Prefix, Retention, Scope, Slot, Time, TrashPeriod,
};
use blobtend_projections::{Database, Protection, Recorded};
use blobtend_storage::{Listed, Store};

use super::explanation::{Explanation, Verdict};
use super::witness::Witness;
use crate::error::Result;
use crate::judge::{Backlog, Evidence, Foreign, InLog, InStore, Matcher, Rules, Ruling, Why, judge, when};
use crate::observe::{CHANGED, MISSING, add_own_originals, differs, originals_among_recorded, rules_of};
use crate::own::Ownership;
use crate::remove::{RemovalState, sentence, why_deleted};
use crate::run::{Kind, Outcome, last_run};

/// Explains keys, even without a store.
pub struct Inquiry<'a> {
    /// Whose log and queue are asked.
    pub database: &'a Database,
    /// Gives a name its shape.
    pub prefix: &'a Prefix,
    /// The window to judge by.
    pub retention: Retention,
    /// Or why it cannot be opened.
    pub store: Result<Store, String>,
}

/// A verdict, its reason, and from when the bytes may go.
type Conclusion = (Verdict, String, Option<Time>);

/// All that is known of one name.
struct Dossier {
    rules: Rules,
    evidence: Evidence,
    /// `None` for a name that the log could not hold.
    key: Option<ObjectKey>,
    listed: Option<Listed>,
    object: Option<Object>,
    found: Explanation,
}

impl Inquiry<'_> {
    /// `name` is as the store spells it. Changes nothing.
    pub async fn explain(&self, name: &str) -> Result<Explanation> {
        let mut witness = Witness::new(&self.store);
        let mut dossier = self.gather(name, &mut witness).await?;
        let mut ruling = judge(&dossier.rules, &dossier.evidence);
        if ruling == Ruling::Keep(Why::Undecided) {
            self.add_what_a_listing_shows(&mut dossier).await?;
            ruling = judge(&dossier.rules, &dossier.evidence);
        }
        let (verdict, reason, removable_at) = match (&dossier.evidence.log, &dossier.evidence.store) {
            (InLog::Selected, InStore::Absent | InStore::File { .. }) => {
                dossier.selected(&mut witness).await?
            }
            (InLog::Queued(_), _) | (InLog::Deleted { .. }, InStore::Absent | InStore::NotAsked) => {
                dossier.deleted(self.database.setting().await?.unwrap_or_default())
            }
            (InLog::Unknown, InStore::Absent | InStore::NotAsked) => dossier.unseen(ruling),
            _ => dossier.ruled(ruling),
        };
        let may_go =
            matches!(verdict, Verdict::Retained | Verdict::Orphan | Verdict::Held | Verdict::Deleted);
        let database = self.database;
        if may_go
            && let Some(Err(unproved)) = witness.ask(|store| Ownership { database, store }.check()).await?
        {
            dossier.found.notes.push(format!("No run removes it until ownership is proved: {unproved}."));
        }
        self.note_fallback(&mut dossier).await?;
        let notes = witness.note.into_iter().chain(dossier.found.notes).collect();
        Ok(Explanation { verdict, reason: sentence(&reason), removable_at, notes, ..dossier.found })
    }

    /// The store before the log, so that a key which is removed meanwhile never reads as missing.
    async fn gather(&self, name: &str, witness: &mut Witness<'_>) -> Result<Dossier> {
        let (database, began_at) = (self.database, self.database.now().await?);
        let mut rules =
            rules_of(database, self.prefix, self.retention, began_at, database.marks().await?.claim).await?;
        let key: Option<ObjectKey> = name.parse().ok();
        let (mut seen, mut events, mut removals) = (None, Vec::new(), Vec::new());
        if let Some(key) = &key {
            // The rest of the bucket is none of an auditor's business.
            if !rules.has_left(name) || !database.last_events(&[key]).await?.is_empty() {
                seen = witness.ask(|store| async { Ok(store.look(key).await?) }).await?;
            }
            events = database.events_of(std::slice::from_ref(key)).await?;
            removals = database.removals_of(&[key]).await?;
        }
        if let Ok(store) = &self.store {
            rules.now = store.earlier_clock(began_at);
        }
        let logged_owner = events.last().map(|last| last.owner.clone());
        let object = match logged_owner.as_ref().zip(key.as_ref()) {
            Some(owned) => database.load_objects(&[owned]).await?.pop().flatten(),
            None => None,
        };
        let mut evidence = [Evidence {
            owner: logged_owner.clone(),
            log: object
                .as_ref()
                .map_or(InLog::Unknown, |object| InLog::replayed(object, removals.last(), began_at)),
            ..Evidence::new(name.to_owned(), seen.clone().map_or(InStore::NotAsked, InStore::from))
        }];
        add_own_originals(database, &rules, &mut evidence).await?;
        let protections = match &key {
            Some(key) => database.protections_of(key).await?,
            None => Vec::new(),
        };
        let named = || rules.owner_named_by(name).or_else(|| rules.legacy.as_ref()?.owner_of(name));
        let found = Explanation {
            key: name.to_owned(),
            owner: logged_owner.or_else(named),
            verdict: Verdict::Unknown,
            reason: String::new(),
            removable_at: None,
            stored: seen.as_ref().map(Option::is_some),
            notes: protections.iter().map(in_a_sentence).collect(),
            protections,
            events,
            removals,
        };
        let [evidence] = evidence;
        let evidence = Evidence { is_protected: !found.protections.is_empty(), ..evidence };
        Ok(Dossier { rules, evidence, key, listed: seen.flatten(), object, found })
    }

    /// Only a listing can count unknown keys and find links, so the latest one speaks for those.
    async fn add_what_a_listing_shows(&self, dossier: &mut Dossier) -> Result<()> {
        let real = last_run(self.database, Kind::Reconcile, Outcome::FINISHED).await?;
        let dry = last_run(self.database, Kind::DryRun, Outcome::FINISHED).await?;
        let latest = real.into_iter().chain(dry).max_by_key(|run| run.id);
        let (held, listed, has_linked_keys) =
            latest.map_or((0, 1, false), |run| (run.counts.held, run.counts.listed, run.linked_keys));
        dossier.rules.backlog =
            Some(Backlog { unknown: held.max(1), listed, allowed: None, has_linked_keys });

        let mut matcher = Matcher::new(self.prefix.clone());
        matcher.add_file(&dossier.evidence.name)?;
        originals_among_recorded(self.database, &mut matcher).await?;
        dossier.evidence.built_on = matcher.into_matches()?.next().transpose()?.map(|(_, original)| original);
        Ok(())
    }

    async fn note_fallback(&self, Dossier { rules, key, found, .. }: &mut Dossier) -> Result<()> {
        let owner = rules.legacy.as_ref().and_then(|template| template.owner_of(&found.key));
        let Some((owner, key)) = owner.zip(key.as_ref()) else { return Ok(()) };
        let loaded = self.database.load(&owner, Scope::Narrow(Some(&Slot::default())), &[key]).await?;
        if loaded.avatar.falls_back_to(key, &loaded.facts) {
            found
                .notes
                .push(format!("The default slot of `{owner}` has never been set, and falls back to it."));
        }
        Ok(())
    }
}

impl Dossier {
    /// Like a run, it reads the object only if nothing less will tell.
    async fn selected(&mut self, witness: &mut Witness<'_>) -> Result<Conclusion> {
        let verified = self.object.as_ref().and_then(|object| object.verified.as_ref());
        let likeness = match (&self.listed, verified) {
            (None, _) => None,
            (Some(listed), Some(verified)) if differs(listed, verified.size, verified.etag.as_deref()) => {
                let recheck = witness.ask(|store| async { Ok(store.recheck(verified).await?) }).await?;
                recheck.map_or(Some(Likeness::Same), |found| found.map(|(likeness, _)| likeness))
            }
            (Some(_), _) => Some(Likeness::Same),
        };
        Ok(match likeness {
            None => (Verdict::Missing, MISSING.to_owned(), None),
            Some(Likeness::Same) => self.ruled(Ruling::Keep(Why::Selected)),
            Some(_) => (Verdict::Changed, CHANGED.to_owned(), None),
        })
    }

    /// For a key whose removal is under way or over.
    fn deleted(&mut self, period: TrashPeriod) -> Conclusion {
        let (Some(key), Some(&Recorded { time, event: Event::Deleted { reason, .. }, .. })) =
            (&self.key, self.found.events.last())
        else {
            return self.ruled(Ruling::Keep(Why::Disputed));
        };
        let entry = self.found.removals.last();
        let state = RemovalState::of(&self.rules, key, entry, self.evidence.is_protected);
        let deleted = format!("it was deleted at {} because {}", when(time), why_deleted(reason));
        if let Some(entry) = entry.filter(|entry| entry.restorable_since.is_some()) {
            let copy = entry.trash_key().unwrap_or_default();
            let reason =
                format!("{deleted}, and lies in the trash at {copy}; `blobtend restore KEY` puts it back");
            return (Verdict::Trashed, reason, entry.purge_at(period, self.evidence.is_protected));
        }
        let verdict = match state {
            RemovalState::Removed => Verdict::Removed,
            RemovalState::OldVersions => Verdict::Hidden,
            _ => Verdict::Deleted,
        };
        let due = entry.filter(|_| matches!(state, RemovalState::Waiting | RemovalState::Retrying));
        let reason = format!("{deleted}; {}", state.in_detail(entry));
        (verdict, reason, due.map(|entry| entry.next_attempt_at.unwrap_or(entry.queued_at)))
    }

    /// For a name that neither the log nor the store has shown.
    fn unseen(&mut self, ruling: Ruling) -> Conclusion {
        let rest = match ruling {
            _ if self.evidence.store == InStore::Absent => "the store does not have it".to_owned(),
            _ if self.rules.has_left(&self.found.key) => {
                format!("it lies outside the prefix `{}`, where cleanup never looks", self.rules.prefix)
            }
            Ruling::Keep(Why::Foreign(_) | Why::Bookkeeping | Why::Trash) => return self.ruled(ruling),
            _ => "only the store could say more".to_owned(),
        };
        (Verdict::Unknown, format!("the log has never recorded it, and {rest}"), None)
    }

    fn ruled(&mut self, ruling: Ruling) -> Conclusion {
        if self.evidence.store == InStore::Absent {
            self.found.notes.push("The store does not have it, and blobtend did not remove it.".to_owned());
        }
        let slot = self.object.as_ref().and_then(|object| object.slot.as_ref());
        let why = match ruling {
            Ruling::Go(grounds) => return self.orphan(grounds),
            Ruling::Keep(why) => why,
        };
        match (&why, slot) {
            (Why::Selected, Some(slot)) => {
                (Verdict::Live, format!("the slot `{slot}` points at it, so it is kept"), None)
            }
            (Why::Selected | Why::Derived(_), _) => (Verdict::Live, format!("{why}, so it is kept"), None),
            (Why::Window { until: Some(until), .. }, Some(slot)) => {
                let reason = format!(
                    "the slot `{slot}` no longer points at it, and it is kept until {}",
                    when(*until)
                );
                (Verdict::Retained, reason, Some(*until))
            }
            (Why::Window { until, .. }, _) => (Verdict::Retained, why.to_string(), *until),
            (Why::AwaitsImport { .. } | Why::Retiring | Why::Undecided, _) => {
                (Verdict::Retained, why.to_string(), None)
            }
            (Why::AwaitsHook, _) => (Verdict::Deleted, why.to_string(), None),
            (Why::Held(_), _) => (Verdict::Held, why.to_string(), None),
            (Why::Foreign(Foreign::Legacy) | Why::Trash, _) => (Verdict::Foreign, why.to_string(), None),
            (Why::Foreign(_) | Why::Bookkeeping, _) => {
                (Verdict::Foreign, format!("{why}; cleanup leaves it alone"), None)
            }
            (Why::Disputed, _) => (
                Verdict::Unknown,
                "its events do not fit together; run `blobtend audit verify`".to_owned(),
                None,
            ),
        }
    }

    fn orphan(&mut self, grounds: Grounds) -> Conclusion {
        let due_at = match (grounds, &self.evidence.log) {
            (_, &InLog::Unselected { since, .. }) | (Grounds::Unrecorded { modified: since }, _) => {
                self.rules.retention.end(since)
            }
            (Grounds::Staged { modified }, _) => Retention::STAGING.end(modified),
            _ => self.rules.now,
        };
        if self.rules.backlog.is_some() {
            let note = "That run holds it instead if it finds too many keys that the log does not know.";
            self.found.notes.push(note.to_owned());
        }
        let run = if grounds == Grounds::Unselected { "sweep or reconcile" } else { "reconcile" };
        (
            Verdict::Orphan,
            format!("{}; it is due for removal by the next {run}", Ruling::Go(grounds)),
            Some(due_at),
        )
    }
}

fn in_a_sentence(Protection { key, why, since, .. }: &Protection) -> String {
    format!("Protected since {}, as {key}: {why}.", when(*since))
}
