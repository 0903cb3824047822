//! Is everything well, and if not, what mends it?

pub mod doctor;
mod rebuild;
pub mod status;
