//! Kernels that trade precision for speed.

use super::{Place, findings};

/// The line that the first finding gives for declaring its arithmetic.
fn declaration(report: &serde_json::Value) -> String {
    let message = findings(report)[0]["fault"]["message"].as_str().unwrap();
    message.split_once("declare it with ").unwrap().1.split_once(", or as").unwrap().0.to_owned()
}

#[test]
fn a_weaker_arithmetic_is_named_and_is_clean_once_declared() {
    let place = Place::new();
    for (kernel, ops, field) in [
        ("tf32", "matmul --dtype f32", r#""factors":"tf32""#),
        ("narrow-accumulator", "matmul --dtype bf16", r#""sums":"tensor""#),
        ("running-sums", "avg_pool --dtype f32", r#""running_sums":true"#),
    ] {
        let line = format!("run --impl undeclared:{kernel} --op {ops} --seed 1 --cases 400");
        let (status, report) = place.report(&line);
        assert!(status == 1 && findings(&report).iter().all(|each| each["class"] == "precision"), "{kernel}: {report}");
        let flag = declaration(&report);
        assert!(flag.contains(field), "{kernel}: {flag}");
        assert_eq!(place.report(&format!("{line} {flag}")).0, 0, "{kernel}");
    }
}

#[test]
fn a_real_fault_is_still_found_under_a_declared_arithmetic() {
    let line = r#"run --impl planted:gemm-packed-tail --op matmul --dtype f32 --seed 1 --cases 300 --no-shrink --arithmetic '{"factors": "tf32"}'"#;
    let (status, report) = Place::new().report(line);
    assert_eq!((status, findings(&report)[0]["class"].as_str()), (1, Some("value")));
}

#[test]
fn a_declaration_that_is_no_arithmetic_is_refused() {
    for text in [r#"{"factor": "tf32"}"#, r#"{"sums": "f8"}"#, r#"{"function_error": -1}"#, "tf32"] {
        assert_eq!(Place::new().run(&format!("run --arithmetic '{text}'")).status, 2, "{text}");
    }
}
