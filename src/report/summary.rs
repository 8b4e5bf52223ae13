//! A run as the Markdown summary of a CI job.

use super::escape::{abridged, code, counted, fenced, labelled, plain, plain_lines};
use super::{Finding, Outcome, Report};

/// The most bytes in each of its five parts. GitHub drops a summary of over 1 MiB.
const LONGEST_PART: usize = 150_000;

impl Report {
    /// The report in Markdown: the totals, each new finding with its case, and the known ones in a list.
    pub fn to_markdown(&self) -> String {
        let title = if self.problems.is_empty() { self.outcome() } else { format!("incomplete, {}", self.outcome()) };
        let mut blocks = vec![format!("## opdiff: {title}"), format!("{}.", self.circumstances())];
        blocks.extend(self.totals_table());
        let problems = self.problems.iter().map(|problem| fenced("text", &abridged(problem)));
        blocks.extend(part("Problems", problems, "\n\n"));
        blocks.extend(part("New findings", self.new_findings().map(new_finding), "\n\n"));
        let failed = self.replayed.iter().filter(|each| each.outcome == Outcome::Failed).map(|each| {
            let detail = each.detail.lines().next().unwrap_or_default();
            format!("- {} on {}: {}", code(&each.file.to_string_lossy()), code(&each.implementation), code(detail))
        });
        blocks.extend(part("Failing cases", failed, "\n"));
        let known = self.findings.iter().filter_map(|finding| {
            let (reason, cases) = (code(finding.known.as_ref()?), counted(finding.count, "case"));
            Some(format!("- {}: {}, in {cases}: {reason}", finding.severity, code(&finding.headline())))
        });
        blocks.extend(part("Known findings", known, "\n"));
        let fixed = self.fixed.iter().map(|entry| format!("- {}", code(entry)));
        blocks.extend(part("Fixed, and can leave opdiff.toml", fixed, "\n"));
        blocks.join("\n\n") + "\n\n"
    }

    fn totals_table(&self) -> Option<String> {
        let head = "| implementation | checked | unsupported | elements | not judged | new | known |\n\
                    | --- | ---: | ---: | ---: | ---: | ---: | ---: |";
        let rows = self.impls.iter().map(|each| {
            let (new, known) = self.findings_of(each);
            // Readers of Markdown differ on a bar in a table's cell, however it is escaped.
            let name = code(&labelled(&each.name, &each.version).replace('|', "\\u{7c}"));
            let (checked, unsupported, elements) = (each.checked, each.unsupported, each.elements);
            let share = each.percent_not_judged();
            format!("\n| {name} | {checked} | {unsupported} | {elements} | {share:.2}% | {new} | {known} |")
        });
        (!self.impls.is_empty()).then(|| head.to_owned() + &rows.collect::<String>())
    }
}

fn new_finding(finding: &Finding) -> String {
    let mut blocks = vec![format!("#### {}: {}", finding.severity, finding.markdown_title())];
    let condition = finding.markdown_condition().map(|sentence| format!(" {sentence}")).unwrap_or_default();
    blocks.push(format!("{}, in {}.{condition}", code(&finding.signature), counted(finding.count, "case")));
    let (input, fault) = (plain_lines(&finding.input()), abridged(&finding.fault.to_string()));
    blocks.push(fenced("text", &format!("{input}\n\n{fault}")));
    blocks.extend(finding.replay.iter().map(|command| fenced("sh", &plain(command))));
    blocks.join("\n\n")
}

/// A heading and as many items as fit; nothing if there are none.
pub(crate) fn part(heading: &str, items: impl Iterator<Item = String>, separator: &str) -> Option<String> {
    let (mut shown, mut bytes, mut left_out) = (Vec::new(), 0, 0);
    for item in items {
        bytes += item.len();
        if bytes <= LONGEST_PART { shown.push(item) } else { left_out += 1 }
    }
    let more = if left_out > 0 { format!("\n\n{left_out} more are left out.") } else { String::new() };
    (bytes > 0).then(|| format!("### {heading}\n\n{}{more}", shown.join(separator)))
}
