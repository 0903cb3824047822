/// Why a run stopped.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing more may be removed.
    #[error("ownership is not proved: {0}")]
    Unproved(#[from] Unproved),
    /// Its [`Control`](crate::Control) was told to stop.
    #[error("interrupted; the next run carries on from here")]
    Interrupted,
    /// A bug in blobtend.
    #[error("part of the run panicked, which is a bug in blobtend; the message is on standard error")]
    Panicked,
    /// The report's writer failed.
    #[error("cannot write the report: {0}")]
    Report(String),
    /// The database failed.
    #[error(transparent)]
    Database(#[from] blobtend_projections::Error),
    /// The store failed as a whole, and not for single keys.
    #[error(transparent)]
    Store(#[from] blobtend_storage::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why this database may not remove bytes from this prefix, and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the fields are those that the message names")]
#[non_exhaustive]
pub enum Unproved {
    /// The prefix has a mark that this database did not make.
    #[error(
        "another database has written to {place} (its mark is {mark}), and images that it uses would look like \
         orphans here. Check that this is the right database; if so, stop the other and run `blobtend claim`"
    )]
    UnknownMark { place: String, mark: String },
    /// The prefix has a seal that this log does not extend.
    #[error(
        "{place} was last cleaned at log position {position}, and this database does not hold that event: it is \
         an older backup, or another database. If it is the one to keep, run `blobtend claim`"
    )]
    Behind { place: String, position: u64 },
    /// No claim holds for the database's address.
    #[error(
        "{0} is not claimed by this database at this address. If it is the one that knows those \
         images, and not a copy of it, run `blobtend claim`"
    )]
    Unclaimed(String),
    /// The prefix has the stamp of a run that this database has no record of.
    #[error(
        "{0} was last cleaned by a run that this database has no record of: it is a copy, or an older backup. \
         If it is the one to keep, stop the other and run `blobtend claim`"
    )]
    UnknownRun(String),
    /// The legacy template's folder, or one above it, has another database's mark.
    #[error(
        "another database has marked `{marked}`, so the legacy objects there may be its images. If it is gone \
         for good, {remedy}"
    )]
    LegacyFolder { marked: String, remedy: String },
    /// The legacy template was set for the place that this database, or its original, used before.
    #[error(
        "the legacy template was set before this database moved or was upgraded, so its objects may be the images \
         of a database that this is a copy of. If they are this one's, run `blobtend legacy set '{0}' --force`"
    )]
    LegacyInherited(String),
    /// The database has sealed, and the prefix has no seal.
    #[error(
        "{0} has none of the seals that this database left there: it is another store, a volume is not \
         mounted, or `.blobtend` was removed. If it is the right one, run `blobtend claim`"
    )]
    Unsealed(String),
    /// Another process has claimed another store or prefix for the database.
    #[error("the database has moved its images to {0}; start this process again")]
    Moved(String),
}

impl From<blobtend_domain::Invalid> for Error {
    fn from(error: blobtend_domain::Invalid) -> Self {
        Self::Database(error.into())
    }
}
