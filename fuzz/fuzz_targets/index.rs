//! Cases of the `index` family.
#![no_main]

opdiff_fuzz::fuzz!("index");
