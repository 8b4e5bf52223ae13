//! `opdiff setup`: builds or installs the worker for a framework in the user's cache folder.

mod cache;
mod frameworks;
mod manifest;
mod process;
mod python;
mod rust;
mod sources;

use std::ffi::OsString;
use std::path::PathBuf;

use cache::{Cache, Record};
pub(crate) use frameworks::FRAMEWORKS;
use frameworks::WITH_DEVICES;

/// A worker that is ready to start.
pub(crate) struct Installed {
    /// Its program and arguments.
    pub argv: Vec<OsString>,
    /// The version of the framework in it.
    pub version: String,
}

/// The arguments of `opdiff setup`.
#[derive(clap::Args, Debug)]
#[group(skip)]
#[command(disable_version_flag = true)]
pub(crate) struct Args {
    /// The framework
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(FRAMEWORKS), ignore_case = true)]
    name: String,
    /// A release of the framework, such as 0.9.1, or 0.9 for the newest of that series
    #[arg(long, value_name = "V", value_parser = release, conflicts_with_all = ["path", "python"])]
    version: Option<String>,
    /// Your checkout of the framework; later runs pick up its edits
    #[arg(long, value_name = "DIR", conflicts_with = "python")]
    path: Option<PathBuf>,
    /// An interpreter or environment that already has the framework; nothing is installed in it
    #[arg(long, value_name = "PYTHON")]
    python: Option<PathBuf>,
    /// The device, such as cuda, metal or mps [default: the CPU]
    #[arg(long)]
    device: Option<String>,
    /// For a Rust framework: further cargo features of its main crate, or CRATE/FEATURE
    #[arg(long, value_name = "F,…", value_delimiter = ',', value_parser = feature)]
    features: Vec<String>,
    /// For burn-wgpu: whether kernels are fused [default: on]
    #[arg(long, value_parser = ["on", "off"])]
    fusion: Option<String>,
}

/// Why no worker was set up.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    /// The arguments are wrong.
    #[error("{0}")]
    Usage(String),
    /// The worker did not build, install or start.
    #[error("{0}")]
    Failed(String),
}

/// Where the framework comes from.
enum Origin {
    /// The release that this version of opdiff was tested with.
    Pinned,
    Release(String),
    Checkout(PathBuf),
}

/// Sets up a worker. On failure the last good one stays.
pub(crate) fn run(args: &Args) -> Result<(), SetupError> {
    let name = args.name.to_lowercase();
    let package = frameworks::package(&name);
    for (flag, misplaced, owner) in [
        ("--python", args.python.is_some() && package.is_none(), "frameworks in Python"),
        ("--features", !args.features.is_empty() && package.is_some(), "frameworks in Rust"),
        ("--device", args.device.is_some() && !WITH_DEVICES.contains(&name.as_str()), &WITH_DEVICES.join(", ")),
        ("--fusion", args.fusion.is_some() && name != "burn-wgpu", "burn-wgpu"),
    ] {
        if misplaced {
            return Err(SetupError::Usage(format!("{flag} is for {owner}, not for {name}")));
        }
    }
    let origin = origin(args, if package.is_some() { &["pyproject.toml", "setup.py"] } else { &["Cargo.toml"] })?;
    let options = match (name.as_str(), &args.device) {
        ("burn-wgpu", _) => vec!["--device", "wgpu", "--fusion", args.fusion.as_deref().unwrap_or("on")],
        (_, Some(device)) => vec!["--device", device],
        _ => Vec::new(),
    };
    let options: Vec<String> = options.into_iter().map(str::to_owned).collect();

    let cache = Cache::locate().map_err(SetupError::Failed)?;
    let _lock = cache.lock(&name).map_err(SetupError::Failed)?;
    let record = match package {
        Some(package) => python::install(&cache, &name, package, &origin, args.python.as_deref(), &options),
        None => rust::install(&cache, &name, &origin, &args.features, &options),
    };
    let record = record.and_then(|record| cache.save(&name, &record).map(|()| record)).map_err(|cause| {
        let kept = cache.load(&name).map(|last| format!("\nThe worker for {name} {} stays in place.", last.version));
        SetupError::Failed(format!("{cause}{}", kept.unwrap_or_default()))
    })?;
    eprintln!("{name} {} is ready. Test it with: opdiff run --impl {name}", record.version);
    Ok(())
}

/// The worker that was last set up. One that follows a checkout is rebuilt first; if that fails, there
/// is none, since the old program would pass for the edited code.
pub(crate) fn installed(name: &str) -> Option<Installed> {
    let cache = Cache::locate().ok()?;
    let mut record = FRAMEWORKS.contains(&name).then(|| cache.load(name))??;
    if let Some(checkout) = &record.checkout {
        record =
            rebuild(&cache, name, checkout.clone(), &record).inspect_err(|cause| eprintln!("error: {cause}")).ok()?;
    }
    let argv = [record.program.into()].into_iter().chain(record.args.into_iter().map(OsString::from));
    Some(Installed { argv: argv.collect(), version: record.version })
}

fn rebuild(cache: &Cache, name: &str, checkout: PathBuf, last: &Record) -> Result<Record, String> {
    let _lock = cache.lock(name)?;
    let record = rust::install(cache, name, &Origin::Checkout(checkout), &last.features, &last.args)?;
    cache.save(name, &record)?;
    Ok(record)
}

fn origin(args: &Args, manifests: &[&str]) -> Result<Origin, SetupError> {
    let Some(path) = &args.path else { return Ok(args.version.clone().map_or(Origin::Pinned, Origin::Release)) };
    let wrong = |cause: &dyn std::fmt::Display| SetupError::Usage(format!("--path {}: {cause}", path.display()));
    let checkout = path.canonicalize().map_err(|error| wrong(&error))?;
    if manifests.iter().any(|manifest| checkout.join(manifest).is_file()) {
        Ok(Origin::Checkout(checkout))
    } else {
        Err(wrong(&format!("it holds no {}", manifests.join(" or "))))
    }
}

fn feature(text: &str) -> Result<String, String> {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-/".contains(c));
    is_name.then(|| text.to_owned()).ok_or_else(|| "expected a feature such as mkl or candle-nn/mkl".into())
}

fn release(text: &str) -> Result<String, String> {
    let version = text.trim_start_matches(['v', '=']);
    let plain = version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c));
    if plain && version.starts_with(|c: char| c.is_ascii_digit()) {
        Ok(version.to_owned())
    } else {
        Err("expected a release such as 0.9.1".into())
    }
}
