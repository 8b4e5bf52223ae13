//! A run as one HTML page. It has no script and loads nothing.

#[cfg(feature = "cli")]
mod conformance;
mod feature_value;
mod features;
mod findings;
mod heat;
mod layout;
mod spread;
mod state;

use maud::{DOCTYPE, Markup, PreEscaped, html};

#[cfg(feature = "cli")]
pub(crate) use self::conformance::conformance;
use self::state::State;
use super::escape::{abridged, counted, labelled, plain};
use super::{Checked, Outcome, Report};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// The most rows for a replay's cases. Failures come first.
const MOST_REPLAYED: usize = 2000;

fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "opdiff: " (title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

impl Report {
    /// The report as a self-contained HTML page. Its links to findings' files are relative to the output folder.
    pub fn to_html(&self) -> String {
        let sections = [
            ("findings", "Findings", findings::section(self)),
            ("cases", "Cases", self.replayed_cases()),
            ("features", "Features", features::section(self)),
            ("errors", "Error over bound", spread::section(self)),
        ];
        let sections: Vec<_> = sections.into_iter().filter_map(|(id, name, body)| Some((id, name, body?))).collect();
        let body = html! {
            header {
                nav { b { "opdiff" } @for (id, name, _) in &sections { a href={ "#" (id) } { (name) } } }
                h1 { (self.outcome()) }
                p.quiet { (self.circumstances()) (self.limits()) }
            }
            main {
                (self.notices())
                (self.totals())
                @for (id, name, body) in &sections { section id=(id) { h2 { (name) } (body) } }
            }
        };
        document(&self.outcome(), body)
    }

    /// The flags that narrowed the run.
    fn limits(&self) -> Markup {
        let options = &self.options;
        let dtypes: Vec<&str> = options.dtypes.iter().map(|dtype| dtype.name()).collect();
        let flags = [
            (!options.ops.is_empty()).then(|| format!("--op {}", options.ops.join(","))),
            (!dtypes.is_empty()).then(|| format!("--dtype {}", dtypes.join(","))),
            options.rank.map(|rank| format!("--rank {rank}")),
            options.max_len.map(|len| format!("--max-len {len}")),
            options.max_nodes.map(|nodes| format!("--max-nodes {nodes}")),
            options.invalid.then(|| "--invalid".to_owned()),
        ];
        html! { @for flag in flags.iter().flatten() { ", " code { (plain(flag)) } } }
    }

    fn notices(&self) -> Markup {
        html! {
            @if !self.problems.is_empty() {
                div.notice.problem {
                    b { "This run is incomplete." }
                    @for problem in &self.problems { pre { (abridged(problem)) } }
                }
            }
            @if !self.fixed.is_empty() {
                div.notice {
                    b { "Fixed, and can leave opdiff.toml:" }
                    ul { @for entry in &self.fixed { li { code { (plain(entry)) } } } }
                }
            }
        }
    }

    fn totals(&self) -> Markup {
        html! { div.cards { @for checked in &self.impls { (self.card(checked)) } } }
    }

    fn card(&self, checked: &Checked) -> Markup {
        let (new, known) = self.findings_of(checked);
        let badge = match (new, known) {
            (0, _) if checked.checked == 0 => State::NeverReached.badge_with("checked nothing"),
            (0, 0) => State::Passed.badge_with("no finding"),
            (0, _) => State::Known.badge_with(&format!("{known} known")),
            (_, 0) => State::Failed.badge_with(&format!("{new} new")),
            _ => State::Failed.badge_with(&format!("{new} new, {known} known")),
        };
        html! {
            div.card {
                div.head { b { (labelled(&checked.name, &checked.version)) } (badge) }
                @if !checked.device.is_empty() { p.quiet { (plain(&checked.device)) } }
                dl {
                    div { dt { "checked" } dd { (grouped(checked.checked)) } }
                    div { dt { "unsupported" } dd { (grouped(checked.unsupported)) } }
                    div { dt { "elements" } dd { (grouped(checked.elements)) } }
                    div { dt { "not judged" } dd { (format!("{:.2}%", checked.percent_not_judged())) } }
                    @if let Some(count) = checked.by_oracle { div { dt { "by second oracle" } dd { (grouped(count)) } } }
                }
                @if !checked.reasons.is_empty() {
                    details {
                        summary { "Why cases were unsupported" }
                        ul { @for (why, count) in checked.commonest_reasons() { li { (count) "× " (plain(why)) } } }
                    }
                }
            }
        }
    }

    fn replayed_cases(&self) -> Option<Markup> {
        let state = |outcome| match outcome {
            Outcome::Passed | Outcome::Rejected => State::Passed,
            Outcome::Unsupported => State::Unsupported,
            Outcome::Known => State::Known,
            Outcome::Failed => State::Failed,
        };
        let mut cases: Vec<_> = self.replayed.iter().collect();
        cases.sort_by_key(|case| state(case.outcome));
        let left_out = cases.len().saturating_sub(MOST_REPLAYED);
        cases.truncate(MOST_REPLAYED);
        (!cases.is_empty()).then(|| {
            html! {
                @for alike in cases.chunk_by(|a, b| state(a.outcome) == state(b.outcome)) {
                    @let state = state(alike[0].outcome);
                    details.cases open[state == State::Failed] {
                        summary { (state.badge()) " " (counted(alike.len() as u64, "result")) }
                        ul {
                            @for case in alike {
                                li {
                                    code { (plain(&case.file.to_string_lossy())) } " on " (plain(&case.implementation))
                                    @if let Some(line) = case.detail.lines().next() { div.quiet { (plain(line)) } }
                                }
                            }
                        }
                    }
                }
                @if left_out > 0 { p.quiet { (left_out) " more are in report.json." } }
            }
        })
    }
}

/// A count with its digits in threes.
fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
