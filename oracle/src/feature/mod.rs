//! What can be said of a node.

mod facts;
pub(crate) mod keywords;
mod vocabulary;

pub use facts::Facts;
pub(crate) use facts::Site;
pub use vocabulary::{Aspect, Feature};
