//! The reference against stored answers that other programs computed.

use std::path::Path;

use opdiff_oracle::{Arithmetic, CaseFile, Expect, Judge, Verdict};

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

#[test]
fn the_onnx_node_tests_are_reproduced() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/cases/onnx");
    if folder.is_dir() {
        assert_eq!(check_folder(&folder), 115);
    } else {
        eprintln!("skipped: {} is missing", folder.display());
    }
}
