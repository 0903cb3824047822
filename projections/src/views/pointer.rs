//! What a slot points at.

use blobtend_domain::{Avatar, Content, ObjectKey, OwnerId, Revision, Slot, SlotState};
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// What a slot points at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pointer {
    /// Whose slot it is.
    pub owner: OwnerId,
    /// Which of the owner's slots.
    pub slot: Slot,
    /// `None` where the slot has no image.
    pub key: Option<ObjectKey>,
    /// How often the slot has changed. A change that expects this revision cannot overwrite another.
    pub revision: Revision,
    /// The image's, in bytes.
    pub size: Option<u64>,
    /// The slot has never been set, and `key` is the owner's legacy key.
    pub legacy: bool,
    /// Known where blobtend has read the bytes.
    #[serde(flatten)]
    pub content: Option<Content>,
}

impl Pointer {
    /// The same pointer that the projection will hold, straight from an aggregate.
    pub fn of(owner: &OwnerId, slot: &Slot, avatar: &Avatar) -> Self {
        let SlotState { key, revision, .. } = avatar.slot(slot);
        let object = key.as_ref().and_then(|key| avatar.object(key));
        let content = object.and_then(|object| object.verified.as_ref()?.content.clone());
        Self {
            owner: owner.clone(),
            slot: slot.clone(),
            legacy: false,
            size: object.map(|object| object.size),
            content,
            key,
            revision,
        }
    }

    /// The ETag of the image's bytes, without quotes, where it is known without asking the store.
    pub fn etag(&self) -> Option<String> {
        self.content.as_ref().map(|content| content.sha256.to_string())
    }

    pub(super) fn unused(owner: OwnerId, slot: Slot) -> Self {
        Self { owner, slot, key: None, revision: Revision(0), size: None, legacy: false, content: None }
    }

    pub(super) fn fill(&mut self, fields: [&str; 4]) -> Result<()> {
        let [revision, key, size, content] = fields.map(|field| Some(field).filter(|it| !it.is_empty()));
        self.revision = Revision(revision.unwrap_or_default().parse()?);
        self.key = key.map(str::parse).transpose()?;
        self.size = size.map(str::parse).transpose()?;
        self.content = content.map(serde_json::from_str).transpose()?;
        Ok(())
    }
}
