//! Any text must give a case or an error, never a panic; a case must survive being written, and the reference must take it.
#![no_main]

use opdiff::{Arithmetic, CaseFile, Judge, Support};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(file) = text.parse::<CaseFile>() else { return };
    let again: CaseFile = file.to_string().parse().expect("a written case reads back");
    assert_eq!(again.to_string(), file.to_string());
    // Evaluating a large case only slows the search.
    if file.case.specs().map_or(true, |specs| {
        specs.iter().all(|spec| spec.shape.iter().map(|&len| len.max(1)).product::<usize>() <= 1000)
    }) {
        let _ = Support::everything().check(&file.case);
        Judge::new(&file.case, &Arithmetic::default()).to_json();
    }
});
