//! Cases of the `sample` family.
#![no_main]

opdiff_fuzz::fuzz!("sample");
