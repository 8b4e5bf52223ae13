//! The `opdiff` command.

// A run makes and frees a few dozen small buffers for each case.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY_MS: libmimalloc_sys::mi_option_t = 15;

fn main() -> std::process::ExitCode {
    // By default, what a rare large case took is held for a second, and so adds up with the next one's.
    // SAFETY: options may be set at any time while there is only one thread.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY_MS, 100) };
    opdiff::cli::main()
}
