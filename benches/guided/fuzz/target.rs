//! The kernel that `KERNEL` names, as a fuzz target.
#![no_main]

#[path = "../kernels.rs"]
#[expect(dead_code, reason = "only the benchmark lists the faults")]
mod kernels;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    opdiff::fuzz::target(&["matmul"], bytes, || kernels::kernel(&std::env::var("KERNEL").expect("KERNEL is set")))
});
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    opdiff::fuzz::mutate(data, size, max, seed)
});
