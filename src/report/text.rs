//! Findings and totals for a terminal.

use std::fmt;

use super::escape::{abridged, counted, labelled, plain};
use super::folder::{BUG_REPORT, CASE};
use super::{Checked, Finding, Outcome, Report};

fn indented(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.lines().try_for_each(|line| writeln!(f, "    {}", plain(line)))
}

/// The headline, the minimized case, what is wrong in it, and how to replay it.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.headline(), self.details())
    }
}

impl Finding {
    /// The lines under its headline.
    pub(crate) fn details(&self) -> String {
        fmt::from_fn(|f| self.write_details(f)).to_string()
    }

    fn write_details(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}: {}", self.severity, plain(&self.summary))?;
        self.caveat().iter().try_for_each(|caveat| writeln!(f, "  {caveat}"))?;
        for earlier in &self.case.before {
            writeln!(f, "  first, in the same process:")?;
            indented(f, &earlier.to_string())?;
        }
        if !self.nodes.is_empty() {
            writeln!(f, "  nodes: {}", super::model::some_of(&self.nodes))?;
        }
        writeln!(f, "  case:")?;
        indented(f, &self.case.case.to_string())?;
        abridged(&self.fault.to_string()).lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        self.other_signatures().try_for_each(|signature| writeln!(f, "  also:   {}", plain(&signature)))?;
        if let Some(folder) = &self.folder {
            let files = [("saved: ", Some(CASE)), ("report:", Some(BUG_REPORT)), ("test:  ", self.test.as_deref())];
            for (label, name) in files.into_iter().filter_map(|(label, name)| Some((label, name?))) {
                writeln!(f, "  {label} {}", plain(&folder.join(name).to_string_lossy()))?;
            }
        }
        self.replay.iter().try_for_each(|command| writeln!(f, "  replay: {}", plain(command)))
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, share) = (labelled(&self.name, &self.version), self.percent_not_judged());
        write!(
            f,
            "{name}: {} checked, {} unsupported, {} ({share:.2}% not judged)",
            self.checked,
            self.unsupported,
            counted(self.elements, "element")
        )?;
        self.by_oracle.iter().try_for_each(|count| write!(f, ", {count} judged by the second oracle"))?;
        self.commonest_reasons()
            .iter()
            .take(3)
            .try_for_each(|(why, count)| write!(f, "\n  unsupported {count}×: {}", plain(why)))
    }
}

impl Report {
    /// The totals, with one line for each finding.
    pub(crate) fn summary(&self) -> String {
        let mut lines: Vec<String> = Vec::new();
        for each in self.replayed.iter().filter(|each| matches!(each.outcome, Outcome::Failed | Outcome::Rejected)) {
            let verb = if each.outcome == Outcome::Failed { "fails" } else { "rejects" };
            lines.push(plain(&format!(
                "{} {verb} {}: {}",
                each.implementation,
                each.file.display(),
                each.detail.lines().next().unwrap_or_default()
            )));
        }
        lines.extend(self.impls.iter().map(Checked::to_string));
        lines.extend(self.model.iter().map(ToString::to_string));
        for finding in &self.findings {
            let state = match &finding.known {
                Some(reason) => format!("known: {}", plain(reason)),
                None => if finding.changed { "changed" } else { "new" }.to_owned(),
            };
            let (cases, unfinished) =
                (counted(finding.count, "case"), if finding.unfinished { ", unfinished" } else { "" });
            lines.push(format!("{:<8} {} [{cases}{unfinished}, {state}]", finding.severity, finding.headline()));
            lines.extend(finding.known.is_none().then(|| format!("{:<8} {}", "", plain(&finding.summary))));
        }
        lines.extend(self.fixed.iter().map(|entry| format!("fixed, and can leave opdiff.toml: {}", plain(entry))));
        lines.extend(self.problems.iter().map(|problem| format!("problem: {}", plain(problem))));
        lines.push(format!("{} ({})", self.outcome(), self.circumstances()));
        lines.join("\n")
    }

    /// Such as "1 new finding, 2 known in 500 cases".
    pub(super) fn outcome(&self) -> String {
        let new = self.new_findings().count();
        let known =
            if self.findings.len() > new { format!(", {} known", self.findings.len() - new) } else { String::new() };
        format!("{}{known} in {}", counted(new as u64, "new finding"), counted(self.cases, "case"))
    }

    /// Such as "3.0 s, seed 7".
    pub(super) fn circumstances(&self) -> String {
        let is_run = self.replayed.is_empty() && !self.impls.is_empty();
        let seed = if is_run { format!(", seed {}", self.seed) } else { String::new() };
        let shard = self.shard.map_or_else(String::new, |(index, count)| format!(", shard {index}/{count}"));
        format!("{:.1} s{seed}{shard}", self.seconds)
    }
}

/// Each new finding, then the totals.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.new_findings().try_for_each(|finding| writeln!(f, "{finding}"))?;
        f.write_str(&self.summary())
    }
}
