//! The `opdiff` command.

// A run makes and frees a few dozen small buffers for each case.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    opdiff::cli::main()
}
