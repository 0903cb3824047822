//! One key's whole life, and what the judge makes of it now. It changes nothing, and one HEAD stands in
//! for the listing.

mod explanation;
mod inquiry;
mod witness;

pub use explanation::{Explanation, Verdict};
pub use inquiry::Inquiry;
