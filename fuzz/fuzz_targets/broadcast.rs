//! Cases of the `broadcast` family.
#![no_main]

opdiff_fuzz::fuzz!("broadcast");
