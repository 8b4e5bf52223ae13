//! Cases of the `order` family.
#![no_main]

opdiff_fuzz::fuzz!("order");
