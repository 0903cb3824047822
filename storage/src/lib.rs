//! blobtend's object storage: ranged listing, bulk removal, marks and seals.
