//! The reference in `docs/commands.md` is the command's `--help`, as tables.

use std::process::Command;

use crate::{columns, compare_or_bless, read};

/// A paragraph of the help, or a heading with the indented lines under it.
enum Part {
    Paragraph(String),
    Section(String, Vec<String>),
}

fn help(command: &str) -> Vec<Part> {
    let mut opdiff = Command::new(env!("CARGO_BIN_EXE_opdiff"));
    let output = opdiff.args(command.split(' ').skip(1)).arg("--help").env("COLUMNS", "1000").env("NO_COLOR", "1");
    let text = String::from_utf8(output.output().unwrap().stdout).unwrap().replace("opdiff.exe", "opdiff");
    let (mut parts, mut follows_blank) = (Vec::new(), true);
    for line in text.lines().map(str::trim_end) {
        match parts.last_mut() {
            _ if line.is_empty() => {}
            Some(Part::Section(_, lines)) if line.starts_with(' ') => lines.push(line.to_owned()),
            Some(Part::Paragraph(text)) if !follows_blank => *text += &format!(" {line}"),
            _ => parts.push(match line.strip_suffix(':') {
                Some(heading) => Part::Section(heading.to_owned(), Vec::new()),
                None => Part::Paragraph(line.to_owned()),
            }),
        }
        follows_blank = line.is_empty();
    }
    parts
}

/// The commands, arguments or flags of a section, each with its description on one line.
fn entries(lines: &[String]) -> Vec<(String, String)> {
    // A flag with no short form is indented this far, and descriptions further.
    const FLAG_INDENT: usize = 6;
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in lines {
        let text = line.trim_start();
        match entries.last_mut() {
            Some((_, description)) if line.len() - text.len() > FLAG_INDENT => {
                let separator = if description.is_empty() {
                    ""
                } else if text.starts_with('[') {
                    " "
                } else {
                    "<br>"
                };
                *description += &format!("{separator}{text}");
            }
            _ => {
                let (name, description) = text.split_once("  ").unwrap_or((text, ""));
                entries.push((name.to_owned(), description.trim().to_owned()));
            }
        }
    }
    entries.retain(|(name, _)| name != "help" && name != "-h, --help");
    entries
}

fn link(command: &str) -> String {
    format!("[`{command}`](#{})", command.replace(' ', "-"))
}

#[derive(Default)]
struct Reference {
    text: String,
    /// Each table so far, with the command that has it.
    tables: Vec<(String, String)>,
}

impl Reference {
    /// Adds the command, and then those under it.
    fn add(&mut self, command: &str) {
        let mut subcommands = Vec::new();
        self.text += &format!("\n### {command}\n");
        for part in help(command) {
            let block = match part {
                Part::Paragraph(text) => match text.strip_prefix("Usage: ") {
                    Some(usage) => format!("`{usage}`\n"),
                    None => format!("{}.\n", text.trim_end_matches('.')),
                },
                Part::Section(heading, lines) if heading.starts_with("Example") => {
                    format!("```text\n{}\n```\n", lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n"))
                }
                Part::Section(heading, lines) if heading == "Commands" => {
                    let named = entries(&lines).into_iter().map(|(name, about)| (format!("{command} {name}"), about));
                    subcommands = named.collect();
                    self.table(command, &heading, subcommands.iter().map(|(name, about)| (link(name), about)))
                }
                Part::Section(heading, lines) => {
                    let flags = entries(&lines);
                    self.table(command, &heading, flags.iter().map(|(name, about)| (format!("`{name}`"), about)))
                }
            };
            if !block.is_empty() {
                self.text += &format!("\n{block}");
            }
        }
        subcommands.iter().for_each(|(name, _)| self.add(name));
    }

    /// A group of flags that an earlier command has too becomes a link to that command.
    fn table<'a>(&mut self, command: &str, heading: &str, rows: impl Iterator<Item = (String, &'a String)>) -> String {
        let rows: String = rows.map(|(name, about)| format!("| {name} | {} |\n", about.replace('|', "\\|"))).collect();
        let table = format!("| {heading} | |\n| --- | --- |\n{rows}");
        match self.tables.iter().find(|(earlier, _)| *earlier == table) {
            _ if rows.is_empty() => String::new(),
            Some((_, first)) if rows.lines().count() > 1 => {
                format!("It also takes the flags under \"{heading}\" of {}.\n", link(first))
            }
            _ => {
                self.tables.push((table.clone(), command.to_owned()));
                table
            }
        }
    }
}

#[test]
fn the_commands_are_listed_as_their_help_says() {
    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    let (page, mut reference) = (read(PAGE), Reference::default());
    reference.add("opdiff");
    compare_or_bless(PAGE, &format!("{}{}", &page[..page.find("\n### opdiff\n").unwrap()], reference.text));
}

#[test]
fn each_framework_of_setup_has_its_column_and_its_row() {
    let arguments = help("opdiff setup").into_iter().find_map(|part| match part {
        Part::Section(heading, lines) if heading == "Arguments" => Some(entries(&lines).remove(0).1),
        _ => None,
    });
    let arguments = arguments.unwrap();
    let names = arguments.split_once("[possible values: ").unwrap().1.trim_end_matches(']');
    let (support, frameworks) = (columns(&read(crate::PAGE)), read(super::root().join("docs/frameworks.md")));
    for name in names.split(", ") {
        assert!(support.iter().any(|(column, _)| column == name), "docs/support.md has no column for {name}");
        assert!(frameworks.contains(&format!("\n| `{name}` | ")), "docs/frameworks.md has no row for {name}");
    }
}
