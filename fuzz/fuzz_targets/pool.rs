//! Cases of the `pool` family.
#![no_main]

opdiff_fuzz::fuzz!("pool");
