//! Imports between the folders and files of `src/` run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The code under a path, without its unit tests and comments.
fn code(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            lines.filter(|line| !line.trim_start().starts_with("//")).map(|line| format!("{line}\n")).collect()
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that follow `crate::`, alone or in braces.
fn imported(code: &str) -> Vec<&str> {
    let each = code.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(list) => words(list.split(';').next().unwrap()).collect(),
        None => words(rest).take(1).collect::<Vec<_>>(),
    });
    each.flatten().collect()
}

#[test]
fn src_has_no_circle_of_imports() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules: BTreeMap<String, String> = BTreeMap::new();
    for path in std::fs::read_dir(&src).unwrap().map(|entry| entry.unwrap().path()) {
        *modules.entry(path.file_stem().unwrap().to_str().unwrap().to_owned()).or_default() += &code(&path);
    }
    // A name that the root exports again counts for the module that it comes from.
    let root = modules.remove("lib").unwrap();
    let mut home: BTreeMap<&str, &str> = BTreeMap::new();
    for export in root.split("pub use ").skip(1).map(|rest| words(rest.split(';').next().unwrap()).collect::<Vec<_>>())
    {
        home.extend(export.iter().map(|&name| (name, export[0])));
    }
    home.extend(modules.keys().map(|name| (name.as_str(), name.as_str())));
    let uses = |(name, code): (&String, &String)| {
        let others = imported(code).into_iter().filter_map(|word| home.get(word)).filter(|other| *other != name);
        (name.clone(), others.map(|other| other.to_string()).collect())
    };
    let mut left: BTreeMap<String, BTreeSet<String>> = modules.iter().map(uses).collect();
    assert!(left["campaign"].contains("findings") && left["report"].contains("findings"), "{left:#?}");
    while let Some(leaf) = left.keys().find(|name| left[*name].iter().all(|other| !left.contains_key(other))).cloned() {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "these lie on a circle, or above one: {left:#?}");
}
