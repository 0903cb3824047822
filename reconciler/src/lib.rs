//! Finds and removes the objects that no pointer names.
