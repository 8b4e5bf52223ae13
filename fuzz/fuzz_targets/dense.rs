//! Cases of the `dense` family.
#![no_main]

opdiff_fuzz::fuzz!("dense");
