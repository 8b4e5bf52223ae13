//! Cases of the `logic` family.
#![no_main]

opdiff_fuzz::fuzz!("logic");
