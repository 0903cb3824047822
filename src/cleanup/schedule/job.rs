//! The jobs that processes take turns at.

/// Work that one process does on behalf of all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Job {
    /// See [`Blobtend::sweep`](crate::Blobtend::sweep).
    Sweep,
    /// See [`Blobtend::reconcile`](crate::Blobtend::reconcile).
    Reconcile,
    /// Follows commands, and has no place in a [`Timetable`](crate::Timetable).
    Retry,
}

impl Job {
    /// As logs and metrics spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sweep => "sweep",
            Self::Reconcile => "reconcile",
            Self::Retry => "retry",
        }
    }
}
