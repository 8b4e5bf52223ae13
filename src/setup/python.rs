//! Installing a Python worker.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::cache::{self, Cache, Record};
use super::frameworks::Package;
use super::{Origin, process, sources};

/// Python puts a script's folder on its path, and the package lies beside this one.
const START: &str = "import runpy\n\nrunpy.run_module(\"opdiff.adapters\", run_name=\"__main__\", alter_sys=True)\n";
const IN_ENVIRONMENT: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };

/// Unpacks the adapters, and checks that one starts in the user's interpreter or in a new environment.
pub(super) fn install(
    cache: &Cache,
    name: &str,
    package: Package,
    origin: &Origin,
    python: Option<&Path>,
    options: &[String],
) -> Result<Record, String> {
    let python = match python {
        Some(given) => locate(given)?,
        None => environment(cache, package, origin).map_err(|cause| format!("{name} does not install: {cause}"))?,
    };
    let start = cache.join("python/start.py");
    sources::unpack("impls/python/opdiff", &cache.join("python/opdiff"))?;
    cache::write(&start, START.as_bytes(), None)?;
    let args = [&[start.to_string_lossy().into_owned(), name.to_owned()], options].concat();
    let version =
        process::greet(&python, &args).map_err(|cause| format!("the {name} worker does not start: {cause}"))?;
    Ok(Record::new(python, args, version, None))
}

/// The full path of an interpreter, given as a command, a file or an environment's folder.
fn locate(given: &Path) -> Result<PathBuf, String> {
    let program = if given.is_dir() { given.join(IN_ENVIRONMENT) } else { given.to_owned() };
    let said = process::output(Command::new(program).args(["-c", "import sys; print(sys.executable)"]))?;
    let path = PathBuf::from(said.lines().last().unwrap_or_default());
    if path.is_file() { Ok(path) } else { Err(format!("--python {} is no Python interpreter", given.display())) }
}

/// Each release gets its own environment, so that one that fails to install harms no other.
fn environment(cache: &Cache, package: Package, origin: &Origin) -> Result<PathBuf, String> {
    let release = |version: &str| {
        let series = version.split('.').count() < 3;
        (version.to_owned(), vec![format!("{}=={version}{}", package.name, if series { ".*" } else { "" }).into()])
    };
    let (label, wanted): (String, Vec<PathBuf>) = match origin {
        // The newest releases of some need a later Python than the user may have.
        Origin::Pinned => ("pinned".into(), vec![format!("{}<={}", package.name, package.pinned).into()]),
        Origin::Release(version) => release(version),
        Origin::Checkout(checkout) => ("checkout".into(), vec!["--editable".into(), checkout.clone()]),
    };
    let stem = package.name.split('[').next().unwrap_or_default();
    let folder = cache.join("environments").join(format!("{stem}-{label}"));
    let python = folder.join(IN_ENVIRONMENT);
    if process::attempt(Command::new(&python).args(["-m", "pip", "--version"])).is_none() {
        eprintln!("Making a Python environment in {}", folder.display());
        let system = if cfg!(windows) { "python" } else { "python3" };
        process::output(Command::new(system).args(["-m", "venv", "--clear"]).arg(&folder))?;
    }
    let mut pip = Command::new(&python);
    pip.args(["-m", "pip", "install", "--upgrade", "--disable-pip-version-check"]).args(wanted).args(package.needs);
    // pip shows its progress on standard output.
    process::output(pip.stdout(std::io::stderr()))?;
    Ok(python)
}
