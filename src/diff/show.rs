//! A comparison as text, as Markdown and as JUnit XML. All three show the same entries, the worst first.

use std::fmt;

use super::{Diff, Match};
use crate::Finding;
use crate::report::escape::{abridged, code, counted, fenced, plain, plain_lines};
use crate::report::{Test, TestResult, junit_of, markdown_part};

struct Entry {
    label: &'static str,
    /// One line.
    title: String,
    /// The whole finding, where it fails the comparison.
    failure: Option<String>,
}

impl Diff<'_> {
    fn entries(&self) -> Vec<Entry> {
        let entry = |label, title, failure| Entry { label, title, failure };
        let title = |finding: &Finding| format!("{} [{}]", finding.headline(), finding.severity);
        let new = self.new.iter().map(|finding| match &finding.known {
            None => entry("new", title(finding), Some(finding.details())),
            Some(reason) => entry("new, and accepted", format!("{} [{}]", title(finding), plain(reason)), None),
        });
        let changed = self.changed.iter().map(|Match { new, how, .. }| {
            entry("changed", format!("{}: {}", title(new), how.as_deref().unwrap_or_default()), Some(new.details()))
        });
        let lost = self.lost.iter().map(|lost| entry("no longer supported", lost.to_string(), Some(String::new())));
        let fixed = self.fixed.iter().map(|finding| entry("fixed", title(finding), None));
        let not_reached = self.not_reached.iter().map(|finding| entry("not reached", title(finding), None));
        let unchanged = self.unchanged.iter().map(|Match { old, new, .. }| {
            let was = if old.signature == new.signature {
                String::new()
            } else {
                format!("; was: {}", plain(&old.signature))
            };
            entry("unchanged", format!("{} [failing cases: {}, then {}{was}]", title(new), old.count, new.count), None)
        });
        new.chain(changed).chain(lost).chain(fixed).chain(not_reached).chain(unchanged).collect()
    }

    fn totals(&self) -> String {
        let mut text =
            format!("{} new, {} fixed, {} unchanged", self.new.len(), self.fixed.len(), self.unchanged.len());
        for (count, what) in [(self.changed.len(), "changed"), (self.not_reached.len(), "not reached")] {
            text.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        match self.lost.iter().fold(0, |sum, lost| lost.cases.saturating_add(sum)) {
            0 => text,
            lost => format!(
                "{text}; {} {} no longer supported",
                counted(lost, "case"),
                if lost == 1 { "is" } else { "are" }
            ),
        }
    }

    pub fn to_markdown(&self) -> String {
        let state = if self.problems.is_empty() { "" } else { "incomplete, " };
        let (mut blocks, entries) = (vec![format!("## opdiff: {state}{}", self.totals())], self.entries());
        blocks.extend(markdown_part(
            "Problems",
            self.problems.iter().map(|each| fenced("text", &abridged(each))),
            "\n\n",
        ));
        let failing = entries.iter().filter_map(|Entry { label, title, failure }| {
            let details =
                Some(failure.as_ref()?).filter(|text| !text.is_empty()).map(|text| fenced("text", &plain_lines(text)));
            Some(format!("**{label}**: {}\n\n{}", code(title), details.unwrap_or_default()))
        });
        blocks.extend(markdown_part("Worse than before", failing, "\n\n"));
        let others = entries.iter().filter(|entry| entry.failure.is_none());
        blocks.extend(markdown_part(
            "No worse",
            others.map(|each| format!("- {}: {}", each.label, code(&each.title))),
            "\n",
        ));
        blocks.extend(markdown_part("Notes", self.notes.iter().map(|note| format!("- {}", code(note))), "\n"));
        blocks.join("\n\n") + "\n\n"
    }

    pub fn to_junit(&self) -> String {
        let test = |Entry { label, title, failure }| {
            let result = match failure {
                Some(text) => TestResult::Failed { class: label, message: title.clone(), text },
                None if label == "fixed" => TestResult::Passed,
                None => TestResult::Skipped(label.to_owned()),
            };
            Test { name: title, file: None, result }
        };
        // So that a comparison without findings is not an empty suite.
        let whole = (!self.is_worse() && self.problems.is_empty()).then(|| Test {
            name: "no worse than before".into(),
            file: None,
            result: TestResult::Passed,
        });
        junit_of(self.entries().into_iter().map(test).chain(whole).collect(), &self.problems)
    }
}

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Entry { label, title, failure } in self.entries() {
            write!(f, "{label}: {title}\n{}", failure.unwrap_or_default())?;
        }
        f.write_str(&self.totals())
    }
}
