//! A slow implementation: the search goes first, and findings are improved later.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use opdiff::{Answer, Backend, Campaign, Case, Event, Failure, Implementation, Info, Report};

use crate::Place;

const FAULTS: [&str; 3] = ["tile-interleaves", "gather-backward-rank-2", "div-gradient-square"];

/// Three faults in as many ops, at this many milliseconds a case.
struct Slow(Box<dyn Backend>, u64);

impl Backend for Slow {
    fn info(&self) -> Info {
        let mut info = self.0.info();
        info.support.ops.retain(|name, _| ["tile", "gather", "div"].contains(&name.as_str()));
        info
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        std::thread::sleep(Duration::from_millis(self.1));
        self.0.run(case)
    }
}

fn campaign(place: &Place, millis: u64) -> Campaign {
    let faults = || opdiff_planted::faults().iter().filter(|fault| FAULTS.contains(&fault.name));
    let slow = Implementation::new(move || Slow(opdiff_planted::together("slow", faults()), millis));
    Campaign::new().implementation(slow).seed(1).jobs(1).out(place.path("out")).resume(true)
}

fn ops(report: &Report) -> Vec<&str> {
    let mut ops: Vec<&str> = report.findings.iter().map(|finding| finding.op.as_str()).collect();
    ops.sort_unstable();
    ops.dedup();
    ops
}

fn assert_only_these_are_stored(place: &Place, report: &Report) {
    assert_eq!(std::fs::read_dir(place.path("out/findings")).unwrap().count(), report.findings.len(), "{report}");
    assert!(report.findings.iter().all(|finding| finding.folder.as_ref().unwrap().join("case.json").is_file()));
}

#[test]
fn a_time_limit_shows_each_fault_unfinished_and_a_resumed_run_improves_them() {
    let place = Place::new();
    // To finish one finding takes several hundred calls, which is far more than this run has.
    let first = campaign(&place, 20).time(Duration::from_secs(4)).cases(80).run().unwrap();
    assert!(first.cases >= 40 && first.findings.iter().any(|finding| finding.unfinished), "{first}");
    assert_eq!(ops(&first), ["div", "gather", "tile"], "{first}");
    assert_only_these_are_stored(&place, &first);

    let improved = Arc::new(Mutex::new(0));
    let seen = improved.clone();
    let observer = move |event: Event| *seen.lock().unwrap() += u32::from(matches!(event, Event::Improved(_)));
    let second = campaign(&place, 0).cases(first.cases).observe(observer).run().unwrap();
    assert!(second.findings.iter().all(|finding| !finding.unfinished) && *improved.lock().unwrap() > 0, "{second}");
    let failures = |report: &Report| report.findings.iter().map(|finding| finding.count).sum::<u64>();
    assert_eq!((ops(&second), failures(&second)), (ops(&first), failures(&first)));
    assert_only_these_are_stored(&place, &second);
}

#[test]
fn no_shrink_leaves_findings_for_a_later_run() {
    let (place, run) = (Place::new(), "run --impl planted:five-at-once --seed 1 --cases 600 --jobs 1");
    let (status, rough) = place.report(&format!("{run} --no-shrink"));
    assert!(status == 1 && crate::findings(&rough).iter().all(|finding| finding["unfinished"] == true));
    let outcome = |line: &str| crate::campaigns::outcome(&place.report(line).1);
    assert_eq!(outcome(&format!("{run} --resume")), outcome(&format!("{run} --out whole")));
}
