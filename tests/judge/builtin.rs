//! Generated cases of every op on `scalar` and `simd`. Both are sound, so a fault is theirs or the reference's.

use std::collections::BTreeSet;

use opdiff::generate::{Generator, Options};
use opdiff::{Backend, CaseFile, Judge, Verdict, catch_panic};

use crate::{drawn_ops, only_op};

fn is_sound(mut backend: impl Backend, seed: u64) {
    let (info, mut options) = (backend.info(), Options::default());
    let (cases, only) = (if only_op().is_some() { 1000 } else { 20_000 }, only_op());
    // Model-sized cases take minutes in the unoptimized build that checks one op.
    (options.invalid, options.max_work) = (only.is_none(), only.map(|_| 0));
    options.ops.extend(only.map(String::from));
    let generator = Generator::new(&info.support, &options).unwrap();
    let (mut elements, mut not_judged, mut invalid, mut ops) = (0, 0, 0, BTreeSet::new());
    let mut vaguest = (0, String::new());
    for case in (0..cases).flat_map(|number| generator.cases(seed, number)) {
        let judge = Judge::new(&case, &info.arithmetic);
        let tally = match judge.verdict(&catch_panic(|| Ok(backend.run(&case))).expect("a kernel panicked")) {
            Verdict::Pass(tally) => tally,
            other => panic!("{other:?}\n{}", CaseFile::new(case.clone())),
        };
        elements += tally.elements;
        not_judged += tally.not_judged;
        if tally.not_judged > vaguest.0 {
            vaguest = (tally.not_judged, case.to_string());
        }
        match judge.invalid() {
            Some(_) => invalid += 1,
            None => ops.extend(case.nodes.iter().map(|node| node.op.name())),
        }
    }
    assert_eq!(drawn_ops().map(|op| op.name()).find(|name| !ops.contains(name)), None, "an op was never drawn");
    // These shares are for the mix of all ops. `tightness` shows that each alone is judged.
    if only.is_some() {
        return;
    }
    assert!(invalid > cases / 20, "only {invalid} cases were invalid");
    assert!(not_judged * 100 < elements, "{not_judged} of {elements} elements were not judged, most in\n{}", vaguest.1);
}

#[test]
fn scalar_is_sound() {
    is_sound(opdiff_scalar::Scalar, 1);
}

#[test]
fn simd_is_sound() {
    is_sound(opdiff_simd::Simd::default(), 2);
}
