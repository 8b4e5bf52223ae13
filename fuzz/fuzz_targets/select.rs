//! Cases of the `select` family.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| opdiff::fuzz::from_env(&["select"], bytes));
