//! Lists the sources that `opdiff setup` builds workers from, so that the command carries them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const RUST_WORKERS: [&str; 4] = ["burn", "candle", "tract", "rten"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        return Ok(());
    }
    let folder = |name: &str| PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}")));
    let root = folder("CARGO_MANIFEST_DIR");
    let mut names =
        ["Cargo.toml", "impls/onnx", "impls/rows", "impls/rust_test", "impls/python/opdiff"].map(String::from).to_vec();
    for worker in RUST_WORKERS {
        names.extend(["src", "worker.toml", "worker.lock"].map(|part| format!("impls/{worker}/{part}")));
    }
    let mut table = String::from("&[\n");
    for name in names {
        embed(&root.join(&name), &name, &mut table)?;
    }
    for (member, unpacked) in [("oracle", "DEP_OPDIFF_ORACLE_ROOT"), ("onnx", "DEP_OPDIFF_ONNX_ROOT")] {
        // A packaged crate does not hold these two, whose build scripts then say where they were unpacked.
        let place = Some(root.join(member)).filter(|here| here.is_dir()).unwrap_or_else(|| folder(unpacked));
        for name in ["Cargo.toml", "src"] {
            embed(&place.join(name), &format!("{member}/{name}"), &mut table)?;
        }
    }
    fs::write(folder("OUT_DIR").join("sources.rs"), table + "]\n")
}

/// Adds the sources at or under `path`. Only files are watched: Python's caches keep changing the
/// folders, and a new file comes with an edit of one that uses it.
fn embed(path: &Path, name: &str, table: &mut String) -> io::Result<()> {
    let is_source = |kind: &str| matches!(kind, "rs" | "py" | "toml" | "lock");
    let found = fs::metadata(path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
    if found.is_dir() {
        let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        for child in children {
            embed(&path.join(&child), &format!("{name}/{}", child.display()), table)?;
        }
    } else if name.rsplit('.').next().is_some_and(is_source) {
        println!("cargo::rerun-if-changed={}", path.display());
        writeln!(table, "({name:?}, include_str!({path:?})),").map_err(io::Error::other)?;
    }
    Ok(())
}
