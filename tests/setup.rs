//! `opdiff setup`, with scripts in the place of cargo and Python so that nothing is compiled or downloaded.
#![cfg(all(unix, feature = "cli"))]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Logs its arguments. A build fails if `broken` exists, and else makes a worker that is named after `edit`.
/// The resolver picks the pinned `rten`, and a later `rten-gemm` until it is told otherwise.
const CARGO: &str = r##"#!/bin/sh
home=$(dirname "$0")
echo "$*" >> "$home/calls"
lock() {
  printf '[[package]]\nname = "rten"\nversion = "%s"\n[[package]]\nname = "rten-gemm"\nversion = "%s"\n' "$1" "$2" > Cargo.lock
}
case "$1 $2" in
  "update --workspace") if grep -q '"=0.24' Cargo.toml; then lock 0.24.1 0.24.3; fi ;;
  "update rten-gemm@0.24.3") lock 0.24.1 "$4" ;;
  metadata*) echo "{\"packages\": [{\"name\": \"rten\", \"version\": \"0.28.0\", \"manifest_path\": \"$6\"}]}" ;;
  build*)
    echo "$CARGO_TARGET_DIR" > "$home/target-dir"
    [ -e "$home/broken" ] && { echo "error[E0432]: unresolved import" >&2; exit 101; }
    hello="{\"opdiff\": 1, \"name\": \"rten\", \"version\": \"$OPDIFF_FRAMEWORK_VERSION\", \"dtypes\": [\"f32\"], \"ops\": {\"add\": {}}}"
    printf "#!/bin/sh\n# %s\necho '%s'\n" "$(cat "$home/edit" 2> /dev/null)" "$hello" > "$home/built"
    echo "while read -r case; do echo '{\"error\": \"no\"}'; done" >> "$home/built"
    chmod +x "$home/built"
    echo "{\"executable\": \"$home/built\"}" ;;
esac
"##;

struct Machine(tempfile::TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        machine.script("cargo", CARGO);
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn script(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The exit status and the standard error.
    fn opdiff(&self, line: &str) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opdiff"));
        command.args(line.split(' ')).current_dir(self.0.path());
        let done = command.env("OPDIFF_CACHE", "cache").env("CARGO", self.path("cargo")).output().unwrap();
        (done.status.code().unwrap(), String::from_utf8(done.stderr).unwrap())
    }

    #[track_caller]
    fn expect(&self, line: &str, status: i32, words: &str) {
        let (actual, said) = self.opdiff(line);
        assert!(actual == status && said.contains(words), "`{line}` ended with {actual}:\n{said}");
    }

    fn record(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(&format!("cache/workers/{name}.json"))).unwrap()
    }
}

#[test]
fn a_second_setup_touches_no_source() {
    let machine = Machine::new();
    let stamps = || {
        [
            "oracle/src/lib.rs",
            "oracle/Cargo.toml",
            "impls/onnx/mod.rs",
            "impls/rten/src/main.rs",
            "impls/rten/Cargo.toml",
        ]
        .map(|name| fs::metadata(machine.path("cache/rust").join(name)).unwrap().modified().unwrap())
    };
    machine.expect("setup rten", 0, "rten 0.28.0 is ready");
    let before = stamps();
    machine.expect("setup rten", 0, "is ready");
    assert_eq!(stamps(), before);
    assert!(!machine.read("cache/rust/oracle/Cargo.toml").contains("workspace"));
}

#[test]
fn features_and_devices_reach_cargo() {
    let machine = Machine::new();
    machine.expect("setup rten --features mmap,rten-tensor/serde", 0, "is ready");
    assert!(machine.read("calls").contains("--features rten/mmap --features rten-tensor/serde"));
    machine.expect("setup candle --device cuda", 0, "is ready");
    assert!(machine.read("calls").contains("--features cuda"));
    assert_eq!(machine.record("candle")["args"], serde_json::json!(["--device", "cuda"]));
    machine.expect("setup burn --device abacus", 3, "has no device \"abacus\"");
}

#[test]
fn a_setup_does_not_wait_for_the_build_of_another_framework() {
    let machine = Machine::new();
    machine.expect("setup rten", 0, "is ready");
    assert!(machine.read("target-dir").ends_with("cache/target\n"));
    // What a setup of burn holds while it builds.
    let held = ["cache/setup-burn.lock", "cache/setup.lock"].map(|name| fs::File::create(machine.path(name)).unwrap());
    held.iter().for_each(|file| file.lock().unwrap());
    machine.expect("setup rten", 0, "is ready");
    assert!(machine.read("target-dir").ends_with("cache/target-rten\n"));
}

#[test]
fn an_older_release_takes_its_siblings_along() {
    let machine = Machine::new();
    machine.expect("setup rten --version 0.24", 0, "rten 0.24.1 is ready");
    assert_eq!(machine.read("cache/rust/impls/rten/Cargo.toml").matches("\"=0.24\"").count(), 2);
    assert!(machine.read("calls").contains("update rten-gemm@0.24.3 --precise 0.24.1"));
}

#[test]
fn a_release_that_does_not_build_leaves_the_last_worker() {
    let machine = Machine::new();
    machine.expect("setup rten", 0, "is ready");
    let before = (machine.record("rten"), machine.read("cache/workers/opdiff-rten"));
    fs::write(machine.path("broken"), "").unwrap();
    for words in ["unresolved import", "rten 0.24 does not build", "rten 0.28.0 stays in place"] {
        machine.expect("setup rten --version 0.24", 3, words);
    }
    assert_eq!((machine.record("rten"), machine.read("cache/workers/opdiff-rten")), before);
}

#[test]
fn a_checkout_is_rebuilt_before_a_run() {
    let machine = Machine::new();
    fs::create_dir(machine.path("my-rten")).unwrap();
    fs::write(machine.path("my-rten/Cargo.toml"), "").unwrap();
    machine.expect("setup rten --path my-rten", 0, "rten 0.28.0+");
    assert!(machine.read("cache/rust/impls/rten/Cargo.toml").contains("my-rten\""));

    fs::write(machine.path("edit"), "the second draft").unwrap();
    machine.expect("run --impl rten --cases 1 --jobs 1", 1, "");
    assert!(machine.read("cache/workers/opdiff-rten").contains("the second draft"));

    fs::write(machine.path("broken"), "").unwrap();
    machine.expect("run --impl rten --cases 1 --jobs 1", 3, "does not build");
}

#[test]
fn a_damaged_record_counts_as_no_worker() {
    let machine = Machine::new();
    machine.expect("setup rten", 0, "is ready");
    let later = machine.read("cache/workers/rten.json").replace("\"format\": 1", "\"format\": 2");
    for text in ["{", &later] {
        fs::write(machine.path("cache/workers/rten.json"), text).unwrap();
        machine.expect("run --impl rten --cases 1", 3, "opdiff setup rten");
    }
}

#[test]
fn a_given_interpreter_runs_the_embedded_adapters() {
    let machine = Machine::new();
    let python = r#"#!/bin/sh
[ "$1" = -c ] && { echo "$PWD/python"; exit; }
[ "$2" = torch ] || { echo "No module named onnxruntime" >&2; exit 1; }
echo '{"opdiff": 1, "version": "2.99"}'"#;
    machine.script("python", python);
    machine.expect("setup torch --python ./python --device mps", 0, "torch 2.99 is ready");
    let args: Vec<String> = serde_json::from_value(machine.record("torch")["args"].take()).unwrap();
    assert_eq!(args[1..], ["torch", "--device", "mps"]);
    assert!(Path::new(&args[0]).with_file_name("opdiff/__init__.py").is_file());

    machine.expect("setup onnxruntime --python ./python", 3, "does not start");
    assert!(!machine.path("cache/workers/onnxruntime.json").exists());
}

#[test]
fn wrong_arguments_are_named_before_any_work() {
    let machine = Machine::new();
    for (line, words) in [
        ("setup candel", "candle"),
        ("setup candle --python python3", "--python is for"),
        ("setup burn --fusion off", "--fusion is for burn-wgpu"),
        ("setup tract --device cuda", "--device is for burn, candle"),
        ("setup torch --features mkl", "--features is for frameworks in Rust"),
        ("setup rten --features=--offline", "expected a feature"),
        ("setup tract --version ../1", "a release such as"),
        ("setup tract --version 1 --path .", "cannot be used with"),
        ("setup tract --path nowhere", "--path nowhere"),
        ("setup tract --path .", "holds no Cargo.toml"),
    ] {
        machine.expect(line, 2, words);
    }
    assert!(!machine.path("cache").exists());
}
