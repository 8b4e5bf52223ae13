//! `corpus add`.

use opdiff::generate::{Generator, Options};

use crate::{CASE, Place, findings};

const FAULTY: &str = "--impl planted:resize-one-output";

fn kept(place: &Place) -> Vec<String> {
    let entries = std::fs::read_dir(place.path("corpus")).into_iter().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_finding_is_kept_once_however_it_is_named() {
    let place = Place::new();
    let (_, report) = place.report(&format!("run {FAULTY} --seed 1 --cases 500"));
    let (folder, signature) = (findings(&report)[0]["folder"].as_str().unwrap(), &findings(&report)[0]["signature"]);
    assert!(place.run(&format!("corpus add {folder} --name ../one-output")).stdout.starts_with("added"));
    for source in
        [format!("{folder}/case.json"), format!("{folder}/finding.json"), signature.to_string(), "--all".into()]
    {
        assert_eq!(place.run(&format!("corpus add {source}")).stdout, "already there: corpus/one-output.json\n");
    }
    assert_eq!(kept(&place), ["one-output.json"]);
    assert_eq!([FAULTY, "--impl scalar"].map(|on| place.run(&format!("replay corpus {on}")).status), [1, 0]);
}

#[test]
fn a_case_file_gains_its_answer_and_replaces_nothing() {
    let place = Place::new();
    for text in [CASE.to_owned(), CASE.replace("40", "41")] {
        place.write("mine.json", text);
        assert_eq!(place.run("corpus add mine.json").status, 0);
    }
    assert!(std::fs::read_to_string(place.path("corpus/mine.json")).unwrap().contains("13.33333"));
    place.write("good.json", CASE.replace("40", "42"));
    place.write("bad.json", CASE.replace("0.6", "0"));
    let ran = place.run("corpus add good.json bad.json");
    assert!(ran.status == 2 && ran.stderr.contains("bad.json"), "{}", ran.stderr);
    assert_eq!(kept(&place), ["mine-2.json", "mine.json"]);
}

#[test]
fn an_artifact_is_decoded_for_its_target_and_shrunk() {
    let planted = &opdiff_planted::faults()[0];
    let mut options = Options::default();
    options.ops = vec!["resize".into()];
    let generator = Generator::new(&planted.backend().info().support, &options).unwrap();
    let fails = |case: &opdiff::Case| opdiff::check(case, || planted.backend()).is_err();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut inputs = std::iter::repeat_with(|| [(); 100].map(|()| rng.u8(..)));
    let bytes = inputs.find(|bytes| generator.from_bytes(bytes).iter().any(fails)).unwrap();

    let place = Place::new();
    std::fs::create_dir(place.path("resize")).unwrap();
    place.write("resize/crash-1", bytes);
    let ran = place.run("corpus add resize/crash-1");
    assert!(ran.status == 2 && ran.stderr.contains("shows no fault in scalar, simd"), "{}", ran.stderr);
    assert_eq!(place.run(&format!("corpus add resize/crash-1 {FAULTY} --name found")).status, 0);
    assert!(opdiff::CaseFile::read(place.path("corpus/found.json")).unwrap().case.input_elements() <= 3);
    assert_eq!(place.run(&format!("replay corpus {FAULTY}")).status, 1);
}
