//! What the judge answers, and how that reads.

use std::fmt;

use blobtend_domain::{Grounds, ObjectKey, Prefix, Time};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ruling {
    Keep(Why),
    Go(Grounds),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Why {
    Selected,
    Derived(ObjectKey),
    /// Kept until then; for good if it has no date.
    Window {
        until: Option<Time>,
        is_recorded: bool,
    },
    /// For a complete import of a table that was exported from then on.
    AwaitsImport {
        from: Time,
    },
    /// A legacy object whose pointer moved less than a window ago.
    Retiring,
    /// Deleted, and kept until the cache hook has accepted the erase.
    AwaitsHook,
    /// It takes a person.
    Held(Hold),
    Foreign(Foreign),
    /// An old file that the log cannot account for. It is judged again when the listing has ended.
    Undecided,
    Disputed,
    /// A mark, a seal or a stamp.
    Bookkeeping,
    /// A copy, which only a purge removes.
    Trash,
}

/// Why an orphan is reported and kept.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    TooMany { unknown: u64 },
    NotExclusive { unknown: u64 },
    NewerThanEvidence,
    MaybeLinked,
    ImportOverdue,
    Rewritten,
    Returned,
    FormerPrefix,
    DatabaseAbove(Prefix),
    OverwrittenLegacy,
}

/// Why a file is none of this job's business.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Foreign {
    AnotherShape,
    FolderMarker,
    Link,
    Misspelt,
    Protected,
    AnotherDatabase(Prefix),
    Legacy,
    UnrelatedLegacy,
    AnotherOwner,
    NotSurelyTheirs,
}

pub(crate) fn when(time: Time) -> impl fmt::Display {
    time.format("%F %TZ")
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grounds = match self {
            Self::Keep(why) => return why.fmt(f),
            Self::Go(grounds) => grounds,
        };
        f.write_str(match grounds {
            Grounds::Unselected => "nothing has pointed at it for longer than the retention window",
            Grounds::Unrecorded { .. } => {
                "the log does not know it, and it is older than the retention window"
            }
            Grounds::Staged { .. } => "it was staged for a direct upload whose link has expired",
            Grounds::Erased | Grounds::NamedForErased => "its owner was erased",
            Grounds::Retired { .. } => "it is a legacy object, and its pointer moved more than a window ago",
            Grounds::Rewritten => "it was written again since its last use, and the claim is exclusive",
            Grounds::Queued => "it was deleted earlier, and waits in the queue",
            Grounds::Reappeared => "it was deleted earlier, and is still or again in the store",
        })
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selected => f.write_str("a slot points at it"),
            Self::Derived(original) => {
                write!(f, "its name is built on that of {original}, as a thumbnail's is")
            }
            Self::Window { until, is_recorded } => {
                f.write_str(if *is_recorded { "nothing points at it" } else { "the log does not know it" })?;
                match until {
                    Some(until) => write!(f, ", and it is kept until {}", when(*until)),
                    None => f.write_str(", and the store gives no date to judge it by"),
                }
            }
            Self::AwaitsImport { from } => write!(
                f,
                "an import replaced it, and the application may have gone back to it; it waits for a complete \
                 import of a table exported after {}",
                when(*from)
            ),
            Self::Retiring => f.write_str("its pointer moved less than a window ago"),
            Self::AwaitsHook => {
                f.write_str("it is deleted, and stays until the cache hook accepts the erase")
            }
            Self::Held(hold) => write!(f, "it is {hold}"),
            Self::Foreign(why) => why.fmt(f),
            Self::Undecided => f.write_str("the log does not know it, and only a whole listing can judge it"),
            Self::Disputed => f.write_str("the log does not agree that it is an orphan"),
            Self::Bookkeeping => f.write_str("it is in the folder of blobtend's own marks and seals"),
            Self::Trash => f.write_str("it is a copy in the trash"),
        }
    }
}

/// Why, and the next step. It reads after "it is" and after "3 held:".
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LIST: &str = "`blobtend reconcile --dry-run --report held.jsonl` lists such files";
        const ALLOW: &str = "if nothing uses them, run `blobtend reconcile --allow-unknown";
        const IMPORT: &str = "import a new export of the whole table, or once nothing else writes here, run `blobtend claim --exclusive`";
        match self {
            Self::TooMany { unknown } => {
                write!(
                    f,
                    "unknown to the log, among too many to be failed uploads. {LIST}; {ALLOW} {unknown}`"
                )
            }
            Self::NotExclusive { unknown } => {
                write!(f, "unknown to the log, and the claim is not exclusive. {LIST}; {ALLOW} {unknown}`")
            }
            Self::NewerThanEvidence => write!(
                f,
                "unknown to the log, and too recent to rule out that another program uses it; {IMPORT}"
            ),
            Self::MaybeLinked => write!(
                f,
                "unknown to the log, but a recorded key leads through a link, perhaps to it. {LIST}, and the \
                 links: put the files back in their place"
            ),
            Self::ImportOverdue => {
                write!(f, "replaced by an import, and no complete import has confirmed that since; {IMPORT}")
            }
            Self::Rewritten => {
                write!(
                    f,
                    "written again since its last use, perhaps by another program. {LIST}; import the table if it \
                     names them, and otherwise remove them from the store"
                )
            }
            Self::Returned => write!(
                f,
                "in the store again after its removal, so someone put it there. {LIST}; import the table if it \
                 names them, and remove from the store those that nothing uses"
            ),
            Self::FormerPrefix => write!(
                f,
                "unused, and outside the prefix, where blobtend removes nothing. {LIST}; remove them from the \
                 store, unless another database uses them"
            ),
            Self::DatabaseAbove(folder) => write!(
                f,
                "not an upload of this database, and another database has marked `{folder}`, above the prefix; \
                 if that one is gone for good, remove {} from the store",
                folder.bookkeeping()
            ),
            Self::OverwrittenLegacy => f.write_str(
                "written after its pointer moved, so the old application may still write there; once it does \
                 not, pass --even-if-overwritten",
            ),
        }
    }
}

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AnotherShape => "the log does not know it, and its name is not in blobtend's shape",
            Self::FolderMarker => "it is a folder marker",
            Self::Link => "it is a link or a device, not a file",
            Self::Misspelt => {
                "its name has a character that a listing cannot spell, so no request can reach it"
            }
            Self::Protected => "it is protected",
            Self::AnotherDatabase(folder) => {
                return write!(
                    f,
                    "it lies in `{folder}`, which another database has marked as its own; if that one is gone for \
                     good, remove {} from the store",
                    folder.bookkeeping()
                );
            }
            Self::Legacy => "it is a legacy key, which only `legacy retire` deletes",
            Self::UnrelatedLegacy => {
                "it fits the legacy template, but the slot had moved before that was set and never showed it"
            }
            Self::AnotherOwner => "the log has it as selected, or as another owner's",
            Self::NotSurelyTheirs => {
                "only its name or its folder ties it to the owner, and another program may use it"
            }
        })
    }
}
