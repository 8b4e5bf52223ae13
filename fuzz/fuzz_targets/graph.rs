//! Cases that mix all ops.
#![no_main]

opdiff_fuzz::fuzz!();
