//! What is known before the first result: a user's beliefs, and related campaigns.
//!
//! Each gives a guide: a function of the point that is expected to resemble a loss. A metric's
//! model weighs every guide by the results, so none of them can keep the search from anywhere.

mod claim;
mod credence;
mod guidance;
mod pull;
mod related;
#[cfg(test)]
mod tests;
mod worth;

pub use claim::{Claim, believed_scale};
pub use credence::{contradicted, credences};
pub use guidance::Guidance;
pub use pull::Pull;
pub use related::{Precedent, Related};
pub use worth::{Likeness, Support};
