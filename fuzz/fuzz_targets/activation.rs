//! Cases of the `activation` family.
#![no_main]

opdiff_fuzz::fuzz!("activation");
