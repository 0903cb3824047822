//! What was injected and what was reached, so that a run shows that it tried something.

use std::collections::BTreeMap;
use std::fmt;

macro_rules! kinds {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $kind:ident,)+ }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $kind),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$kind),+];
        }
    };
}

kinds!(Fault {
    Crash,
    CallerLeaves,
    /// Other calls overtake this one.
    SlowCall,
    /// A writer waits while a window passes and a reconcile starts.
    StalledWriter,
    /// A restore waits while the trash is emptied.
    StalledRestore,
    /// A process's timers run out while its calls wait.
    Timeout,
    ClockJumpsAhead,
    ClockJumpsBack,
    DatabaseRefuses,
    CommitAnswerLost,
    StatementAnswerLost,
    StoreRefuses,
    PutAnswerLost,
    /// It fails, and takes effect later.
    LatePut,
    CopyRefused,
    CopyAnswerLost,
    LateCopy,
    /// The store confirms a copy that has half of the bytes.
    ShortCopy,
    /// Something else removes a file that was restored, and that a slot points at.
    RestoredFileVanishes,
    DeleteAnswerLost,
    KeyDenied,
    /// It ends in an error.
    CutListing,
    /// It leaves names out, and does not say so.
    ShortListing,
    StaleListing,
    ShuffledListing,
    ClonedDatabase,
    EmptyDatabase,
    RestoredBackup,
});

kinds!(
    /// An outcome that some check is there for.
    Reached {
        Uploaded,
        UploadedDirectly,
        Reselected,
        Cleared,
        Erased,
        Imported,
        Backfilled,
        Retired,
        Claimed,
        Swept,
        Reconciled,
        Conflict,
        LostToErase,
        StoppedByFence,
        UnrecordedKeyDeleted,
        ImageRemoved,
        RemovalFailed,
        OrphanHeld,
        RefusedForMark,
        RefusedForSeal,
        RefusedAsUnclaimed,
        BackupNewerThanSeal,
        FileOverwritten,
        FreedNameTaken,
        EarlierFileUsedAgain,
        FileShared,
        StaleTableImported,
        CutTableImported,
        ForeignTableImported,
        PatternKeyDeleted,
        UnusedFileRemoved,
        FileLostWithinALimit,
        ImportAwaited,
        /// Under a shared claim, on the word of a later import.
        ReplacedImportDeleted,
        DerivedFileKept,
        ReturnedNameHeld,
        MovedToTheTrash,
        CopyExpired,
        TrashEmptied,
        CopyPurged,
        ErasedCopyPurged,
        ReceiptCoveredTheTrash,
        RestoredByKey,
        RestoredByRun,
        RestoreFailed,
        TrashedFileUsedAgain,
        HealedByAnImport,
        HealedByARun,
        SecondLife,
        OverwrittenImportRecorded,
        Reverted,
        RevertedFromTheTrash,
    }
);

#[derive(Default)]
pub struct Tally {
    pub seeds: u64,
    pub steps: u64,
    pub operations: u64,
    faults: BTreeMap<Fault, u64>,
    reached: BTreeMap<Reached, u64>,
}

impl Tally {
    pub fn inject(&mut self, fault: Fault) {
        *self.faults.entry(fault).or_default() += 1;
    }

    pub fn reach(&mut self, outcome: Reached) {
        *self.reached.entry(outcome).or_default() += 1;
    }

    pub fn never_seen(&self) -> Vec<String> {
        let faults = Fault::ALL.iter().filter(|it| !self.faults.contains_key(it));
        let outcomes = Reached::ALL.iter().filter(|it| !self.reached.contains_key(it));
        faults.map(|it| format!("{it:?}")).chain(outcomes.map(|it| format!("{it:?}"))).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seeds, steps, operations, faults, reached } = self;
        writeln!(f, "faults: {faults:#?}\nreached: {reached:#?}")?;
        let faults: u64 = faults.values().sum();
        write!(f, "{seeds} seeds, {operations} operations, {steps} steps and {faults} faults ")
    }
}
