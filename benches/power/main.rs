//! How soon opdiff finds each planted fault, and what it says of kernels that are right.
//!
//! `cargo bench --bench power -- [--seeds N] [--cases N] [--sound-cases N] [FILTER]`

mod baseline;
#[path = "../common/clock.rs"]
mod clock;
mod faults;
mod search;
mod sound;
mod soundness;
mod uniform;

use std::process::ExitCode;

use clap::Parser;
use opdiff_planted::Planted;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures opdiff on the planted faults and the sound variants.
#[derive(Parser)]
struct Settings {
    /// The seeds for each fault.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The cases in which findings are counted, and those of the uniform baseline for each family.
    #[arg(long, default_value_t = 2_000)]
    cases: u64,
    /// Only search, and leave the columns of shrinking at 0.
    #[arg(long)]
    no_shrink: bool,
    /// The cases over all sound variants.
    #[arg(long, default_value_t = 220_000)]
    sound_cases: u64,
    /// Only kernels whose name holds this, such as `planted:resize` or `sound:`.
    #[arg(default_value = "")]
    filter: String,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    let chosen = |all: &'static [Planted]| -> Vec<&Planted> {
        all.iter().filter(|kernel| kernel.backend().info().name.contains(&settings.filter)).collect()
    };
    let (faults, variants) = (chosen(opdiff_planted::faults()), chosen(opdiff_planted::sound_variants()));
    if faults.is_empty() && variants.is_empty() {
        eprintln!("no kernel's name holds {:?}", settings.filter);
        return ExitCode::FAILURE;
    }
    let all_found = faults.is_empty() || faults::report(&faults, &settings);
    let no_alarm = variants.is_empty() || sound::report(&variants, &settings);
    if all_found && no_alarm { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
