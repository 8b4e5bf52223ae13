//! The stored cases, judged by the reference.

use std::path::Path;

use opdiff_oracle::{Backend, CaseFile, Failure, Judge, Verdict};
use opdiff_scalar::Scalar;

fn cases(folder: &str) -> impl Iterator<Item = (String, CaseFile)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus").join(folder);
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .map(|path| (path.display().to_string(), CaseFile::read(path).unwrap()))
}

#[test]
fn the_edge_cases_pass() {
    for (path, file) in cases("edges") {
        let verdict = Judge::new(&file.case, &Scalar.info().arithmetic).verdict(&Scalar.run(&file.case));
        assert!(matches!(verdict, Verdict::Pass(_)), "{path}: {verdict:?}");
    }
}

#[test]
fn each_invalid_case_is_rejected_with_its_cause() {
    let causes = [
        ("index-", "out of range"),
        ("-scale.", "above 0"),
        ("neither-", "neither sizes nor scales"),
        ("sizes-and-", "both sizes and scales"),
        ("expand-", "do not broadcast"),
        ("shapes-", "do not broadcast"),
    ];
    for (path, file) in cases("invalid") {
        let Err(Failure::Error(message)) = Scalar.run(&file.case) else { panic!("{path} was not rejected") };
        for (_, cause) in causes.iter().filter(|(name, _)| path.rsplit("invalid").next().unwrap().contains(name)) {
            assert!(message.contains(cause), "{path}: {message}");
        }
    }
}
