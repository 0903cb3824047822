//! What an owner's slots showed at some moment, by replaying events. No projection is read.

use std::collections::{BTreeMap, HashMap};

use blobtend_domain::{Actor, Avatar, Event, Moment, ObjectKey, OwnerId, Revision, Slot, Time};
use blobtend_projections::{Pointer, Recorded};
use serde::Serialize;

use crate::{Blobtend, Result, SlotHandle};

/// An owner's slots at some moment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Past {
    /// Those that had had an image by then, in byte order.
    pub slots: Vec<Pointer>,
    /// How the moment was understood, such as "the end of 3 March 2027, UTC".
    pub read_as: String,
    /// The change that left each slot so.
    pub changes: BTreeMap<Slot, Change>,
    /// When each of those slots' keys was deleted, if it has been since.
    pub deleted_since: BTreeMap<ObjectKey, Time>,
    /// The default slot had never been set, so it showed this key if the legacy template was in
    /// force and the store had the object. The log records neither.
    pub possible_legacy_key: Option<ObjectKey>,
}

/// One slot at some moment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PastPointer {
    /// As it was then.
    #[serde(flatten)]
    pub pointer: Pointer,
    /// How the moment was understood, such as "the end of 3 March 2027, UTC".
    pub read_as: String,
    /// `None` for a slot that had never been set.
    pub change: Option<Change>,
    /// When the key was deleted, if it has been since.
    pub deleted_at: Option<Time>,
    /// See [`Past::possible_legacy_key`].
    pub possible_legacy_key: Option<ObjectKey>,
}

/// Who moved a slot, and when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// That of the event in the log.
    pub position: u64,
    /// By the database's clock.
    #[serde(serialize_with = "every_digit")]
    pub time: Time,
    /// A person, a service or a token's name.
    pub actor: Actor,
    /// The end user whom a service named.
    pub on_behalf_of: Option<Actor>,
}

/// As history spells it.
fn every_digit<S: serde::Serializer>(time: &Time, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&blobtend_projections::rfc3339(*time))
}

/// Where a moment falls among an owner's events.
struct Cut {
    /// That of the last event to replay. It ends a commit.
    sequence: u64,
    read_as: String,
    is_present: bool,
}

impl SlotHandle {
    /// What [`pointer`](Self::pointer) gave at that moment, which includes its last instant.
    pub async fn pointer_at(&self, moment: &Moment) -> Result<PastPointer> {
        let Past { mut slots, read_as, mut changes, mut deleted_since, possible_legacy_key } =
            self.blobtend.replay(&self.owner, Some(&self.slot), *moment).await?;
        Ok(PastPointer {
            pointer: slots.pop().unwrap_or_else(|| Pointer::of(&self.owner, &self.slot, &Avatar::default())),
            read_as,
            change: changes.remove(&self.slot),
            deleted_at: deleted_since.pop_first().map(|(_, at)| at),
            possible_legacy_key,
        })
    }
}

impl Blobtend {
    /// What [`slots`](Self::slots) gave at that moment, which includes its last instant.
    pub async fn slots_at(&self, owner: &OwnerId, moment: &Moment) -> Result<Past> {
        self.replay(owner, None, *moment).await
    }

    async fn replay(&self, owner: &OwnerId, only: Option<&Slot>, moment: Moment) -> Result<Past> {
        let Cut { sequence, read_as, is_present } = self.cut(owner, moment).await?;
        let keys = self.db().last_moved_keys(owner, only, sequence).await?;
        let (mut avatar, mut changes, mut deletions) = (Avatar::default(), BTreeMap::new(), HashMap::new());
        for recorded in self.db().events_of(&keys).await?.into_iter().filter(|it| it.owner == *owner) {
            let Recorded { position, time, metadata, event, .. } = recorded;
            if recorded.sequence <= sequence {
                let change =
                    Change { position, time, actor: metadata.actor, on_behalf_of: metadata.on_behalf_of };
                changes.extend(event.settled_slot().map(|slot| (slot.clone(), change)));
                avatar.extend([event]);
            } else if let Event::Deleted { key, .. } = event {
                deletions.entry(key).or_insert(time);
            }
        }
        let mut slots: Vec<_> = avatar.slots().map(|(slot, _)| Pointer::of(owner, slot, &avatar)).collect();
        let shown = slots.iter().filter_map(|pointer| pointer.key.as_ref());
        let deleted_since = shown.filter_map(|key| deletions.remove_entry(key)).collect();

        let (default, mut possible_legacy_key) = (Slot::default(), None);
        if only.is_none_or(|slot| *slot == default) && !changes.contains_key(&default) {
            let mut unset = [Pointer::of(owner, &default, &avatar)];
            // Without the store, the present is as uncertain as the past.
            if is_present && self.fall_back(&mut unset).await.is_ok() {
                slots.extend(unset.into_iter().filter(|pointer| pointer.legacy));
                slots.sort_by(|a, b| a.slot.cmp(&b.slot));
            } else {
                possible_legacy_key = self.possible_legacy_key(owner, moment).await?;
            }
        }
        Ok(Past { slots, read_as, changes, deleted_since, possible_legacy_key })
    }

    async fn cut(&self, owner: &OwnerId, moment: Moment) -> Result<Cut> {
        let (database, mut read_as) = (self.db(), moment.in_words());
        if let Some(asked) = moment.position() {
            self.check_reached(moment).await?;
            let (sequence, end) = match database.sequence_at(owner, asked).await? {
                0 => (0, 0),
                sequence => database.end_of_commit(owner, sequence).await?,
            };
            if end > asked {
                read_as = format!("position {end}, which ends the commit that {asked} is part of");
            }
            return Ok(Cut { sequence, read_as, is_present: false });
        }
        let end = moment.end().unwrap_or(Time::MAX_UTC);
        let is_present = end > database.now().await?;
        if is_present {
            read_as += ", which is still to come, so this is the present";
        }
        let sequence = database.sequence_by(owner, if is_present { Time::MAX_UTC } else { end }).await?;
        Ok(Cut { sequence, read_as, is_present })
    }

    /// The key that the log adopted when the slot was first cleared, or else today's template's.
    async fn possible_legacy_key(&self, owner: &OwnerId, moment: Moment) -> Result<Option<ObjectKey>> {
        let first = self.db().first_move(owner, &Slot::default()).await?;
        if let Some(Recorded { event: Event::Selected { key, revision: Revision(0), .. }, .. }) = first {
            return Ok(Some(key));
        }
        let settings = self.recent_settings().await?;
        let Some(key) = settings.legacy.as_ref().and_then(|template| template.key_of(owner)) else {
            return Ok(None);
        };
        let erased_at = self.db().erasure(owner).await?.map(|erasure| erasure.erased_at);
        let had_ended = erased_at.zip(moment.end()).is_some_and(|(erased_at, then)| erased_at <= then);
        Ok((!had_ended).then_some(key))
    }
}
