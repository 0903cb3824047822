//! The aggregate's state, and what each event does to it. The rules are in `decide`.

use std::collections::BTreeMap;

use cqrs_es::{Aggregate, event_sink::EventSink};
use serde::{Deserialize, Serialize};

use crate::{Cause, Command, Event, Facts, ObjectKey, Reason, Refusal, Revision, Slot, Time, Verification};

/// One owner's slots and keys.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Avatar {
    pub(crate) slots: BTreeMap<Slot, SlotState>,
    pub(crate) objects: BTreeMap<ObjectKey, Object>,
    /// When the default slot left revision 0, and so its legacy key.
    pub(crate) first_moved: Option<Time>,
    /// Only a table says that it did.
    pub(crate) first_move_was_imported: bool,
    /// The key that the last event replaced. Only the next says whether an import did that.
    just_replaced: Option<(ObjectKey, Revision)>,
}

/// What one slot points at.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotState {
    /// `None` if it has no image.
    pub key: Option<ObjectKey>,
    /// How often it has changed.
    pub revision: Revision,
    /// Whether an import, and not a command, made the last change.
    pub imported: bool,
}

/// What the log says of one key, in its latest life with this owner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// In bytes.
    pub size: u64,
    /// Whether it is in use, or dead.
    pub standing: Standing,
    /// The one slot that has ever pointed at it.
    pub slot: Option<Slot>,
    /// The latest check, with the content that any check has found.
    pub verified: Option<Verification>,
    /// Present if another program wrote it.
    pub import: Option<Import>,
    /// Present once it is deleted.
    pub deleted_for: Option<Reason>,
}

/// What the log says of a file that another program wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Import {
    /// That of the file which the table meant. Programs write such names again.
    pub etag: Option<String>,
    /// An import replaced or withdrew it, so only a table says that it went out of use.
    pub is_dropped: bool,
}

impl Object {
    /// See [`Import::is_dropped`].
    pub fn was_dropped_by_import(&self) -> bool {
        self.import.as_ref().is_some_and(|import| import.is_dropped)
    }

    /// What blobtend removes on inference must be reversible. For its own uploads, the retention
    /// window was the time to undo; and what is erased must not come back.
    pub fn goes_to_trash(&self) -> bool {
        match self.deleted_for {
            Some(Reason::Unrecorded | Reason::Retired) => true,
            Some(Reason::Superseded | Reason::NeverSelected) => self.import.is_some(),
            Some(Reason::Erased | Reason::Staged | Reason::Overwritten) | None => false,
        }
    }

    fn set_dropped(&mut self, is_dropped: bool) {
        self.import.iter_mut().for_each(|import| import.is_dropped = is_dropped);
    }
}

/// Where a key is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variant's line names its field")]
pub enum Standing {
    /// A slot points at it.
    Selected,
    /// No slot does, and its retention window opened at `since`.
    Unselected { since: Time },
    /// Dead, whether or not its bytes are gone.
    Deleted,
}

impl SlotState {
    pub(crate) fn is_set_by_command(&self) -> bool {
        self.revision != Revision(0) && !self.imported
    }
}

impl Avatar {
    /// The log's `aggregate_type`.
    pub const NAME: &str = "Avatar";

    /// A slot that was never used is empty, at revision 0.
    pub fn slot(&self, slot: &Slot) -> SlotState {
        self.slots.get(slot).cloned().unwrap_or_default()
    }

    /// Every slot that has been set, by name.
    pub fn slots(&self) -> impl Iterator<Item = (&Slot, &SlotState)> {
        self.slots.iter()
    }

    /// Every key that the replayed events name.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectKey, &Object)> {
        self.objects.iter()
    }

    /// `None` for a key that no replayed event names.
    pub fn object(&self, key: &ObjectKey) -> Option<&Object> {
        self.objects.get(key)
    }

    /// The [`object`](Self::object)'s standing.
    pub fn standing(&self, key: &ObjectKey) -> Option<Standing> {
        self.object(key).map(|object| object.standing)
    }

    fn point(&mut self, slot: Slot, key: Option<ObjectKey>, revision: Revision, at: Time, imported: bool) {
        if revision == Revision(1) && slot == Slot::default() {
            (self.first_moved, self.first_move_was_imported) = (Some(at), imported);
        }
        self.slots.insert(slot, SlotState { key, revision, imported });
    }

    fn stand(&mut self, key: ObjectKey, size: u64, standing: Standing) -> &mut Object {
        let fresh = Object { size, standing, slot: None, verified: None, import: None, deleted_for: None };
        let object = self.objects.entry(key).or_insert(fresh);
        object.standing = standing;
        object
    }
}

impl Aggregate for Avatar {
    const TYPE: &'static str = Self::NAME;
    type Command = Command;
    type Event = Event;
    type Error = Refusal;
    type Services = Facts;

    /// An upload that loses writes its events to the sink and also returns the refusal.
    async fn handle(
        &mut self,
        command: Command,
        facts: &Facts,
        sink: &EventSink<Self>,
    ) -> Result<(), Refusal> {
        let decision = self.decide(command, facts);
        for event in decision.events {
            sink.write(event, self).await;
        }
        decision.refusal.map_or(Ok(()), Err)
    }

    fn apply(&mut self, event: Event) {
        let just_replaced = self.just_replaced.take();
        match event {
            Event::Uploaded { key, size, at } => {
                // An upload never has a name that was used before.
                let import = self.objects.remove(&key).map(|_| Import { etag: None, is_dropped: false });
                self.stand(key, size, Standing::Unselected { since: at }).import = import;
            }
            Event::Verified(mut check) => {
                if let Some(object) = self.objects.get_mut(&check.key) {
                    let earlier = object.verified.take().and_then(|earlier| earlier.content);
                    check.content = check.content.or(earlier);
                    object.verified = Some(check);
                }
            }
            Event::Selected { key, size, slot, revision, at, imported, reverted } => {
                let object = self.stand(key.clone(), size, Standing::Selected);
                object.slot = Some(slot.clone());
                object.set_dropped(false);
                if imported || revision == Revision(0) {
                    let etag = object.verified.as_ref().and_then(|verified| verified.etag.clone());
                    object.import = Some(Import { etag, is_dropped: false });
                }
                if let Some((replaced, _)) = just_replaced.filter(|(_, left_at)| *left_at == revision)
                    && let Some(replaced) = self.objects.get_mut(&replaced)
                    && replaced.slot.as_ref() == Some(&slot)
                {
                    replaced.set_dropped(imported || reverted);
                }
                self.point(slot, Some(key), revision, at, imported);
            }
            Event::Superseded { key, size, slot, revision, cause, at } => {
                self.just_replaced = (cause == Cause::Replaced).then(|| (key.clone(), revision));
                // Until the next event shows that a command replaced it, an import may have.
                let is_dropped = cause.leaves_to_imports() || cause == Cause::Replaced;
                self.stand(key, size, Standing::Unselected { since: at }).set_dropped(is_dropped);
                self.point(slot, None, revision, at, cause.leaves_to_imports());
            }
            Event::Deleted { key, size, reason, .. } => {
                let object = self.stand(key, size, Standing::Deleted);
                (object.verified, object.deleted_for) = (None, Some(reason));
            }
        }
    }
}

impl Extend<Event> for Avatar {
    fn extend<I: IntoIterator<Item = Event>>(&mut self, events: I) {
        events.into_iter().for_each(|event| self.apply(event));
    }
}

impl FromIterator<Event> for Avatar {
    /// Replays events, oldest first.
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut avatar = Self::default();
        avatar.extend(events);
        avatar
    }
}
