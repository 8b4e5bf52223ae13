//! Cases of the `reduce` family.
#![no_main]

opdiff_fuzz::fuzz!("reduce");
