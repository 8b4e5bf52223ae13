//! A run that checked too little does not pass.

use opdiff::{Answer, Backend, Campaign, Case, Class, DType, Failure, Implementation, Info, Tensor};

use crate::gate::Altered;
use crate::{CASE, Place};

fn problems(backend: Altered) -> String {
    let report = backend.campaign().run().unwrap();
    assert!(report.findings.is_empty(), "{report}");
    report.problems.join("\n")
}

#[test]
fn declined_cases_are_a_problem_where_they_are_nearly_all() {
    fn unless(is_declined: bool, answer: Answer) -> Result<Answer, Failure> {
        if is_declined { Err(Failure::unsupported("not on this device:\nit has no 64-bit floats")) } else { Ok(answer) }
    }
    let nearly_all = problems(Altered(&["add"], |case, answer| unless(case.input_elements() != 4, answer)));
    assert!(nearly_all.contains("of 300 cases; ") && nearly_all.ends_with("no 64-bit floats"), "{nearly_all}");
    let gradients = problems(Altered(&["add"], |case, answer| unless(case.upstream.is_some(), answer)));
    assert!(gradients.contains("cases with gradients"), "{gradients}");
    let one_op = problems(Altered(&["add", "mul"], |case, answer| {
        unless(case.nodes.iter().any(|node| node.op.name() == "mul"), answer)
    }));
    assert!(one_op.ends_with("cases of mul"), "{one_op}");
    assert_eq!(problems(Altered(&["add"], |case, answer| unless(case.input_elements() % 2 == 0, answer))), "");
}

#[test]
fn zeros_under_bounds_that_allow_anything_are_a_problem() {
    struct Zeros;
    impl Backend for Zeros {
        fn info(&self) -> Info {
            let mut info = Altered(&["div"], |_, answer| Ok(answer)).info();
            (info.arithmetic.division_error, info.arithmetic.ieee_nonfinite, info.support.backward) =
                (1e9, false, false);
            info
        }

        fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
            Ok(Answer::new(Tensor::zeros(DType::F32, &case.specs().unwrap().last().unwrap().shape), Vec::new()))
        }
    }
    let report = Campaign::new().implementation(Implementation::new(|| Zeros)).seed(1).cases(100).run().unwrap();
    assert!(report.problems.iter().any(|problem| problem.contains("hardly judged")), "{report}");
}

#[test]
fn an_output_in_another_dtype_is_a_finding() {
    let widening = Altered(&["flip"], |_, answer| Ok(Answer::new(answer.output.cast(DType::F64), answer.grads)));
    let report = widening.campaign().run().unwrap();
    assert!(report.findings[0].class == Class::DType && report.to_string().contains("dtype f32, got f64"), "{report}");
}

#[cfg(unix)]
#[test]
fn so_is_a_dtype_that_a_worker_states_beside_its_digits() {
    let place = Place::new();
    let input = r#"{"name": "x", "dtype": "f32", "shape": [1], "data": [1]}"#;
    let node = r#"{"name": "y", "op": "flip", "args": ["x"], "attrs": {"axes": [0]}}"#;
    place.write("case.json", format!(r#"{{"opdiff": 1, "inputs": [{input}], "nodes": [{node}]}}"#));
    for (stated, status) in [("", 0), (r#""dtype": "f32", "#, 0), (r#""dtype": "f64", "#, 1)] {
        let hello = r#"{"opdiff": 1, "dtypes": ["f32"], "ops": {"flip": {}}}"#;
        let answer = format!(r#"{{"output": {{{stated}"shape": [1], "data": [1]}}}}"#);
        place.write("worker", format!("echo '{hello}'; while read -r _; do echo '{answer}'; done"));
        assert_eq!(place.run("replay case.json --worker 'sh worker' --no-shrink").status, status, "{stated}");
    }
}

#[cfg(unix)]
#[test]
fn a_run_does_not_go_on_with_another_worker_command() {
    let place = Place::new();
    let run = |more: &str| {
        let mut command = place.command("run --seed 1 --cases 20 --jobs 1 --resume --worker");
        crate::Ran::from(
            command.arg(format!("'{}' serve scalar{more}", env!("CARGO_BIN_EXE_opdiff"))).output().unwrap(),
        )
    };
    assert_eq!([run("").status, run("").status], [0, 0]);
    let other = run(" # another build");
    assert!(other.status == 3 && other.stderr.contains("another build"), "{}", other.stderr);
}

#[cfg(unix)]
#[test]
fn a_replay_follows_links_and_goes_on_past_a_bad_file() {
    let place = Place::new();
    ["corpus", "elsewhere"].iter().for_each(|folder| std::fs::create_dir(place.path(folder)).unwrap());
    place.write("corpus/a.json", "{");
    place.write("corpus/b.json", CASE);
    place.write("elsewhere/c.json", CASE);
    for (target, link) in [("../elsewhere", "corpus/linked"), ("../corpus", "elsewhere/circle")] {
        std::os::unix::fs::symlink(target, place.path(link)).unwrap();
    }
    let (status, report) = place.report("replay corpus --impl scalar");
    let files: Vec<_> =
        report["replayed"].as_array().unwrap().iter().map(|each| each["file"].as_str().unwrap()).collect();
    assert_eq!((status, files), (2, vec!["corpus/b.json", "corpus/linked/c.json"]));
    assert!(report["problems"][0].as_str().unwrap().starts_with("corpus/a.json"));
}
