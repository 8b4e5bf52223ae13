//! Several runs as one page: implementations against ops.

use maud::{Markup, html};

use super::state::State;
use super::{document, findings, grouped};
use crate::report::escape::{counted, labelled, plain, plain_lines};
use crate::{Checked, Family, Finding, Op, Report, Severity};

/// All runs of one release of an implementation on one device.
struct Column<'a> {
    runs: Vec<&'a Checked>,
    /// The worst comes first.
    findings: Vec<&'a Finding>,
    seconds: f64,
}

impl Column<'_> {
    fn label(&self) -> String {
        labelled(&self.runs[0].name, &self.runs[0].version)
    }

    fn findings_of(&self, op: &str) -> Vec<&Finding> {
        self.findings.iter().copied().filter(|finding| finding.op == op).collect()
    }

    /// The state of an op that has no finding. It is clean only if some case of it was judged.
    fn state(&self, op: &str) -> State {
        let reaches = || self.runs.iter().filter_map(|run| run.by_op.get(op));
        match () {
            () if reaches().any(|reach| reach.has_judged()) => State::Passed,
            () if self.runs.iter().all(|run| !run.support.ops.contains_key(op)) => State::Unsupported,
            () if reaches().any(|reach| reach.has_only_declined()) => State::Unsupported,
            () => State::NeverReached,
        }
    }
}

fn columns(reports: &[Report]) -> Vec<Column<'_>> {
    let mut columns: Vec<Column> = Vec::new();
    for (report, run) in reports.iter().flat_map(|report| report.impls.iter().map(move |run| (report, run))) {
        let is_same =
            |other: &Checked| (&other.name, &other.version, &other.device) == (&run.name, &run.version, &run.device);
        let at = columns.iter().position(|column| is_same(column.runs[0])).unwrap_or_else(|| {
            columns.push(Column { runs: Vec::new(), findings: Vec::new(), seconds: 0.0 });
            columns.len() - 1
        });
        let column = &mut columns[at];
        column.runs.push(run);
        column.seconds += report.seconds;
        column.findings.extend(report.findings.iter().filter(|finding| finding.implementation == run.name));
        column.findings.sort_by_key(|finding| (finding.severity, finding.unfinished));
    }
    columns
}

fn anchor(column: usize, op: &str) -> String {
    format!("{op}-{}", column + 1)
}

fn cell(column: &Column, at: usize, op: &str) -> Markup {
    let Some(worst) = column.findings_of(op).first().map(|finding| finding.severity) else {
        let state = column.state(op);
        return if state == State::Passed { state.badge_with("clean") } else { state.badge() };
    };
    let state = if worst <= Severity::Fails { State::Failed } else { State::Known };
    html! { a href={ "#" (anchor(at, op)) } { (state.badge_with(worst.name())) } }
}

/// The worst finding of a cell with its case, and the others by their sentences.
fn detail(column: &Column, at: usize, op: &str) -> Option<Markup> {
    let all = column.findings_of(op);
    let (worst, others) = all.split_first()?;
    let more = html! {
        details { summary { "The case file" } pre.command { (plain_lines(&worst.case.to_string())) } }
        @if !others.is_empty() {
            details {
                summary { (counted(others.len() as u64, "further finding")) }
                ul { @for other in others { li { b { (other.severity) } ": " (plain(&other.summary)) } } }
            }
        }
    };
    Some(findings::article(&anchor(at, op), worst, more))
}

/// The page for these runs.
pub(crate) fn conformance(reports: &[Report]) -> String {
    let columns = columns(reports);
    let is_listed = |name: &&str| Op::named(name).is_ok_and(|op| op.family() != Family::Formula);
    let ops: Vec<&str> = Op::NAMES.iter().copied().filter(is_listed).collect();
    let body = html! {
        header {
            h1 { "Conformance" }
            p.quiet {
                "Each cell is the worst finding of an op, and leads to its case. "
                "An op is clean if cases of it were judged and none failed, which is no proof."
            }
        }
        main {
            @for problem in reports.iter().flat_map(|report| &report.problems) {
                div.notice.problem { b { "A run is incomplete. " } (plain(problem.lines().next().unwrap_or_default())) }
            }
            section { div.scroll { table.conformance {
                thead { tr {
                    th { "op" }
                    @for column in &columns {
                        th scope="col" {
                            (column.label())
                            small { (plain(&column.runs[0].device)) }
                            small {
                                (grouped(column.runs.iter().map(|run| run.checked).sum())) " cases in "
                                (format!("{:.0} s", column.seconds))
                            }
                        }
                    }
                } }
                tbody { @for op in &ops { tr {
                    th scope="row" { code { (op) } }
                    @for (at, column) in columns.iter().enumerate() { td { (cell(column, at, op)) } }
                } } }
            } } }
            @for (at, column) in columns.iter().enumerate().filter(|(_, column)| !column.findings.is_empty()) {
                section {
                    h2 { (column.label()) }
                    @for article in ops.iter().filter_map(|op| detail(column, at, op)) { (article) }
                }
            }
        }
    };
    document("conformance", body)
}
