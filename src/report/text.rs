//! Findings and totals for a terminal.

use std::fmt;

use super::{Checked, Finding, Outcome, Report};
use crate::internal::printable;

/// One word of a shell command.
pub(crate) fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("'{}'", printable(word).replace('\'', "")), String::from)
}

fn indented(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.lines().try_for_each(|line| writeln!(f, "    {line}"))
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Finding {
    /// The implementation and the signature.
    pub(crate) fn headline(&self) -> String {
        printable(&format!("{}: {}", format!("{} {}", self.implementation, self.version).trim_end(), self.signature))
    }
}

/// The headline, the minimized case, what is wrong in it, and how to replay it.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        if !self.when.is_empty() {
            writeln!(f, "  {}", self.when)?;
        }
        for earlier in &self.case.before {
            writeln!(f, "  first, in the same process:")?;
            indented(f, &earlier.to_string())?;
        }
        writeln!(f, "  case:")?;
        indented(f, &self.case.case.to_string())?;
        self.fault.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        self.causes
            .iter()
            .skip(1)
            .try_for_each(|cause| writeln!(f, "  also:   {}", printable(&cause.signature.to_string())))?;
        self.folder.iter().try_for_each(|folder| {
            writeln!(f, "  saved:  {}", printable(&folder.join("case.json").display().to_string()))
        })?;
        self.replay.iter().try_for_each(|command| writeln!(f, "  replay: {}", printable(command)))
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = 100.0 * self.not_judged as f64 / self.elements.max(1) as f64;
        let name = printable(format!("{} {}", self.name, self.version).trim_end());
        write!(
            f,
            "{name}: {} checked, {} unsupported, {} ({share:.2}% not judged)",
            self.checked,
            self.unsupported,
            counted(self.elements, "element")
        )?;
        self.by_oracle.iter().try_for_each(|count| write!(f, ", {count} judged by the second oracle"))?;
        let mut reasons: Vec<_> = self.reasons.iter().collect();
        reasons.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
        reasons.iter().take(3).try_for_each(|(why, count)| write!(f, "\n  unsupported {count}×: {}", printable(why)))
    }
}

impl Report {
    /// The totals, with one line for each finding.
    pub(crate) fn summary(&self) -> String {
        let mut lines: Vec<String> = Vec::new();
        for each in self.replayed.iter().filter(|each| matches!(each.outcome, Outcome::Failed | Outcome::Rejected)) {
            let verb = if each.outcome == Outcome::Failed { "fails" } else { "rejects" };
            lines.push(printable(&format!(
                "{} {verb} {}: {}",
                each.implementation,
                each.file.display(),
                each.detail.lines().next().unwrap_or_default()
            )));
        }
        lines.extend(self.impls.iter().map(Checked::to_string));
        for finding in &self.findings {
            let state = finding
                .known
                .as_ref()
                .map_or_else(|| "new".to_owned(), |reason| format!("known: {}", printable(reason)));
            lines.push(format!("{} [{}, {state}]", finding.headline(), counted(finding.count, "case")));
        }
        lines.extend(self.fixed.iter().map(|entry| format!("fixed, and can leave opdiff.toml: {}", printable(entry))));
        lines.extend(self.problems.iter().map(|problem| format!("problem: {}", printable(problem))));
        let new = self.new_findings().count();
        let known =
            if self.findings.len() > new { format!(", {} known", self.findings.len() - new) } else { String::new() };
        let seed = if self.replayed.is_empty() { format!(", seed {}", self.seed) } else { String::new() };
        lines.push(format!(
            "{}{known} in {} ({:.1} s{seed})",
            counted(new as u64, "new finding"),
            counted(self.cases, "case"),
            self.seconds
        ));
        lines.join("\n")
    }
}

/// Each new finding, then the totals.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.new_findings().try_for_each(|finding| writeln!(f, "{finding}"))?;
        f.write_str(&self.summary())
    }
}
