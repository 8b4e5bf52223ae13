//! Cases of the `view` family.
#![no_main]

opdiff_fuzz::fuzz!("view");
