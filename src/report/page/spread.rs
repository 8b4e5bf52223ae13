//! How near to their bounds the passing cases of each op came.

use maud::{Markup, html};

use super::grouped;
use crate::report::escape::{labelled, plain};
use crate::report::{Checked, Report};

pub(super) fn section(report: &Report) -> Option<Markup> {
    let measured: Vec<&Checked> = report.impls.iter().filter(|each| !each.errors.is_empty()).collect();
    (!measured.is_empty()).then(|| html! {
        p.quiet {
            "The passing cases that end in each op, by their worst error in tenths of the bound. "
            "Heights are logarithmic. Past 1, a case fails."
        }
        @for checked in measured {
            @let (spread, tight): (Vec<_>, Vec<_>) = checked.errors.iter().partition(|(_, counts)| highest(counts) > 0);
            h3 { (labelled(&checked.name, &checked.version)) }
            div.spreads { @for (op, counts) in spread { (histogram(op, counts)) } }
            @if !tight.is_empty() {
                p.quiet {
                    "Exact, or always under a tenth of the bound: "
                    (tight.iter().map(|(op, _)| plain(op)).collect::<Vec<_>>().join(", ")) "."
                }
            }
        }
    })
}

/// The last tenth that holds a case.
fn highest(counts: &[u64; 10]) -> usize {
    counts.iter().rposition(|&count| count > 0).unwrap_or(0)
}

fn histogram(op: &str, counts: &[u64; 10]) -> Markup {
    let tallest = (counts.iter().copied().max().unwrap_or(0) as f64).ln_1p();
    let edge = |tenths: usize| tenths as f64 / 10.0;
    let cases = grouped(counts.iter().fold(0, |sum, &count| count.saturating_add(sum)));
    html! {
        figure {
            figcaption { code { (plain(op)) } small { (cases) " passed, worst ≤ " (edge(highest(counts) + 1)) } }
            div.bars role="img" aria-label={ "cases in each tenth: " (format!("{counts:?}")) } {
                @for (tenth, &count) in counts.iter().enumerate() {
                    i style={ "height:" (format!("{:.0}", 100.0 * (count as f64).ln_1p() / tallest)) "%" }
                        title={ (edge(tenth)) " to " (edge(tenth + 1)) ": " (grouped(count)) } {}
                }
            }
            div.axis { small { "0" } small { "0.5" } small { "1" } }
        }
    }
}
