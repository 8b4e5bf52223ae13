//! What the targets for ops share.

/// Makes a program the fuzz target for these families, or with none for all ops.
#[macro_export]
macro_rules! fuzz {
    ($($family:literal),*) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| opdiff::fuzz::from_env(&[$($family),*], bytes));
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
            opdiff::fuzz::mutate(data, size, max, seed)
        });
    };
}
