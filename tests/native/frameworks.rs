//! Each framework's tests fail where its worker is wrong, for the same reason, and pass where it is right.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use opdiff::generate::{Generator, Options};
use opdiff::worker::{Command, Worker};
use opdiff::{Backend, CaseFile, Class, Failure, Fault, Info, Judge, Verdict};
use serde_json::Value;

use crate::listed::Listed;
use crate::running::{self, Outcome};
use crate::{opdiff, text};

macro_rules! frameworks {
    ($($test:ident: $name:literal, $fault:literal;)*) => {$(
        #[test]
        #[ignore = "needs the worker, which ci/adapters sets up"]
        fn $test() {
            check($name, $fault);
        }
    )*};
}

frameworks! {
    burn: "burn", "burn/conv-grouped-weight-gradient";
    burn_wgpu: "burn-wgpu", "burn/scatter-max-gradient-doubled";
    candle: "candle", "candle/nearest-backward-overwrites";
    tract: "tract", "tract/matmul-of-expanded-vector";
    rten: "rten", "rten/cubic-is-linear";
    onnxruntime: "onnxruntime", "onnxruntime/roi-ignored";
    onnx_reference: "onnx-reference", "onnx-reference/cubic-whole-coordinate";
    torch: "torch", "torch/nearest-backward-scale";
    torch_compile: "torch-compile", "torch-compile/avg-pool-gradient";
    jax: "jax", "jax/resize-spreads-nan";
    openvino: "openvino", "openvino/antialias-ignored";
    mlx: "mlx", "mlx/elu-gradient-overflows";
    ggml: "ggml", "ggml/expm1-cancels";
}

fn corpus() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")
}

fn stored(folder: &str) -> Vec<(String, CaseFile)> {
    let paths = fs::read_dir(corpus().join(folder)).into_iter().flatten().map(|entry| entry.unwrap().path());
    let named =
        |path: PathBuf| (format!("{folder}-{}", path.file_stem().unwrap().display()), CaseFile::read(path).unwrap());
    paths.map(named).collect()
}

/// The findings of severity `wrong` or `fails` in the run `NAME`, in the folder that `OPDIFF_NATIVE_RUNS` names.
fn found(name: &str) -> Vec<(String, CaseFile)> {
    let Some(runs) = std::env::var_os("OPDIFF_NATIVE_RUNS") else { return Vec::new() };
    let report = fs::read(Path::new(&runs).join(name).join("report.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    let findings = report["findings"].as_array().unwrap().iter().enumerate();
    let grave = findings.filter(|(_, finding)| matches!(finding["severity"].as_str(), Some("wrong" | "fails")));
    grave.map(|(number, finding)| (format!("found-{number}"), finding["case"].to_string().parse().unwrap())).collect()
}

fn has_avx512() -> bool {
    cfg_select! {
        target_arch = "x86_64" => is_x86_feature_detected!("avx512bw"),
        _ => false,
    }
}

fn compiles_slowly(info: &Info) -> bool {
    info.support.data_sets > Some(16)
}

/// The case with each setting that it leaves open at its default, so that no other variant is tried.
fn settled(file: &CaseFile, info: &Info) -> CaseFile {
    let mut file = file.clone();
    for (name, choices) in &info.support.variants {
        if file.case.variant.get(name).is_none_or(|choice| !choices.contains(choice)) {
            file.case.variant.set(name, choices[0].clone());
        }
    }
    file
}

/// Whether a fault can have the severity under which it is listed.
fn can_be(severity: &str, fault: &Fault) -> bool {
    let is_failure = matches!(fault.class, Class::Error | Class::Crash | Class::Timeout);
    let is_disputed = fault.message.contains("ambiguous");
    match severity {
        "wrong" => !is_failure && !is_disputed && fault.class != Class::Tie,
        "fails" => is_failure,
        "slight" => !is_failure,
        _ => is_disputed == (severity == "disputed"),
    }
}

/// A few small cases of each op, as many as `OPDIFF_NATIVE_CASES` says.
fn generated(info: &Info) -> Vec<(String, CaseFile)> {
    let each = std::env::var("OPDIFF_NATIVE_CASES").map_or(3, |count| count.parse().unwrap());
    let mut files = Vec::new();
    let (each, step) = if compiles_slowly(info) { (1, 4) } else { (each, 1) };
    for (seed, op) in info.support.ops.keys().enumerate().step_by(step) {
        let mut support = info.support.clone();
        support.max_elements = Some(64);
        support.ops.retain(|name, _| name == op || opdiff::Op::named(name).unwrap().is_view());
        let mut options = Options::default();
        options.ops = vec![op.clone()];
        let Ok(generator) = Generator::new(&support, &options) else {
            println!("{}: {op} is skipped, as no input can have its dtype", info.name);
            continue;
        };
        // Numbers that lie far apart get different switches.
        let cases = (0..each).filter_map(|number| generator.cases(seed as u64, 100 * number).pop());
        files.extend(cases.enumerate().map(|(number, case)| (format!("{op}-{number}"), CaseFile::new(case))));
    }
    files
}

/// Cases in the forms that a stateful or an unsteady fault takes, with names that must not become code.
fn awkward() -> Vec<(String, CaseFile)> {
    let mut file = CaseFile::read(corpus().join("edges/broadcast-both-sides.json")).unwrap();
    file.case.inputs[0].name = "\"\"\"'''\n*/ panic!(); raise SystemExit(9) # ../{x}\\\0".into();
    file.case.inputs[1].name = "fn".into();
    (file.case.upstream, file.expect) = (None, None);
    let mut sequence = file.clone();
    (sequence.before, sequence.repeat) = (vec![file.case.clone(); 2], 3);
    let invalid = CaseFile::read(corpus().join("invalid/shapes-do-not-broadcast.json")).unwrap();
    vec![("names".into(), file), ("sequence".into(), sequence), ("invalid".into(), invalid)]
}

/// A framework's own type for indices must not reach the next node.
const SIGNED_INDICES: &str = r#"{"opdiff": 1,
    "inputs": [{"name": "x", "dtype": "f32", "shape": [1, 2], "data": [1, 2]}],
    "nodes": [{"name": "low", "op": "argmin", "args": ["x"], "attrs": {"axis": 1}},
              {"name": "high", "op": "argmax", "args": ["x"], "attrs": {"axis": 1}},
              {"name": "y", "op": "sub", "args": ["low", "high"]}]}"#;

fn check(name: &str, known_fault: &str) {
    let mut worker =
        Worker::spawn(&Command::program(running::worker(name).into_iter().map(Into::into).collect())).unwrap();
    let (info, scratch) = (worker.info(), tempfile::tempdir().unwrap());
    let (cases, out) = (scratch.path().join("cases"), scratch.path().join("out"));
    fs::create_dir(&cases).unwrap();

    let signed = SIGNED_INDICES.parse::<CaseFile>().unwrap().case;
    if info.support.check(&signed).is_ok() {
        let verdict = Judge::new(&signed, &info.arithmetic).verdict(&worker.run(&signed));
        assert!(matches!(verdict, Verdict::Pass(_)), "{verdict:?}");
    }

    let (faulty, awkward) = (stored(name), awkward());
    let mut faults: BTreeMap<&str, Option<Fault>> = BTreeMap::new();
    let edges = if compiles_slowly(&info) { Vec::new() } else { stored("edges") };
    let all = [&faulty[..], &awkward, &edges, &generated(&info), &found(name)].concat();
    let all: Vec<_> = all.into_iter().map(|(label, file)| (label, settled(&file, &info))).collect();
    for (label, file) in all.iter().filter(|(_, file)| info.support.check(&file.case).is_ok()) {
        // An earlier case may have damaged the process, so a crash counts only in a new one.
        let outcome = match worker.run(&file.case) {
            Err(Failure::Crash(_)) => worker.run(&file.case),
            outcome => outcome,
        };
        match Judge::new(&file.case, &info.arithmetic).verdict(&outcome) {
            Verdict::Unsupported(_) => continue,
            verdict => faults.insert(label, verdict.fault()),
        };
        fs::write(cases.join(format!("{label}.json")), file.to_string()).unwrap();
    }
    for (label, _) in all.iter().filter(|(label, _)| label.starts_with("found-")) {
        if faults.get(label.as_str()).is_none_or(Option::is_none) {
            println!("{name}: {label} does not fail in the worker");
        }
    }
    // Another release than the one that a fault is listed for need not have it.
    for (label, file) in &faulty {
        let listed = Listed::of(file);
        if listed.sentence.ends_with("except with AVX-512") && has_avx512() {
            println!("{name}: {label} is skipped, as this processor has AVX-512");
        } else if info.version.split('+').next() == Some(&listed.version) {
            let fault = faults.get(label.as_str()).and_then(Option::as_ref);
            assert!(
                fault.is_some_and(|fault| can_be(&listed.severity, fault)),
                "{label} is not {}: {fault:?}",
                listed.severity
            );
        }
    }

    let written = opdiff(["write-test", cases.to_str().unwrap(), "--impl", name, "--out", out.to_str().unwrap()]);
    assert!(written.status.success(), "{}", text(&written));
    let mut tests: Vec<(PathBuf, Option<Fault>)> = Vec::new();
    for path in String::from_utf8_lossy(&written.stdout).lines().map(PathBuf::from) {
        let label = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let fault = faults.remove(label).unwrap();
        // The test of a hang takes a minute.
        if fault.as_ref().is_none_or(|fault| fault.class != Class::Timeout) {
            tests.push((path, fault));
        }
    }
    // A wrong gradient at a kink can lie within what a test must allow.
    for label in faults.keys() {
        let reason = format!("{label}.json gets no test: unsupported: bounds on single values");
        assert!(text(&written).contains(&reason), "{label}: {}", String::from_utf8_lossy(&written.stderr));
        println!("{name}: {label} has no test");
    }
    tests.push(of_a_finding(name, known_fault, &out));

    let paths: Vec<PathBuf> = tests.iter().map(|(path, _)| path.clone()).collect();
    let mut problems = Vec::new();
    for ((path, fault), outcome) in tests.iter().zip(running::run(name, &paths)) {
        let source = fs::read_to_string(path).unwrap();
        let mut code = source.lines().filter(|line| !line.starts_with(['/', '#']));
        if code.any(|line| line.contains("opdiff")) || !agrees(fault.as_ref(), &outcome) {
            problems.push(format!("{}\n{source}\nthe worker: {fault:?}\nthe test: {outcome:?}", path.display()));
        }
    }
    assert!(problems.is_empty(), "{} tests disagree with the worker:\n{}", problems.len(), problems.join("\n\n"));
    let failing = tests.iter().filter(|(_, fault)| fault.is_some()).count();
    // ggml has few ops, and only some of a slow compiler's are tried.
    let least = if name == "ggml" || compiles_slowly(&info) { 30 } else { 50 };
    assert!(tests.len() - failing > least);
    println!("{name}: {failing} tests fail as the worker does, and {} pass", tests.len() - failing);
}

/// The test in the folder of a finding, to which its report must point.
fn of_a_finding(name: &str, case: &str, out: &Path) -> (PathBuf, Option<Fault>) {
    let case = corpus().join(format!("{case}.json"));
    let ran =
        opdiff(["replay", case.to_str().unwrap(), "--impl", name, "--out", out.to_str().unwrap(), "--format", "json"]);
    assert_eq!(ran.status.code(), Some(1), "{}", text(&ran));
    let finding = serde_json::from_slice::<Value>(&ran.stdout).unwrap()["findings"][0].take();
    let (folder, test) = (Path::new(finding["folder"].as_str().unwrap()), finding["test"].as_str().unwrap());
    assert!(fs::read_to_string(folder.join("report.md")).unwrap().contains(test));
    (folder.join(test), Some(serde_json::from_value(finding["fault"].clone()).unwrap()))
}

fn agrees(fault: Option<&Fault>, outcome: &Outcome) -> bool {
    let (Some(fault), Err(printed)) = (fault, outcome) else { return fault.is_none() && outcome.is_ok() };
    let says = |words: &str| printed.contains(words);
    match (fault.class, &fault.mismatch) {
        (Class::Crash, _) => says("crashed"),
        (Class::Error, _) => {
            let words = fault.message.lines().next().unwrap_or_default().split(|c: char| !c.is_alphabetic());
            let words: Vec<&str> = words.filter(|word| word.len() > 3).collect();
            2 * words.iter().filter(|word| says(word)).count() >= words.len() && !says(", and should be ")
        }
        (Class::AcceptedInvalid, _) => says("but there is a result"),
        (_, Some(mismatch)) => {
            says(", and should be ") && (mismatch.gradient_of.is_none() || says("grad_") || says("the sum is"))
        }
        _ => says("the shape of ") || says("a gradient for ") || says(", and should be "),
    }
}
