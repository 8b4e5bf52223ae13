//! Cases of the `select` family.
#![no_main]

opdiff_fuzz::fuzz!("select");
