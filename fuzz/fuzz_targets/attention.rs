//! Cases of the `attention` family.
#![no_main]

opdiff_fuzz::fuzz!("attention");
