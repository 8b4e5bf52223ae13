//! Case files: stored answers that other programs computed, and cases as people type them.

use std::path::Path;

use opdiff_oracle::internal::read_answer;
use opdiff_oracle::{Arithmetic, CaseFile, Expect, Judge, Op, Verdict};

/// Checks each case in `folder`, and gives their number.
fn check_folder(folder: &Path) -> usize {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let check = |path: &Path| {
        let file = CaseFile::read(path).unwrap();
        let judge = Judge::new(&file.case, &Arithmetic::default());
        match file.expect.as_ref().unwrap() {
            Expect::Answer(stored) => {
                assert_eq!(judge.reproduces(stored), Ok(()), "{}", path.display());
                assert!(matches!(judge.verdict(&Ok(judge.answer().unwrap())), Verdict::Pass(_)), "{}", path.display());
            }
            _ => assert!(judge.invalid().is_some(), "{}", path.display()),
        }
        assert_eq!(file.to_string().parse().as_ref(), Ok(&file), "{}", path.display());
    };
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .inspect(|path| check(path))
        .count()
}

#[test]
fn the_corpus_is_reproduced() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus");
    assert_eq!(check_folder(&corpus.join("edges")), 35);
    assert_eq!(check_folder(&corpus.join("invalid")), 8);
}

const CLEAN: &str = r#"{"opdiff": 1,
  "inputs": [{"name": "x", "dtype": "f32", "shape": [2, 3], "data": [1, 2, 3, 4, 5, 6], "grad": true}],
  "nodes": [{"name": "a", "op": "cast", "args": ["x"], "attrs": {"to": "f64"}},
    {"name": "b", "op": "maximum", "args": ["a", "a"]},
    {"name": "c", "op": "log_softmax", "args": ["b"]},
    {"name": "y", "op": "sum", "args": ["c"], "attrs": {"keepdims": 0}}],
  "upstream": {"dtype": "f64", "shape": [], "data": [1]}}"#;

fn changed(old: &str, new: &str) -> Result<CaseFile, String> {
    assert!(CLEAN.contains(old), "{old}");
    CLEAN.replace(old, new).parse()
}

#[test]
fn a_typed_case_reads_like_the_clean_one() {
    for (old, new) in [
        ("[1, 2, 3, 4, 5, 6]", "[[1, 2, 3],\n [4, 5, 6]]"),
        (r#""shape": [2, 3], "data": [1, 2, 3, 4, 5, 6]"#, r#""data": [ [1, 2, 3], [ 4, 5, 6 ] ]"#),
        (r#""shape": [], "data": [1]"#, r#""data": 1"#),
        ("f32", "float32"),
        ("f32", "torch.float32"),
        ("f32", "FLOAT"),
        ("f64", "double"),
        ("\"sum\"", "\"ReduceSum\""),
        ("\"sum\"", "\"reduce_sum\""),
        ("log_softmax", "LogSoftmax"),
        ("maximum", "Max"),
        (r#""op": "sum""#, r#""op": "sum", "comment": "all of it", "dtype": "f64", "shape": []"#),
    ] {
        assert_eq!(changed(old, new), Ok(CLEAN.parse().unwrap()), "{new}");
    }
}

#[test]
fn what_would_be_misread_is_refused() {
    let data = "[1, 2, 3, 4, 5, 6]";
    for (old, new, cause) in [
        (
            r#""args": ["b"]"#,
            r#""args": ["b"], "axis": 0"#,
            "\"axis\" is not read here; an attribute goes into \"attrs\"",
        ),
        (r#""args": ["b"]"#, r#""args": ["b"], "dim": 0"#, "go into \"attrs\""),
        (r#""attrs": {"keepdims""#, r#""params": {"keepdims""#, "go into \"attrs\""),
        ("\"grad\"", "\"requires_grad\"", "\"requires_grad\" is not read here; an input asks for its gradient with"),
        ("\"upstream\"", "\"grad_output\"", "\"upstream\""),
        ("\"grad\": true", "\"strides\": [1, 2]", "row-major"),
        (data, "[[1, 2], [3, 4], [5, 6]]", "shape is [2, 3], but data has shape [3, 2]"),
        (data, "[[1, 2], [3, 4, 5, 6]]", "different lengths"),
        (data, "[1, 2, 3, 4, 5, [6]]", "different lengths"),
        (data, "[[[[[[[[[1]]]]]]]]]", "limit of 8"),
        (data, "\"x.npy\"", "data is a path"),
    ] {
        let error = changed(old, new).unwrap_err();
        assert!(error.contains(cause), "{new}: {error}");
    }
}

#[test]
fn a_name_is_suggested_only_when_it_is_close() {
    for (typed, meant) in [("resiez", "resize"), ("conv2d", "conv"), ("max_pool2d", "max_pool"), ("sofmax", "softmax")]
    {
        assert!(Op::named(typed).unwrap_err().ends_with(&format!("the nearest known one is {meant:?}")), "{typed}");
    }
    for typed in ["lstm", "fft", "roi_align", "embedding_bag", "determinant"] {
        assert_eq!(Op::named(typed), Err(format!("unknown op {typed:?}")));
    }
}

#[test]
fn a_worker_keeps_to_flat_lists() {
    let case = CLEAN.parse::<CaseFile>().unwrap().case;
    let reads = |data: &str| {
        let line = format!("{{\"output\": {{\"shape\": [1, 1], \"data\": {data}, \"strides\": [1, 1]}}}}\n");
        read_answer(&mut line.as_bytes(), &case, &mut |_| {}).is_ok()
    };
    assert_eq!(["[1]", "[[1]]", "1", "\"x.npy\""].map(reads), [true, false, false, false]);
}
