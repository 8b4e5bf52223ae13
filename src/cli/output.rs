//! Standard output and standard error. Colour and progress appear only on a terminal.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::report::escape::plain;
use crate::{Error, Event, Finding};

const ALARM: Style = AnsiColor::Red.on_default().bold();

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Text,
    /// One object on standard output
    Json,
}

/// Prints a line. A reader that has gone away is no error: the exit status still tells the outcome.
pub(super) fn print(text: impl std::fmt::Display) -> Result<(), Error> {
    match writeln!(anstream::stdout().lock(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::CouldNotRun(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line on standard error, where a failure to write has nowhere to be told.
pub(super) fn note(text: impl std::fmt::Display) {
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

pub(super) fn notes(notes: &[String]) {
    notes.iter().for_each(|text| note(format_args!("note: {}", plain(text))));
}

pub(super) fn error(error: &dyn std::fmt::Display) {
    let lines: Vec<String> = error.to_string().lines().map(plain).collect();
    note(format_args!("{ALARM}error:{ALARM:#} {}", lines.join("\n")));
}

/// Shows new findings as they come, above a line of progress.
#[derive(Clone)]
pub(super) struct Live {
    bar: ProgressBar,
    format: Format,
}

impl Live {
    pub fn start(format: Format) -> Self {
        let bar = ProgressBar::new_spinner()
            .with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self { bar, format }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Found(finding) if finding.known.is_none() => self.finding("finding", finding),
            Event::Improved(finding) if finding.known.is_none() => self.finding("improved", finding),
            Event::Progress(crate::Report { model: Some(model), cases, .. }) => {
                let (round, layer) = (cases / model.layers.max(1) as u64 + 1, cases % model.layers.max(1) as u64);
                self.bar.set_message(format!(
                    "round {round}, layer {layer} of {}, {} of {} nodes covered",
                    model.layers, model.covered, model.nodes
                ));
            }
            Event::Progress(report) if !self.bar.is_hidden() => {
                self.bar.set_message(format!(
                    "{} cases, {:.0} a second, seed {}",
                    report.cases,
                    report.cases as f64 / report.seconds.max(1e-3),
                    report.seed
                ));
            }
            _ => {}
        }
    }

    fn finding(&self, label: &str, finding: &Finding) {
        let text = format!("{ALARM}{label}{ALARM:#} {finding}");
        // A failure to write shows again, and is reported, when the totals are printed.
        self.bar.suspend(|| if self.format == Format::Json { note(text) } else { drop(print(text)) });
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
