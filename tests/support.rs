//! The table in `docs/support.md` is what the implementations say of themselves, the last one in `docs/ops.md`
//! what the records say, and those in `docs/faults-found.md` what the corpus says. `OPDIFF_BLESS=1` rewrites them.
//! `manual` checks the rest of the manual.

mod listed;
mod manual;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use opdiff::{CaseFile, Family, Op};

use self::listed::Listed;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/support.md");
/// The implementations that may be missing, with whether this build has them.
const OPTIONAL: [(&str, bool); 2] = [("libtorch", cfg!(feature = "libtorch")), ("wgpu", cfg!(feature = "wgpu"))];

/// An implementation's name, and its cell for each op.
type Column = (String, BTreeMap<String, String>);

fn columns(text: &str) -> Vec<Column> {
    let rows = text.lines().filter_map(|line| line.strip_prefix('|')?.strip_suffix('|'));
    let rows: Vec<Vec<String>> = rows.map(|row| row.split('|').map(|cell| cell.trim().into()).collect()).collect();
    let cells = |at: usize| rows[2..].iter().map(|row| (row[0].clone(), row[at].clone())).collect();
    (1..rows[0].len()).map(|at| (rows[0][at].clone(), cells(at))).collect()
}

fn table(columns: &[Column]) -> String {
    let row = |first: &str, cells: Vec<&str>| format!("| {first} | {} |\n", cells.join(" | "));
    let names = columns.iter().map(|(name, _)| name.as_str()).collect();
    let ops = Op::NAMES.iter().map(|op| format!("`{op}`"));
    let rows =
        ops.map(|op| row(&op, columns.iter().map(|(_, cells)| cells.get(&op).map_or("", String::as_str)).collect()));
    [row("op", names), row("---", vec!["---"; columns.len()])].into_iter().chain(rows).collect()
}

fn listed(with_workers: bool) -> Vec<Column> {
    let (mut command, empty) = (Command::new(env!("CARGO_BIN_EXE_opdiff")), tempfile::tempdir().unwrap());
    if !with_workers {
        // A worker that was set up earlier may be older than the code.
        command.env("OPDIFF_CACHE", empty.path());
    }
    let output = command.args(["list", "--table"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    columns(&String::from_utf8(output.stdout).unwrap())
}

fn blesses() -> bool {
    std::env::var_os("OPDIFF_BLESS").is_some_and(|value| value == "1")
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn compare_or_bless(path: &str, expected: &str) {
    let page = read(path);
    if blesses() {
        return std::fs::write(path, expected).unwrap();
    }
    let stale: Vec<&str> = expected.lines().filter(|&line| page.lines().all(|stored| stored != line)).collect();
    assert!(
        page == expected,
        "{path} is stale; docs/support.md says how to rewrite it. It lacks\n{}",
        stale.join("\n")
    );
}

#[test]
fn the_ops_are_listed_as_their_records_say() {
    const OPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/ops.md");
    const HEAD: &str = "| family | op | ONNX | operands | attributes | meaning |\n";
    let (page, mut rows, mut family) = (read(OPS), String::new(), None);
    for op in Op::NAMES.iter().flat_map(|name| Op::named(name)).filter(|op| op.family() != Family::Formula) {
        let attribute = |name: &&str| match op.attr(name).unwrap() {
            serde_json::Value::Number(number) => format!("`{name}` {}", number.as_f64().unwrap() as f32),
            serde_json::Value::String(word) if !word.is_empty() => format!("`{name}` {word}"),
            _ => format!("`{name}`"),
        };
        let cells = [
            if family.replace(op.family()) == Some(op.family()) { String::new() } else { format!("`{}`", op.family()) },
            format!("`{}`", op.name()),
            op.about().onnx.unwrap_or_default().to_owned(),
            op.about().operands.replace(' ', ", ").replace('*', "…"),
            op.attr_names().iter().map(attribute).collect::<Vec<_>>().join(", "),
            Op::SUMMARIES[op.position()].trim().trim_end_matches('.').replace('|', "\\|"),
        ];
        rows += &format!("| {} |\n", cells.join(" | "));
    }
    compare_or_bless(OPS, &format!("{}{HEAD}|{}\n{rows}", &page[..page.find(HEAD).unwrap()], " --- |".repeat(6)));
}

/// The names of a folder's entries, in order.
fn entries(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_faults_are_listed_as_the_corpus_has_them() {
    const FAULTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/faults-found.md");
    const SEVERITIES: [&str; 5] = ["wrong", "fails", "edge", "slight", "disputed"];
    // libtorch's cases are PyTorch's faults again.
    const NO_FRAMEWORKS: [&str; 4] = ["edges", "invalid", "reference", "libtorch"];
    let (root, page) = (Path::new(env!("CARGO_MANIFEST_DIR")), read(FAULTS));
    let (mut counts, mut lists, mut totals) = (String::new(), String::new(), [0; 5]);
    let cells = |counts: [usize; 5]| counts.map(|count| count.to_string()).join(" | ");
    for name in entries(&root.join("corpus")).iter().filter(|name| !NO_FRAMEWORKS.contains(&name.as_str())) {
        let folder = root.join("corpus").join(name);
        let fault = |file: String| (Listed::of(&CaseFile::read(folder.join(&file)).unwrap()), file);
        let faults: Vec<(Listed, String)> = entries(&folder).into_iter().map(fault).collect();
        let version = &faults[0].0.version;
        assert!(faults.iter().all(|(listed, _)| listed.version == *version), "{name} has faults of several releases");
        let of = |severity: &'static str| faults.iter().filter(move |(listed, _)| listed.severity == severity);
        let own = SEVERITIES.map(|severity| of(severity).count());
        totals = std::array::from_fn(|at| totals[at] + own[at]);
        counts += &format!("| [{name}](#{name}) | {version} | {} |\n", cells(own));
        lists += &format!("\n### {name}\n\n| severity | case | fault |\n| --- | --- | --- |\n");
        for (Listed { severity, sentence, .. }, file) in SEVERITIES.into_iter().flat_map(of) {
            lists += &format!(
                "| {severity} | [{}](../corpus/{name}/{file}) | {sentence} |\n",
                file.trim_end_matches(".json")
            );
        }
    }
    let head = format!("| framework | release | {} |\n", SEVERITIES.join(" | "));
    let table = format!("{head}| --- | --- |{}\n{counts}| all | | {} |\n", " ---: |".repeat(5), cells(totals));
    compare_or_bless(FAULTS, &format!("{}{table}{lists}", &page[..page.find(&head).unwrap()]));
    let headline = format!("{} silent faults and {} errors", totals[0], totals[1]);
    assert!(read(root.join("README.md")).contains(&headline), "the README should say: {headline}");
}

#[test]
fn the_page_is_up_to_date() {
    let (page, fresh) = (read(PAGE), listed(blesses()));
    let required = std::env::var("OPDIFF_REQUIRE").unwrap_or_default();
    for (name, is_built) in OPTIONAL.into_iter().filter(|(name, _)| fresh.iter().all(|(listed, _)| listed != name)) {
        assert!(!is_built || !required.split([',', ' ']).any(|each| each == name), "{name} does not start");
        eprintln!("skipping the column of {name}, which is missing");
    }
    let mut merged = columns(&page);
    for column in fresh {
        match merged.iter_mut().find(|(name, _)| *name == column.0) {
            Some(stored) => *stored = column,
            None => merged.push(column),
        }
    }
    compare_or_bless(PAGE, &format!("{}{}", &page[..page.find("| op |").unwrap()], table(&merged)));
}
