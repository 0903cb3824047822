//! blobtend.
