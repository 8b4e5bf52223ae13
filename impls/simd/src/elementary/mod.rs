//! The elementary functions of a vector. Each reduces its argument to a short interval, and takes a polynomial there.

pub(crate) mod circular;
pub(crate) mod exponential;
pub(crate) mod logarithmic;
mod series;
