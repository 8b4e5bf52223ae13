//! Cases of the `norm` family.
#![no_main]

opdiff_fuzz::fuzz!("norm");
