//! Each finding, with its case and its heat maps.

use maud::{Markup, html};

use super::state::State;
use super::{grouped, heat};
use crate::report::escape::{abridged, labelled, plain, plain_lines};
use crate::report::folder::{BUG_REPORT, CASE};
use crate::{Finding, Report};

/// With more findings than this, a list of them comes first.
const FEW: usize = 2;

pub(super) fn anchor(position: usize) -> String {
    format!("finding-{}", position + 1)
}

pub(super) fn section(report: &Report) -> Option<Markup> {
    let mut findings: Vec<(usize, &Finding)> = report.findings.iter().enumerate().collect();
    findings.sort_by_key(|(_, finding)| finding.known.is_some());
    (!findings.is_empty()).then(|| {
        html! {
            @if findings.len() > FEW {
                ul.index {
                    @for &(at, finding) in &findings {
                        li {
                            (badge(finding))
                            a href={ "#" (anchor(at)) } {
                                @if report.impls.len() > 1 { (plain(&finding.implementation)) ": " }
                                (plain(&finding.signature))
                            }
                            span.quiet { (finding.severity) ", " (cases(finding)) }
                        }
                    }
                }
            }
            @for &(at, finding) in &findings { (article(&anchor(at), finding, facts(finding))) }
        }
    })
}

fn badge(finding: &Finding) -> Markup {
    if finding.known.is_some() {
        State::Known.badge()
    } else {
        State::Failed.badge_with(if finding.changed { "changed" } else { "new" })
    }
}

fn cases(finding: &Finding) -> String {
    format!("{} {}", grouped(finding.count), if finding.count == 1 { "case" } else { "cases" })
}

/// A finding with its case, and then `more`.
pub(super) fn article(id: &str, finding: &Finding, more: Markup) -> Markup {
    let judge = finding.judge();
    html! {
        article id=(id) {
            div.head {
                h3 {
                    code { (plain(&finding.op)) } " " (finding.predicate()) " in "
                    (labelled(&finding.implementation, &finding.version))
                }
                (badge(finding))
            }
            p {
                @if !finding.when.is_empty() { "Seen " (plain(&finding.when)) ". " }
                @if let Some(caveat) = finding.caveat() { (caveat) " " }
                span.quiet { "Its severity is " b { (finding.severity) } ". " (cases(finding)) " showed it." }
            }
            @if let Some(reason) = &finding.known { p { "Accepted: " (plain(reason)) } }
            pre { (plain_lines(&finding.input())) }
            pre.fault { (abridged(&finding.fault.to_string())) }
            @if let Some(comparison) = finding.comparison(&judge) { (heat::maps(finding, &comparison)) }
            @if let Some(derivation) = finding.derivation(&judge) {
                details { summary { "How the right value comes about" } pre { (plain_lines(&derivation)) } }
            }
            (more)
        }
    }
}

fn facts(finding: &Finding) -> Markup {
    // The test's name is the one part of a link that a stored report could choose.
    let is_file_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let files = [BUG_REPORT, CASE].into_iter().chain(finding.test.as_deref().filter(is_file_name));
    html! {
        dl.facts {
            dt { "Signature" }
            dd {
                code { (plain(&finding.signature)) }
                @for signature in finding.other_signatures() { br; code { (plain(&signature)) } }
            }
            @if !finding.agreeing.is_empty() { dt { "Right in" } dd { (plain(&finding.agreeing.join(", "))) } }
            @if finding.folder.is_some() {
                dt { "Files" }
                dd.files { @for name in files { a href={ "findings/" (finding.id()) "/" (name) } { (name) } " " } }
            }
            @if let Some(command) = &finding.replay { dt { "Replay" } dd { code.command { (plain(command)) } } }
        }
    }
}
