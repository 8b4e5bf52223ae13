//! Cases of the `loss` family.
#![no_main]

opdiff_fuzz::fuzz!("loss");
