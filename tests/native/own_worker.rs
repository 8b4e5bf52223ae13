//! A user's worker that writes tests, well or badly.

use std::fs;
use std::path::PathBuf;

use opdiff::standalone::TestPlan;
use opdiff::{Answer, Arithmetic, CaseFile, Tensor};
use serde_json::Value;

use crate::{opdiff, text};

/// It fails each case, keeps the request for a test in its first argument, and answers that with its second.
const WORKER: &str = r#"
printf '%s\n' '{"opdiff": 1, "name": "mine", "dtypes": ["f32"], "ops": {"add": {}}, "ranks": [1], "max_len": 1, "writes_tests": true}'
while read -r line; do
  case $line in
    *'"test": '*) printf '%s\n' "$line" > "$1"; printf '%s\n' "$2" ;;
    *) printf '%s\n' '{"error": "no \\u000a */ \u2028\rway"}' ;;
  esac
done
"#;

const CASE: &str = r#"{"opdiff": 1, "inputs": [{"name": "x\n\"", "dtype": "f32", "shape": [1], "data": [1]}],
    "nodes": [{"name": "y", "op": "add", "args": ["x\n\"", "x\n\""]}]}"#;

struct Replayed {
    scratch: tempfile::TempDir,
    finding: Value,
    printed: String,
}

impl Replayed {
    fn with_reply(reply: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
        fs::write(path("case.json"), CASE).unwrap();
        let worker = shlex::try_join(["sh", "-c", WORKER, "sh", &path("request"), reply]).unwrap();
        let ran =
            opdiff(["replay", &path("case.json"), "--worker", &worker, "--out", &path("out"), "--format", "json"]);
        assert_eq!(ran.status.code(), Some(1), "{}", text(&ran));
        let finding = serde_json::from_slice::<Value>(&ran.stdout).unwrap()["findings"][0].take();
        Self { scratch, finding, printed: text(&ran) }
    }

    fn file(&self, name: &str) -> PathBuf {
        PathBuf::from(self.finding["folder"].as_str().unwrap()).join(name)
    }
}

#[test]
fn its_files_join_the_finding_and_it_gets_only_harmless_text() {
    let run = Replayed::with_reply(
        r#"{"files": [{"name": "AddTest.java", "text": "é"}, {"name": "data.bin", "hex": "00fF"}]}"#,
    );
    assert_eq!(run.finding["test"], "AddTest.java");
    assert_eq!(fs::read_to_string(run.file("AddTest.java")).unwrap(), "é");
    assert_eq!(fs::read(run.file("data.bin")).unwrap(), [0, 255]);

    let request: Value = serde_json::from_slice(&fs::read(run.scratch.path().join("request")).unwrap()).unwrap();
    let plan: TestPlan = serde_json::from_str(&request["test"].to_string()).unwrap();
    assert!(plan.case.case.inputs.iter().all(|input| input.name.chars().all(|c| c.is_ascii_alphanumeric())));
    let about = plan.about.concat();
    assert!(
        about.contains("way") && !about.contains("*/") && about.chars().all(|c| c != '\\' && (' '..='~').contains(&c))
    );
    assert_eq!(plan.checks.len(), 1);
}

#[test]
fn a_bad_reply_costs_the_test_and_not_the_finding() {
    let named = |name: &str| serde_json::json!({"files": [{"name": name, "text": "mine"}]}).to_string();
    let names = ["../up.rs", "/up.rs", "a/b.rs", ".hidden", "Case.json", "report.md", "-rf.rs", ""].map(named);
    let others = [r#"{"files": []}"#, r#"{"files": [{"name": "a.b", "hex": "0é"}]}"#, r#"{"error": "no"}"#, "{"];
    for reply in names.iter().map(String::as_str).chain(others) {
        let run = Replayed::with_reply(reply);
        assert!(run.finding["test"].is_null() && run.printed.contains("wrote no test"), "{reply}: {}", run.printed);
        assert_eq!(fs::read_dir(run.file("")).unwrap().count(), 3, "{reply}");
        assert!(!run.file("../up.rs").exists() && CaseFile::read(run.file("case.json")).is_ok());
    }
}

#[test]
fn a_plan_accepts_each_way_to_divide_a_gradient_and_no_other() {
    let file: CaseFile =
        r#"{"opdiff": 1, "inputs": [{"name": "x", "dtype": "f32", "shape": [3], "data": [5, 5, 1], "grad": true}],
        "nodes": [{"name": "y", "op": "max", "args": ["x"]}], "upstream": {"shape": [1], "data": [1]}}"#
            .parse()
            .unwrap();
    let plan = TestPlan::new(file, &Arithmetic::default(), None);
    let accepts = |grad: [f32; 3]| {
        plan.accepts(&Answer::new(Tensor::new(&[1], vec![5f32]), vec![Some(Tensor::new(&[3], grad.to_vec()))]))
    };
    assert!(accepts([1.0, 0.0, 0.0]) && accepts([0.0, 1.0, 0.0]) && accepts([0.5, 0.5, 0.0]));
    assert!(!accepts([1.0, 1.0, 0.0]) && !accepts([2.0, -1.0, 0.0]) && !accepts([1.0, 0.0, 0.25]));
}
