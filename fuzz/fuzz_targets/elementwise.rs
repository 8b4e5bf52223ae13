//! Cases of the `elementwise` family.
#![no_main]

opdiff_fuzz::fuzz!("elementwise");
