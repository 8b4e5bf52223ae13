//! Cases of the `conv` family.
#![no_main]

opdiff_fuzz::fuzz!("conv");
