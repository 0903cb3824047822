use blobtend_domain::{Actor, Invalid, LinkLifetime, ObjectKey, OwnerId, Refusal, Retention, Slot};
use blobtend_images::{ImageError, MAX_BYTES};
use blobtend_reconciler::{Outcome, Run, StillInUse, Stopped};
use blobtend_storage::Place;

/// The result of any of blobtend's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation did not happen. [`kind`](Self::kind) says what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those that the message names")]
pub enum Error {
    /// An id, a key or a setting is malformed.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The file is not an image that can be stored.
    #[error(transparent)]
    Image(#[from] ImageError),
    /// The rules forbid the change, or another writer came first.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// An import's file cannot be read as a table.
    #[error(transparent)]
    Table(#[from] crate::TableError),
    /// An import would replace or clear more pointers than it was allowed to.
    #[error(transparent)]
    TooManyChanges(Box<crate::TooManyChanges>),
    /// A token of this name is in force.
    #[error("there is a token named `{0}` already; choose another name, or revoke that one first")]
    TokenExists(Actor),
    /// It does not repeat the name, which may be a token given by mistake.
    #[error("no token of that name is in force; `blobtend token list` shows the names")]
    NoSuchToken,
    /// The operation needs a legacy template, and none is set.
    #[error("there is no legacy template; start with `blobtend legacy set TEMPLATE`")]
    NoLegacyTemplate,
    /// The legacy template cannot end yet.
    #[error(transparent)]
    LegacyInUse(#[from] StillInUse),
    /// blobtend has never been used here, and this operation sets nothing up.
    #[error("there is no blobtend database at {0}; check the setting, or upload an image to create one")]
    NoDatabase(String),
    /// PostgreSQL has no default store.
    #[error("a new PostgreSQL database must be told its store; set --store or BLOBTEND_STORE")]
    StoreNotNamed,
    /// The settings name another store or prefix than the database has recorded.
    #[error(
        "this database keeps its images in {home}, not {asked}; correct the store and prefix, or run \
         `blobtend claim` with them if the images have moved"
    )]
    Elsewhere { home: Box<Place>, asked: Box<Place> },
    /// See [`Settings::allow_short_retention`](crate::Settings::allow_short_retention).
    #[error(
        "a retention of {0} is shorter than the {link} for which a link to an image works; pass \
         --allow-short-retention if that is intended",
        link = Retention::LINK_LIFETIME
    )]
    ShortRetention(Retention),
    /// See [`Settings::retention`](crate::Settings::retention).
    #[error(
        "a retention of {asked} is shorter than the {stored} that the database has set; leave it out, or \
         pass --allow-short-retention if that is intended"
    )]
    BelowStoredRetention { asked: Retention, stored: Retention },
    /// The store cannot sign a link for so long.
    #[error(
        "links cannot work for {0}: the store signs them for at most {longest}; shorten the link lifetime",
        longest = LinkLifetime::LONGEST_SIGNED
    )]
    LinksTooLong(LinkLifetime),
    /// The link lifetime is longer than the retention.
    #[error(
        "a link that works for {lifetime} could outlast its image, as the retention is {retention}; shorten \
         the link lifetime, or pass --allow-short-retention if that is intended"
    )]
    LinksOutlastImages { lifetime: LinkLifetime, retention: Retention },
    /// The link is altered, another database's, or for another use.
    #[error("this is not a link that blobtend gave out for this use")]
    BadLink,
    /// The link was good once.
    #[error("the link has expired; ask for a new one")]
    LinkExpired,
    /// The direct upload is unknown, expired, or another owner's.
    #[error("this owner has no such upload, or it has expired; start another")]
    NoSuchUpload,
    /// The direct upload's file has not arrived.
    #[error("nothing has been sent to this upload's URL yet; PUT the image there, then complete it")]
    NothingStaged,
    /// The direct upload's file was replaced while it was being read.
    #[error("a larger file was sent while the upload was being completed; complete it again")]
    Restaged,
    /// The position is one that this log has not reached.
    #[error(
        "position {position} is beyond the log, which ends at {head}; this is another database, or one \
         restored from a backup, so read it again from the start"
    )]
    BeyondTheLog { position: u64, head: u64 },
    /// The slot points at nothing.
    #[error("owner `{owner}` has no image in slot `{slot}`")]
    NoImage { owner: OwnerId, slot: Slot },
    /// The object is not in the store, or its key is deleted.
    #[error("the store does not have {0}")]
    Missing(ObjectKey),
    /// The size of an object that [`Download::bytes`](crate::Download::bytes) will not read.
    #[error(
        "the object has {0} bytes, and at most {most} MiB are read into memory; stream it over HTTP, or \
         copy it from the store",
        most = MAX_BYTES >> 20
    )]
    TooLargeToHold(u64),
    /// The upload stalled for so long that cleanup deleted its key.
    #[error(
        "the upload {0} was cleaned up before it could be committed; nothing changed, so upload it again"
    )]
    Overtaken(ObjectKey),
    /// A rebuild was told to stop, and changed nothing.
    #[error("interrupted; the projections are as they were")]
    RebuildInterrupted,
    /// A rebuild found that the log differs from the seal at this position.
    #[error(
        "the log is not the one that was sealed at position {0}, so nothing was rebuilt; `blobtend audit \
         verify` says more. After a restore, pass --without-seals"
    )]
    NotAsSealed(u64),
    /// The idempotency key was used for another request.
    #[error("{}", blobtend_projections::Error::KeyReused)]
    KeyReused,
    /// A reader or a writer failed.
    #[error("cannot {action}: {why}")]
    Io { action: &'static str, why: std::sync::Arc<std::io::Error> },
    /// The database failed.
    #[error(transparent)]
    Database(blobtend_projections::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] blobtend_storage::Error),
    /// A run did not reach its end. [`run`](Self::run) says what it had done.
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

/// Errors, sorted by what the caller should do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Something broke. Trying again may work.
    Failed,
    /// The input or the settings are wrong, and nothing changed.
    BadInput,
    /// Another writer got there first. Read the pointer and decide again.
    Conflict,
    /// Ownership of the prefix is not proved, and nothing was removed.
    Unproved,
}

impl Error {
    pub(crate) fn io(action: &'static str, why: std::io::Error) -> Self {
        Self::Io { action, why: why.into() }
    }

    /// Match on this, and not on the variants, to choose a status or an exit code.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Refused(Refusal::Conflict { .. } | Refusal::Erased) => ErrorKind::Conflict,
            Self::Restaged => ErrorKind::Conflict,
            Self::Refused(Refusal::Changed(_)) => ErrorKind::Failed,
            Self::Invalid(_)
            | Self::Image(_)
            | Self::Refused(_)
            | Self::Table(_)
            | Self::TooManyChanges(_)
            | Self::TokenExists(_)
            | Self::NoSuchToken
            | Self::NoLegacyTemplate
            | Self::LegacyInUse(_)
            | Self::NoDatabase(_)
            | Self::StoreNotNamed
            | Self::Elsewhere { .. }
            | Self::ShortRetention(_)
            | Self::BelowStoredRetention { .. }
            | Self::LinksTooLong(_)
            | Self::LinksOutlastImages { .. }
            | Self::BadLink
            | Self::LinkExpired
            | Self::NoSuchUpload
            | Self::NothingStaged
            | Self::KeyReused
            | Self::BeyondTheLog { .. }
            | Self::Database(blobtend_projections::Error::NotOurs(_))
            | Self::Store(blobtend_storage::Error::Settings(_)) => ErrorKind::BadInput,
            Self::Stopped(Stopped { cause: blobtend_reconciler::Error::Unproved(_), run, .. })
                if run.as_ref().is_none_or(|run| run.outcome == Outcome::Refused) =>
            {
                ErrorKind::Unproved
            }
            _ => ErrorKind::Failed,
        }
    }

    /// What a run had done when this stopped it.
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Stopped(stopped) => stopped.run.as_deref(),
            _ => None,
        }
    }
}

impl From<blobtend_projections::Error> for Error {
    fn from(error: blobtend_projections::Error) -> Self {
        match error {
            blobtend_projections::Error::KeyReused => Self::KeyReused,
            other => Self::Database(other),
        }
    }
}

impl From<blobtend_reconciler::Error> for Error {
    fn from(error: blobtend_reconciler::Error) -> Self {
        match error {
            blobtend_reconciler::Error::Database(error) => error.into(),
            blobtend_reconciler::Error::Store(error) => Self::Store(error),
            other => Self::Stopped(other.into()),
        }
    }
}
