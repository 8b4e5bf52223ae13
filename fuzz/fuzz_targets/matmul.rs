//! Cases of the `matmul` family.
#![no_main]

opdiff_fuzz::fuzz!("matmul");
