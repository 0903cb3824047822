//! What has become of a deleted key's bytes, and how to say it.

use blobtend_domain::{ObjectKey, Reason};
use blobtend_projections::QueueEntry;
use serde::Serialize;

use crate::judge::{Evidence, Foreign, InLog, InStore, Rules, Ruling, Why, judge, when};

/// What has become of a deleted key's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RemovalState {
    /// The store has confirmed that nothing is left.
    Removed,
    /// Queued, and not yet tried.
    Waiting,
    /// Kept until the cache hook has accepted the erase.
    AwaitingHook,
    /// The store refused, and it will be tried again.
    Retrying,
    /// The store refused too often, and it waits for a person.
    Parked,
    /// Removed from a versioned bucket, which still has its old versions.
    OldVersions,
    /// Gone from its place, and its copy is still in the trash.
    InTrash,
    /// Kept, as something else may use it.
    Protected,
    /// Another program has written the name again, so it was kept.
    Rewritten,
    /// The queue has no entry for it.
    Unqueued,
}

impl RemovalState {
    /// By the key's latest entry in the queue, and the judge's word on bytes that are still there.
    pub(crate) fn of(rules: &Rules, key: &ObjectKey, entry: Option<&QueueEntry>, is_protected: bool) -> Self {
        let log = InLog::Queued(entry.map(Into::into).unwrap_or_default());
        let evidence = Evidence { log, is_protected, ..Evidence::new(key.to_string(), InStore::NotAsked) };
        match (entry, judge(rules, &evidence)) {
            (Some(entry), _) if entry.removed_at.is_some() && entry.trash_key().is_some() => Self::InTrash,
            (Some(entry), _) if entry.answer.as_deref() == Some("hidden") => Self::OldVersions,
            (Some(entry), _) if entry.removed_at.is_some() => Self::Removed,
            (_, Ruling::Keep(Why::Foreign(Foreign::Protected))) => Self::Protected,
            (Some(entry), _) if entry.kept_at.is_some() && entry.trash_key().is_some() => Self::InTrash,
            (None | Some(QueueEntry { withdrawn: true, .. }), _) => Self::Unqueued,
            (Some(entry), _) if entry.kept_at.is_some() => Self::Rewritten,
            (_, Ruling::Keep(Why::AwaitsHook)) => Self::AwaitingHook,
            (Some(entry), _) if entry.parked => Self::Parked,
            (Some(entry), _) if entry.attempts > 0 => Self::Retrying,
            (Some(_), _) => Self::Waiting,
        }
    }

    /// What holds for every key with this state.
    pub(crate) fn in_general(self) -> &'static str {
        match self {
            Self::Removed => "the store has confirmed the removal",
            Self::Waiting => "the bytes are queued for the next sweep",
            Self::AwaitingHook => "the bytes stay until the cache hook accepts the erase",
            Self::Retrying => "the removal failed, and will be tried again",
            Self::Parked => "the removal failed too often, and waits for `blobtend queue retry`",
            Self::OldVersions => {
                "the bucket still has old versions, until an erase, --remove-versions or a lifecycle rule takes them"
            }
            Self::InTrash => "a copy is still in the trash, until a run purges it",
            Self::Protected => "the key is protected, as something else may use it, so the bytes are kept",
            Self::Rewritten => {
                "the name was written again, perhaps by another program, so the bytes were kept"
            }
            Self::Unqueued => {
                "no removal is on record; an erase or a reconcile queues the bytes if it finds them"
            }
        }
    }

    /// With what one key's entry adds: the run and the store's answer, or the last error.
    pub(crate) fn in_detail(self, entry: Option<&QueueEntry>) -> String {
        let general = self.in_general();
        match entry {
            Some(QueueEntry { removed_at: Some(at), removed_by, answer, .. }) => {
                let run = removed_by.map_or("a run".to_owned(), |run| format!("run {run}"));
                let (at, answer) = (when(*at), answer.as_deref().unwrap_or_default());
                let rest = match answer {
                    _ if self == Self::InTrash => format!("; {general}"),
                    "absent" => ": it was already gone".to_owned(),
                    "hidden" => format!(": {general}"),
                    _ => String::new(),
                };
                format!("{run} removed it at {at}, and the store's answer was `{answer}`{rest}")
            }
            Some(QueueEntry { awaiting_hook: Some(why), .. } | QueueEntry { last_error: Some(why), .. }) => {
                format!("{general} ({why})")
            }
            _ => general.to_owned(),
        }
    }
}

pub(crate) fn why_deleted(reason: Reason) -> &'static str {
    match reason {
        Reason::Superseded => "it had been replaced or cleared for a whole retention window",
        Reason::NeverSelected => "it was stored and never selected",
        Reason::Unrecorded => "the log did not know it",
        Reason::Staged => "it was staged for a direct upload that had ended",
        Reason::Retired => "it was a legacy object whose pointer had moved on",
        Reason::Erased => "its owner was erased",
        Reason::Overwritten => "an import found other bytes under its name",
    }
}

pub(crate) fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).chain(['.']).collect()
}
