//! A finding as a bug report, for someone who does not have opdiff.

use std::path::PathBuf;

use super::Finding;
use super::comparison::Comparison;
use super::escape::{abridged, code, fenced, is_unsafe, labelled, plain, plain_json, plain_lines, prose};
use super::folder::CASE;
use crate::Tensor;
use crate::internal::number;

/// The most bytes of a file that are quoted. GitHub takes 65,536 characters in an issue.
const LONGEST_QUOTE: usize = 12_000;
/// The most values of a tensor that are listed.
const MOST_VALUES: usize = 24;

impl Finding {
    /// The report, given the files that make up its test.
    pub(super) fn bug_report(&self, files: &[PathBuf]) -> String {
        let judge = self.judge();
        let mut blocks = vec![format!("# {}", self.markdown_title())];
        blocks.extend(self.markdown_condition());
        blocks.push(self.facts());
        blocks.extend(["## Input".to_owned(), fenced("text", &plain_lines(&self.input()))]);
        let tensors = self.comparison(&judge).map(|comparison| self.tensors(&comparison));
        let result: Vec<String> = [abridged(&self.fault.to_string())].into_iter().chain(tensors).collect();
        blocks.extend(["## Result".to_owned(), fenced("text", &result.join("\n\n"))]);
        if let Some(derivation) = self.derivation(&judge) {
            blocks.extend(["## How the right value comes about".to_owned(), fenced("text", &plain_lines(&derivation))]);
        }
        blocks.extend(self.test_section(files));
        blocks.extend(self.case_section());
        blocks.join("\n\n") + "\n"
    }

    pub(super) fn markdown_title(&self) -> String {
        format!("{} {} in {}", code(&self.op), self.predicate(), code(&labelled(&self.implementation, &self.version)))
    }

    pub(super) fn markdown_condition(&self) -> Option<String> {
        let when = (!self.when.is_empty()).then(|| format!("It was seen {}.", prose(&self.when)));
        when.into_iter().chain(self.caveat().map(str::to_owned)).reduce(|when, caveat| format!("{when} {caveat}"))
    }

    fn facts(&self) -> String {
        let listed = |names: &[String]| names.iter().map(|name| code(name)).collect::<Vec<_>>().join(", ");
        let mut facts = Vec::new();
        if !self.device.is_empty() {
            facts.push(format!("- Device: {}", code(&self.device)));
        }
        let signatures: Vec<String> = [self.signature.clone()].into_iter().chain(self.other_signatures()).collect();
        facts.push(format!("- Severity: {}", self.severity));
        facts.push(format!("- Cause: {}", listed(&signatures)));
        if !self.agreeing.is_empty() {
            facts.push(format!("- Right on this input: {}", listed(&self.agreeing)));
        }
        if self.case.repeat > 1 {
            facts.push(format!("- It may take {} runs to show", self.case.repeat));
        }
        facts.extend(
            self.observed
                .iter()
                .filter(|observed| !observed.by.is_empty())
                .map(|observed| format!("- Found by {}", prose(&observed.by))),
        );
        facts.join("\n")
    }

    /// The right and the actual tensor, over the same stretch around the worst element.
    fn tensors(&self, comparison: &Comparison) -> String {
        let worst = comparison.right.as_ref().and_then(|(right, _)| self.worst_position(right.shape()));
        let line = |label: &str, tensor: &Tensor| {
            let start =
                worst.unwrap_or(0).saturating_sub(MOST_VALUES / 2).min(tensor.len().saturating_sub(MOST_VALUES));
            let end = tensor.len().min(start + MOST_VALUES);
            let show =
                |at| if tensor.dtype().is_float() { number(tensor.get(at), comparison.dtype) } else { tensor.show(at) };
            let values = (start..end).map(show).collect::<Vec<_>>().join(", ");
            let (before, after) = (if start > 0 { "…, " } else { "" }, if end < tensor.len() { ", …" } else { "" });
            let offset = if start > 0 { format!("  (from flat index {start})") } else { String::new() };
            format!("  {label} {}{:?} [{before}{values}{after}]{offset}", comparison.dtype, tensor.shape())
        };
        let right = comparison.right.iter().map(|(right, _)| line("expected", right));
        let actual = comparison.actual.iter().map(|actual| line("actual  ", actual));
        [format!("{}:", plain(&comparison.name))].into_iter().chain(right).chain(actual).collect::<Vec<_>>().join("\n")
    }

    fn test_section(&self, files: &[PathBuf]) -> Vec<String> {
        let Some(test) = &self.test else { return Vec::new() };
        let (main, others): (Vec<_>, Vec<_>) = files.iter().partition(|path| path.file_name() == Some(test.as_ref()));
        let Some(main) = main.first() else { return Vec::new() };
        let others: Vec<_> = others.iter().filter_map(|path| Some(code(path.file_name()?.to_str()?))).collect();
        let beside = if others.is_empty() { String::new() } else { format!(" With it go {}.", others.join(", ")) };
        let can_be_quoted = |source: &String| {
            source.len() <= LONGEST_QUOTE && !source.contains(|c| is_unsafe(c) && !matches!(c, '\n' | '\t'))
        };
        let quote = match std::fs::read_to_string(main).ok().filter(can_be_quoted) {
            Some(source) => fenced(if test.ends_with(".py") { "python" } else { "rust" }, &source),
            None => "It cannot be quoted here, so attach it.".to_owned(),
        };
        vec!["## Test".to_owned(), format!("{} shows the fault without opdiff.{beside}", code(test)), quote]
    }

    fn case_section(&self) -> Vec<String> {
        let mut blocks = vec![format!("<details><summary>{CASE}, and how to replay it with opdiff</summary>")];
        blocks.extend(self.replay.iter().map(|command| fenced("sh", &plain(command))));
        let file = self.case.to_string();
        blocks.push(match file.len() <= LONGEST_QUOTE {
            true => fenced("json", &plain_json(&file)),
            false => "The file is too long to quote, so attach it.".to_owned(),
        });
        blocks.push("</details>".to_owned());
        blocks
    }
}
