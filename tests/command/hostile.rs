//! Whatever a worker or a case says stays text, in each kind of report.

use std::path::{Path, PathBuf};
use std::process::Command;

use markdown::ParseOptions;
use markdown::mdast::Node;
use serde_json::json;

use crate::{Place, Ran};

const TEXT: &str = "../../../EVIL <img src=x></pre>]]>&lt; \"q' `touch ran` ``` $(touch ran) a\\|b [l](u) @me \
                    \u{1b}[31m\u{7}\0\r\u{9b}\u{202e}\u{ffff}\n```\n# EVIL <script>";
/// A folder that is deep enough for each `../` to stay in sight.
const OUT: &str = "a/b/c/o'ut `touch ran`\t$(touch ran)";

/// Fails in another way for each dtype.
const WORKER: &str = r#"cat hello
unsupported=$(cat unsupported) wrong=$(cat wrong) error=$(cat error)
while read -r case; do
    case $case in
        *'"f64"'*) printf '%s\n' "$unsupported" ;;
        *'"f16"'*) cat last-words >&2; exit 1 ;;
        *'"bf16"'*) printf '%s\n' "$wrong" ;;
        *) printf '%s\n' "$error" ;;
    esac
done"#;

fn place() -> Place {
    let place = Place::new();
    let hello = json!({
        "opdiff": 1, "name": TEXT, "version": TEXT, "device": TEXT, TEXT: 1,
        "dtypes": ["f16", "bf16", "f32", "f64"], "ranks": [1], "max_len": 1, "max_nodes": 1, "ops": {"flip": {}},
    });
    place.write("hello", format!("{hello}\n"));
    place.write("unsupported", format!("{}\n", json!({"unsupported": TEXT})));
    place.write("error", format!("{}\n", json!({"error": TEXT})));
    place.write("wrong", format!("{}\n", json!({"output": {"shape": [1], "data": [96]}})));
    place.write("last-words", TEXT);
    place.write("worker.sh", WORKER);
    place
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn assert_inert(what: &str, text: &str) {
    let is_active = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{ffff}');
    assert!(text.to_uppercase().contains("EVIL") && !text.contains(is_active), "{what}: {text:?}");
}

/// The worker's words are all inside code, and end none of it early.
fn check_markdown(node: &Node) {
    match node {
        Node::Text(text) => assert!(!["EVIL", "touch", "@me"].iter().any(|word| text.value.contains(word)), "{text:?}"),
        Node::Html(html) => assert!(html.value.contains("details>") && !html.value.contains("EVIL"), "{html:?}"),
        Node::Link(_) | Node::Image(_) => panic!("{node:?}"),
        Node::TableRow(row) => assert_eq!(row.children.len(), 7),
        _ => {}
    }
    node.children().into_iter().flatten().for_each(check_markdown);
}

fn check_xml(text: &str) {
    let document = roxmltree::Document::parse(text).unwrap();
    let suite = document.descendants().find(|node| node.has_tag_name("testsuite")).unwrap();
    assert!(suite.attribute("name").unwrap().starts_with(TEXT.split('\u{1b}').next().unwrap()));
    assert!(!document.descendants().any(|node| node.has_tag_name("img") || node.has_tag_name("script")));
}

/// Runs a command on the worker, and checks all that it prints and writes.
fn check(place: &Place, line: &str) -> Ran {
    let (before, out) = (files(place.0.path()), place.path(OUT));
    let mut command = place.command(line);
    command.args(["--worker", "sh worker.sh # '\"`touch ran`\x1b\n", "--out", OUT]);
    command.args(["--junit", &format!("{OUT}/junit.xml"), "--summary", &format!("{OUT}/summary.md")]);
    // Otherwise escape sequences would be stripped from a pipe, and a terminal's danger would not show.
    let ran = Ran::from(command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR").output().unwrap());
    assert_eq!(ran.status, 1, "{}", ran.stderr);
    assert_inert(
        "standard output",
        &ran.stdout.replace("\x1b[1m\x1b[31mfinding\x1b[0m", "").replace("\x1b[1m\x1b[31mimproved\x1b[0m", ""),
    );
    assert_inert("standard error", &ran.stderr);

    let mut kinds = Vec::new();
    for path in files(place.0.path()).into_iter().filter(|path| !before.contains(path)) {
        let name = path.strip_prefix(&out).expect("it is inside the output folder").to_str().unwrap();
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)), "{name}");
        let (kind, text) = (name.rsplit('.').next().unwrap(), std::fs::read_to_string(&path).unwrap());
        match kind {
            "md" => check_markdown(&markdown::to_mdast(&text, &ParseOptions::gfm()).unwrap()),
            "xml" => check_xml(&text),
            "html" => {
                assert!(text.contains("&lt;img src=x&gt;") && !text.contains("<img") && !text.contains("<script"))
            }
            _ => continue,
        }
        assert_inert(name, &text);
        kinds.push(name.rsplit('/').next().unwrap().to_owned());
    }
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds, ["junit.xml", "report.html", "report.md", "summary.md"]);
    ran
}

#[test]
fn a_workers_words_stay_text() {
    let place = place();
    let ran = check(&place, "run --seed 1 --cases 60 --jobs 1");
    for words in ["flip error", "flip crash", "flip value", "unsupported"] {
        assert!(ran.stdout.contains(words), "{words} is not in {}", ran.stdout);
    }
    let replay = ran.stdout.lines().rev().find_map(|line| line.strip_prefix("  replay: opdiff ")).unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("\"$0\" {replay}"), env!("CARGO_BIN_EXE_opdiff")]).current_dir(place.0.path());
    assert_eq!(Ran::from(shell.env_remove("OPDIFF_CONFIG").output().unwrap()).status, 1, "{replay}");
    assert!(!place.path("ran").exists());
}

#[test]
fn a_cases_names_stay_text() {
    let place = place();
    let case = json!({
        "opdiff": 1, "note": TEXT,
        "inputs": [{"name": TEXT, "dtype": "bf16", "shape": [1], "data": [1]}],
        "nodes": [{"name": "y", "op": "flip", "args": [TEXT], "attrs": {"axes": [0]}}],
    });
    std::fs::create_dir(place.path("cases")).unwrap();
    place.write("cases/EVIL <img src=x>`\x1b[31m\n# EVIL.json", case.to_string());
    check(&place, "replay cases");
    let json = place.run("replay cases --worker 'sh worker.sh' --format json").stdout;
    assert_inert("JSON", &json);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["impls"][0]["name"], TEXT);
}
