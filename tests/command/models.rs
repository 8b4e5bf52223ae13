//! `run --model`.

use opdiff::CaseFile;
use serde_json::{Value, json};

use super::{Place, findings};

/// Two dense layers of the same shape, each with a bias and `relu`, and `tile` at the end.
fn write_model(place: &Place) -> Vec<u8> {
    let tensor = |name: &str, shape: &[usize], constant: bool| {
        let data: Vec<f64> = (0..shape.iter().product()).map(|at: usize| (at % 7) as f64 / 4.0 - 0.6).collect();
        json!({"name": name, "dtype": "f32", "shape": shape, "data": data, "constant": constant})
    };
    let node = |name: &str, op: &str, args: &[&str], attrs: Value| json!({"name": name, "op": op, "args": args, "attrs": attrs});
    let file = json!({
        "opdiff": 1,
        "inputs": [tensor("x", &[5, 12], false), tensor("w", &[12, 12], true), tensor("b", &[12], true)],
        "nodes": [
            node("a1", "matmul", &["x", "w"], json!({})), node("a2", "add", &["a1", "b"], json!({})), node("a3", "relu", &["a2"], json!({})),
            node("b1", "matmul", &["a3", "w"], json!({})), node("b2", "add", &["b1", "b"], json!({})), node("b3", "relu", &["b2"], json!({})),
            node("y", "tile", &["b3"], json!({"repeats": [2, 1]})),
        ],
    });
    let file: CaseFile = file.to_string().parse().unwrap();
    let bytes = opdiff_onnx::Written::new(&file.case).unwrap().bytes;
    place.write("model.onnx", &bytes);
    bytes
}

#[test]
fn equal_layers_are_checked_once_and_cover_all_their_nodes() {
    let place = Place::new();
    write_model(&place);
    let (status, report) = place.report("run --impl scalar --model model.onnx --seed 1");
    let model = &report["model"];
    assert_eq!((status, &model["nodes"], &model["covered"]), (0, &json!(7), &json!(7)), "{report}");
    assert_eq!(report["cases"], 2 * model["layers"].as_u64().unwrap());
    assert!((5..=13).contains(&model["layers"].as_u64().unwrap()), "{model}");
}

#[test]
fn a_finding_names_its_nodes_and_has_a_model_and_the_report_says_what_was_left_out() {
    let place = Place::new();
    write_model(&place);
    let (status, report) = place.report("run --impl planted:tile-interleaves --model model.onnx --seed 1");
    let [finding] = findings(&report) else { panic!("{report}") };
    assert_eq!((status, &finding["op"], finding["nodes"].as_array().map(Vec::len)), (1, &json!("tile"), Some(1)));
    let layer = place.path(finding["folder"].as_str().unwrap()).join("layer.onnx");
    assert_eq!(opdiff_onnx::Model::read(layer).unwrap().outputs().len(), 1);
    assert_eq!(report["model"]["covered"], 1);
    assert!(report["model"]["uncovered"][0]["why"].as_str().unwrap().contains("matmul"), "{report}");
}

#[test]
fn an_unknown_op_leaves_the_nodes_before_it_covered() {
    let place = Place::new();
    let mut bytes = write_model(&place);
    let at = bytes.windows(4).position(|word| word == b"Tile").unwrap();
    bytes[at] = b'P';
    place.write("model.onnx", bytes);
    let ran = place.run("run --impl scalar --model model.onnx");
    assert!(ran.stdout.contains("6 of 7 nodes covered") && ran.stdout.contains("(Pile)"), "{}", ran.stdout);
}

#[test]
fn a_bad_model_or_length_is_refused_with_its_name() {
    let place = Place::new();
    write_model(&place);
    place.write("text.onnx", "{}");
    for (line, word) in [("model.onnx --dim batch=2", "no axis \"batch\""), ("text.onnx", "text.onnx")] {
        let ran = place.run(&format!("run --impl scalar --model {line}"));
        assert!(ran.status == 2 && ran.stderr.contains(word), "{}", ran.stderr);
    }
}
