//! Running written tests with the framework alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::text;

/// `Err` holds what a failed test printed.
pub type Outcome = Result<(), String>;

/// Runs each test in turn, since a framework can take seconds to import. A crash leaves `crashed` in its place.
const DRIVER: &str = r#"
import pathlib, runpy, sys, traceback
for path in sys.argv[1:]:
    log = pathlib.Path(path + ".log")
    if not log.exists():
        log.write_text("crashed")
        try:
            runpy.run_path(path, run_name="__main__")
            log.write_text("")
        except Exception:
            log.write_text(traceback.format_exc())
"#;

pub fn cache() -> PathBuf {
    std::env::var_os("OPDIFF_CACHE").expect("run this under ci/with").into()
}

/// The program and arguments of a worker that is set up.
pub fn worker(name: &str) -> Vec<String> {
    let record = fs::read(cache().join(format!("workers/{name}.json"))).expect("the worker is set up");
    let record: Value = serde_json::from_slice(&record).unwrap();
    let words = [&record["program"]].into_iter().chain(record["args"].as_array().unwrap());
    words.map(|word| word.as_str().unwrap().to_owned()).collect()
}

pub fn run(name: &str, tests: &[PathBuf]) -> Vec<Outcome> {
    if tests[0].extension().unwrap() != "py" {
        return rust(name, tests);
    }
    let interpreter = &worker(name)[0];
    // An earlier test may have damaged the process, so a crash counts only in a new one.
    let confirmed = |(test, outcome): (&PathBuf, Outcome)| match outcome {
        Err(log) if log == "crashed" => {
            fs::remove_file(test.with_added_extension("log")).unwrap();
            python(interpreter, std::slice::from_ref(test)).remove(0)
        }
        outcome => outcome,
    };
    tests.iter().zip(python(interpreter, tests)).map(confirmed).collect()
}

fn python(interpreter: &str, tests: &[PathBuf]) -> Vec<Outcome> {
    let log = |test: &PathBuf| fs::read_to_string(test.with_added_extension("log"));
    let mut done = 0;
    while done < tests.len() {
        // `-I` keeps the opdiff package out of reach.
        let ran = Command::new(interpreter).args(["-I", "-c", DRIVER]).args(tests).output().unwrap();
        let logged = tests.iter().filter(|test| log(test).is_ok()).count();
        assert!(logged > done, "{}", text(&ran));
        done = logged;
    }
    tests.iter().map(|test| log(test).unwrap()).map(|log| if log.is_empty() { Ok(()) } else { Err(log) }).collect()
}

/// Compiles all tests as one crate, which has the worker's dependencies and so reuses its build.
fn rust(name: &str, tests: &[PathBuf]) -> Vec<Outcome> {
    let (worker, project) = (cache().join("rust/impls").join(name), tempfile::tempdir().unwrap());
    let mut manifest: toml::Table = fs::read_to_string(worker.join("Cargo.toml")).unwrap().parse().unwrap();
    manifest["dependencies"]["opdiff-oracle"]["path"] = cache().join("rust/oracle").to_str().unwrap().into();
    manifest["dependencies"].as_table_mut().unwrap().remove("opdiff-onnx");
    let own = manifest["package"]["name"].as_str().unwrap();
    let quick = format!("profile.release.package.{own}.opt-level=0");
    fs::write(project.path().join("Cargo.toml"), manifest.to_string()).unwrap();
    fs::copy(worker.join("Cargo.lock"), project.path().join("Cargo.lock")).unwrap();
    fs::create_dir(project.path().join(".cargo")).unwrap();
    fs::copy(worker.join(".cargo/config.toml"), project.path().join(".cargo/config.toml")).unwrap();
    let modules: String =
        tests.iter().enumerate().map(|(at, test)| format!("#[path = {test:?}] mod t{at};\n")).collect();
    fs::create_dir(project.path().join("src")).unwrap();
    fs::write(project.path().join("src/lib.rs"), format!("#![deny(warnings)]\n{modules}")).unwrap();

    let target = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| cache().join("target"), PathBuf::from);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--release", "--lib", "--no-run", "--offline", "--config", &quick]);
    cargo.args(name.split_once('-').iter().flat_map(|&(_, feature)| ["--features", feature]));
    cargo.args(["--message-format", "json-render-diagnostics"]).env("CARGO_TARGET_DIR", target);
    let built = cargo.current_dir(project.path()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
    let program = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).last().unwrap();
    (0..tests.len()).map(|at| one_module(&program, at)).collect()
}

fn one_module(program: &Path, at: usize) -> Outcome {
    let mut command = Command::new(program);
    let ran = command.args([&format!("t{at}::"), "--nocapture"]).env("RUST_BACKTRACE", "0").output().unwrap();
    assert!(!text(&ran).contains("running 0 tests"));
    match ran.status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(text(&ran)),
        None => Err("crashed".into()),
    }
}
