//! Reads libtorch's version from its headers, since `tch` has no call for it.

use std::path::PathBuf;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-env=LIBTORCH_VERSION={}", version().as_deref().unwrap_or("unknown"));
}

fn version() -> Option<String> {
    let libraries = PathBuf::from(std::env::var_os("DEP_TCH_LIBTORCH_LIB")?);
    let header = std::fs::read_to_string(libraries.join("../include/torch/headeronly/version.h")).ok()?;
    let part = |name| header.lines().find_map(|line| line.strip_prefix(&format!("#define TORCH_VERSION_{name} ")));
    Some([part("MAJOR")?, part("MINOR")?, part("PATCH")?].join("."))
}
