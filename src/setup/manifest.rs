//! The manifests and lock files of Rust workers.

use std::collections::BTreeMap;

use toml::{Table, Value};

/// Whether a crate belongs to a framework: `tract-core` does to `tract`.
pub(super) fn belongs(name: &str, framework: &str) -> bool {
    name.strip_prefix(framework).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

pub(super) fn parse(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error| format!("a manifest does not read: {error}"))
}

/// A member's manifest for use outside its workspace: only its library, with nothing inherited.
pub(super) fn standalone(member: &str, root: &str) -> Result<String, String> {
    let (member, root) = (parse(member)?, parse(root)?);
    let mut manifest = Table::new();
    for section in ["package", "dependencies", "features", "target"] {
        let Some(mut entries) = member.get(section).and_then(Value::as_table).cloned() else { continue };
        if section == "package" {
            entries.retain(|key, _| matches!(key, "name" | "version" | "edition" | "rust-version"));
        }
        for (key, value) in entries.iter_mut().filter(|(_, value)| value.get("workspace").is_some()) {
            let shared = root.get("workspace").and_then(|workspace| workspace.get(section)?.get(key));
            *value = inherit(shared.ok_or_else(|| format!("the workspace has no {section}.{key}"))?, value);
        }
        if let Some(oracle) = entries.get_mut("opdiff-oracle") {
            *oracle = Table::from_iter([("path".into(), "../oracle".into())]).into();
        }
        manifest.insert(section.into(), entries.into());
    }
    Ok(manifest.to_string())
}

/// A workspace's entry with what a member adds to it.
fn inherit(shared: &Value, own: &Value) -> Value {
    let mut added = own.as_table().into_iter().flatten().filter(|(key, _)| *key != "workspace").peekable();
    if added.peek().is_none() {
        return shared.clone();
    }
    let mut entry =
        shared.as_table().cloned().unwrap_or_else(|| Table::from_iter([("version".into(), shared.clone())]));
    for (key, value) in added {
        match (entry.get_mut(key), value) {
            (Some(Value::Array(features)), Value::Array(more)) => features.extend(more.iter().cloned()),
            _ => drop(entry.insert(key.clone(), value.clone())),
        }
    }
    entry.into()
}

/// A worker's dependencies on the crates of its framework, by name.
pub(super) fn framework_crates<'a>(worker: &'a mut Table, framework: &str) -> BTreeMap<&'a str, &'a mut Table> {
    let dependencies = worker.get_mut("dependencies").and_then(Value::as_table_mut).into_iter().flatten();
    let own = dependencies.filter(|(name, _)| belongs(name, framework));
    own.filter_map(|(name, entry)| Some((name.as_str(), entry.as_table_mut()?))).collect()
}

/// The name and version of each of a framework's crates in a lock file.
pub(super) fn locked(lock: &Table, framework: &str) -> Vec<(String, String)> {
    let packages = lock.get("package").and_then(Value::as_array).into_iter().flatten();
    let field = |package: &Value, key: &str| Some(package.get(key)?.as_str()?.to_owned());
    let pairs = packages.filter_map(|package| Some((field(package, "name")?, field(package, "version")?)));
    pairs.filter(|(name, _)| belongs(name, framework)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standalone_manifest_inherits_nothing() {
        let root = "[workspace.package]\nversion = '1.2.3'\n[workspace.dependencies]\n\
            a = '1'\nb = { version = '2', features = ['x'] }\nc = '3'";
        let member = "[package]\nname = 'm'\nlinks = 'm'\nversion.workspace = true\n[lints]\nworkspace = true\n\
            [dependencies]\na.workspace = true\nb = { workspace = true, features = ['y'] }\n\
            c = { workspace = true, optional = true }\nd = '4'";
        let expected = "[package]\nname = 'm'\nversion = '1.2.3'\n[dependencies]\na = '1'\n\
            b = { version = '2', features = ['x', 'y'] }\nc = { version = '3', optional = true }\nd = '4'";
        assert_eq!(parse(&standalone(member, root).unwrap()), parse(expected));
    }

    #[test]
    fn every_worker_pins_the_release_in_its_lock_file() {
        for framework in ["burn", "candle", "tract", "rten"] {
            let read = |file: &str| parse(super::super::sources::text(&format!("impls/{framework}/{file}"))?);
            let (mut worker, lock) = (read("worker.toml").unwrap(), read("worker.lock").unwrap());
            let crates = framework_crates(&mut worker, framework);
            assert!(!crates.is_empty(), "{framework}");
            for (name, entry) in crates {
                let pinned = entry["version"].as_str().and_then(|version| version.strip_prefix('=')).unwrap();
                assert!(locked(&lock, framework).contains(&(name.into(), pinned.into())), "{name} {pinned}");
            }
        }
    }
}
