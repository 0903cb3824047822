//! Checks uploaded images and strips their private metadata, without recompressing.
