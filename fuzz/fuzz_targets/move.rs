//! Cases of the `move` family.
#![no_main]

opdiff_fuzz::fuzz!("move");
