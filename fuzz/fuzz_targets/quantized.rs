//! Cases of the `quantized` family.
#![no_main]

opdiff_fuzz::fuzz!("quantized");
