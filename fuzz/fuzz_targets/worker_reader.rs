//! Whatever a worker prints must give an answer or an error, never a panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| opdiff::worker::fuzz_reader(bytes));
