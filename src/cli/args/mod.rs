//! What can be typed: the commands, the flags that they share, and the examples in their help.

mod examples;
pub mod grammar;
pub mod settings;
pub mod slots;
