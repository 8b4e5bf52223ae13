//! A run as JUnit XML: a suite for each implementation.

use maud::{Markup, html};

use super::escape::{abridged, counted, labelled, plain, plain_lines};
use super::{Checked, Finding, Outcome, Replayed, Report};

pub(crate) struct Test {
    pub name: String,
    pub file: Option<String>,
    pub result: TestResult,
}

pub(crate) enum TestResult {
    Passed,
    Skipped(String),
    Failed { class: &'static str, message: String, text: String },
    Error(String),
}

fn errors(problems: &[String]) -> impl Iterator<Item = Test> {
    let problem = |(at, problem): (usize, &String)| Test {
        name: format!("problem {}", at + 1),
        file: None,
        result: TestResult::Error(problem.clone()),
    };
    problems.iter().enumerate().map(problem)
}

/// A document with these tests and problems in one suite.
#[cfg(feature = "cli")]
pub(crate) fn junit_of(mut tests: Vec<Test>, problems: &[String]) -> String {
    tests.extend(errors(problems));
    Report::new(0, Vec::new()).document(&[(None, tests)])
}

impl Report {
    /// The report as JUnit XML. A replay has a test for each file, and a run one for each op and each finding.
    pub fn to_junit(&self) -> String {
        let mut suites: Vec<_> = self.impls.iter().map(|each| (Some(each), self.tests(each))).collect();
        if !self.problems.is_empty() {
            suites.push((None, errors(&self.problems).collect()));
        }
        self.document(&suites)
    }

    fn document(&self, suites: &[(Option<&Checked>, Vec<Test>)]) -> String {
        let [tests, failures, errors, skipped] = counts(suites.iter().flat_map(|(_, tests)| tests));
        let time = format!("{:.3}", self.seconds);
        let xml = html! {
            testsuites name="opdiff" tests=(tests) failures=(failures) errors=(errors) skipped=(skipped) time=(time) {
                @for (checked, tests) in suites { "\n" (self.suite(*checked, tests)) }
                "\n"
            }
        };
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", xml.into_string())
    }

    fn tests(&self, checked: &Checked) -> Vec<Test> {
        let findings = || self.findings.iter().filter(|finding| finding.implementation == checked.name);
        if !self.replayed.is_empty() {
            let mut own: Vec<_> = self.replayed.iter().filter(|each| each.implementation == checked.name).collect();
            // Files that pass keep their order, and the others follow in that of their findings.
            own.sort_by_key(|each| findings().position(|finding| Some(&finding.signature) == each.signature.as_ref()));
            let unlisted = findings().filter(|finding| finding.count == 0).map(finding_test);
            return own.into_iter().map(|each| self.replayed_test(each)).chain(unlisted).collect();
        }
        let is_at_fault = |op: &str| {
            let names_op = |finding: &Finding| finding.causes().any(|cause| cause.op == op);
            findings().any(|finding| finding.known.is_none() && names_op(finding))
        };
        let passed = checked.errors.keys().filter(|op| !is_at_fault(op));
        let passed = passed.map(|op| Test { name: op.clone(), file: None, result: TestResult::Passed });
        findings().map(finding_test).chain(passed).collect()
    }

    fn replayed_test(&self, replayed: &Replayed) -> Test {
        let finding = self.findings.iter().find(|finding| {
            finding.implementation == replayed.implementation && Some(&finding.signature) == replayed.signature.as_ref()
        });
        let result = match replayed.outcome {
            Outcome::Passed | Outcome::Rejected => TestResult::Passed,
            Outcome::Unsupported => TestResult::Skipped(format!("unsupported: {}", replayed.detail)),
            Outcome::Known => {
                let reason = finding.and_then(|finding| finding.known.as_deref());
                TestResult::Skipped(format!("known: {}", reason.unwrap_or(&replayed.detail)))
            }
            Outcome::Failed => TestResult::Failed {
                class: finding.map_or("failure", |finding| finding.class.name()),
                message: replayed.detail.clone(),
                text: finding.map_or_else(|| replayed.detail.clone(), Finding::to_string),
            },
        };
        let file = replayed.file.to_string_lossy().into_owned();
        Test { name: file.clone(), file: Some(file), result }
    }

    /// The tests of an implementation, or without one the problems of the run.
    fn suite(&self, checked: Option<&Checked>, list: &[Test]) -> Markup {
        let [tests, failures, errors, skipped] = counts(list);
        let name = checked.map_or_else(|| "opdiff".to_owned(), |checked| plain(&checked.name));
        html! {
            testsuite name=(name) tests=(tests) failures=(failures) errors=(errors) skipped=(skipped) {
                @if let Some(checked) = checked {
                    "\n" properties {
                        property name="implementation" value=(labelled(&checked.name, &checked.version)) {}
                        @if !checked.device.is_empty() { property name="device" value=(plain(&checked.device)) {} }
                        @if self.replayed.is_empty() { property name="seed" value=(self.seed) {} }
                        property name="checked" value=(checked.checked) {}
                        property name="unsupported" value=(checked.unsupported) {}
                    }
                }
                @for test in list {
                    "\n" testcase classname=(name) name=(plain(&test.name)) file=[test.file.as_deref().map(plain)] {
                        (test.result.element())
                    }
                }
                "\n"
            }
        }
    }
}

fn finding_test(finding: &Finding) -> Test {
    let result = match &finding.known {
        Some(reason) => TestResult::Skipped(format!("known, in {}: {reason}", counted(finding.count, "case"))),
        None => TestResult::Failed {
            class: finding.class.name(),
            message: format!("{}: {}", finding.severity, finding.summary),
            text: finding.to_string(),
        },
    };
    Test { name: finding.signature.clone(), file: None, result }
}

impl TestResult {
    fn element(&self) -> Markup {
        let first_line = |text: &str| plain(text.lines().next().unwrap_or_default());
        html! {
            @match self {
                Self::Passed => {}
                Self::Skipped(why) => { skipped message=(first_line(why)) {} }
                Self::Failed { class, message, text } => {
                    failure type=(class) message=(first_line(message)) { (plain_lines(text)) }
                }
                Self::Error(cause) => { error message=(first_line(cause)) { (abridged(cause)) } }
            }
        }
    }
}

/// All tests, failures, errors and skipped ones.
fn counts<'a>(tests: impl IntoIterator<Item = &'a Test>) -> [usize; 4] {
    tests.into_iter().fold([0; 4], |[all, failures, errors, skipped], test| {
        [
            all + 1,
            failures + usize::from(matches!(test.result, TestResult::Failed { .. })),
            errors + usize::from(matches!(test.result, TestResult::Error(_))),
            skipped + usize::from(matches!(test.result, TestResult::Skipped(_))),
        ]
    })
}
