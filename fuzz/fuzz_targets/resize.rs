//! Cases of the `resize` family.
#![no_main]

opdiff_fuzz::fuzz!("resize");
