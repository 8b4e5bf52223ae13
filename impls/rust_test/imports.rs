//! The `use` lines of a test.

use std::collections::{BTreeMap, BTreeSet};

/// A line for each module from which `code` uses something. [`super::Dialect::imports`] has the form of `paths`.
pub fn used(paths: &[&str], code: &str) -> String {
    let is_boundary = |c: char| !c.is_ascii_alphanumeric() && !"_:".contains(c);
    // Only the first word of a path needs an import.
    let words: BTreeSet<&str> = code.split(is_boundary).filter_map(|path| path.split(':').next()).collect();
    let mut modules: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for entry in paths {
        let (path, word) = entry.split_once(" for ").map_or((*entry, None), |(path, word)| (path, Some(word)));
        if let Some((module, name)) = path.rsplit_once("::").filter(|(_, name)| words.contains(word.unwrap_or(name))) {
            modules.entry(module).or_default().push(name);
        }
    }
    let line = |(module, names): (&&str, &Vec<&str>)| match names[..] {
        [name] => format!("use {module}::{name};\n"),
        _ => format!("use {module}::{{{}}};\n", names.join(", ")),
    };
    modules.iter().map(line).collect()
}
