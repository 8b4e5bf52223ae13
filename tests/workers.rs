//! Workers that behave and workers that do not. This program also plays a Rust worker and a host.

#[path = "workers/checks.rs"]
mod checks;
#[path = "workers/misbehaviour.rs"]
mod misbehaviour;
#[path = "workers/mocks.rs"]
mod mocks;
#[path = "workers/sound.rs"]
mod sound;

use libtest_mimic::{Arguments, Trial};

/// A test's name and body.
type Test = (&'static str, fn());

/// Lists functions as tests.
#[macro_export]
macro_rules! tests {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}

/// Whether to run the tests that need a tool. If `OPDIFF_REQUIRE` lists it, they run even to fail.
fn runs(tool: &str, program: &str) -> bool {
    let required = std::env::var("OPDIFF_REQUIRE").is_ok_and(|list| list.split([',', ' ']).any(|name| name == tool));
    let found = std::process::Command::new(program).arg("--version").output().is_ok_and(|run| run.status.success());
    if !found && !required {
        eprintln!("skipping the tests that need {tool}: {program} was not found");
    }
    found || required
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--serve"] => return opdiff::serve(mocks::Moody).unwrap(),
        ["--host", line] => return mocks::host(line),
        _ => {}
    }
    let python = runs("python", "python3");
    let groups: [(&[Test], bool); 7] = [
        (sound::RUST, true),
        (sound::PYTHON, python),
        // The source launcher needs the compiler.
        (sound::JAVA, runs("java", "javac")),
        (misbehaviour::SHELL, true),
        (misbehaviour::PYTHON, python),
        (misbehaviour::LINUX, python && cfg!(target_os = "linux")),
        (checks::PYTHON, python),
    ];
    let trial = |&(name, body): &Test, runs: bool| {
        let body = move || {
            body();
            Ok(())
        };
        Trial::test(name, body).with_ignored_flag(!runs || !cfg!(unix))
    };
    let trials = groups.iter().flat_map(|&(tests, runs)| tests.iter().map(move |test| trial(test, runs))).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
