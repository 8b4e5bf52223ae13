//! Building a Rust worker.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use toml::Table;

use super::cache::{self, Cache, Record, at};
use super::{Origin, frameworks, manifest, process, sources};

/// A worker's crate in the cache.
struct Project<'a> {
    framework: &'a str,
    folder: PathBuf,
    target: PathBuf,
}

/// Builds a worker and, once it has started, puts it in the place of the last one.
pub(super) fn install(
    cache: &Cache,
    name: &str,
    origin: &Origin,
    features: &[String],
    options: &[String],
) -> Result<Record, String> {
    // `burn-wgpu` is the worker for burn on the device `wgpu`.
    let framework = name.split('-').next().unwrap_or(name);
    let enabled = cargo_features(framework, features, options)?;
    let target = env::var_os("CARGO_TARGET_DIR").and_then(|path| std::path::absolute(path).ok());
    let (target, _lock) = target.map_or_else(|| cache.target(name), |chosen| Ok((chosen, None)))?;
    let project = Project { framework, folder: cache.join("rust/impls").join(name), target };
    let (wanted, checkout) = match origin {
        Origin::Pinned => (name.to_owned(), None),
        Origin::Release(version) => (format!("{name} {version}"), None),
        Origin::Checkout(checkout) => (format!("{name} in {}", checkout.display()), Some(checkout.clone())),
    };

    eprintln!("Building the worker for {wanted}. A first build takes a few minutes.");
    unpack_shared(&cache.join("rust"))?;
    let build = |version: &str| {
        project.build(&enabled, version, true).or_else(|cause| {
            // An older release may lack the calls that the worker has behind its default feature.
            let has_fewer = !matches!(origin, Origin::Pinned) && project.has_default_feature();
            if has_fewer {
                eprintln!("Trying again without the calls that only recent releases have.");
            }
            if has_fewer { project.build(&enabled, version, false) } else { Err(cause) }
        })
    };
    let built = project.prepare(origin).and_then(|version| Ok((build(&version)?, version)));
    let (built, version) = built.map_err(|cause| format!("the worker for {wanted} does not build: {cause}"))?;
    process::greet(&built, options).map_err(|cause| format!("the worker for {wanted} does not start: {cause}"))?;

    let program = cache.join("workers").join(format!("opdiff-{name}{}", env::consts::EXE_SUFFIX));
    let permissions = fs::metadata(&built).map_err(at(&built))?.permissions();
    cache::write(&program, &fs::read(&built).map_err(at(&built))?, Some(permissions))?;
    let mut record = Record::new(program, options.to_vec(), version, checkout);
    record.features = features.to_vec();
    Ok(record)
}

/// What the device in `options` needs, and the features that the user asked for, each with its crate.
fn cargo_features(framework: &str, asked: &[String], options: &[String]) -> Result<Vec<String>, String> {
    let mut worker = manifest::parse(sources::text(&format!("impls/{framework}/worker.toml"))?)?;
    let device = options.windows(2).find(|pair| pair[0] == "--device");
    let device = device.and_then(|pair| frameworks::device_feature(framework, &pair[1]));
    if let Some(unknown) = device.filter(|device| worker.get("features").and_then(|own| own.get(device)).is_none()) {
        return Err(format!("the worker for {framework} has no device {unknown:?}"));
    }
    let main = manifest::framework_crates(&mut worker, framework).into_keys().next().unwrap_or(framework);
    let with_crate =
        |feature: &String| if feature.contains('/') { feature.clone() } else { format!("{main}/{feature}") };
    Ok(device.map(str::to_owned).into_iter().chain(asked.iter().map(with_crate)).collect())
}

/// Writes what workers refer to by path, laid out as in the project.
fn unpack_shared(root: &Path) -> Result<(), String> {
    for folder in ["oracle/src", "onnx/src", "impls/onnx", "impls/rows", "impls/rust_test"] {
        sources::unpack(folder, &root.join(folder))?;
    }
    for member in ["oracle/Cargo.toml", "onnx/Cargo.toml"] {
        let manifest = manifest::standalone(sources::text(member)?, sources::text("Cargo.toml")?)?;
        cache::write(&root.join(member), manifest.as_bytes(), None)?;
    }
    Ok(())
}

impl Project<'_> {
    fn cargo(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        command.args(args).current_dir(&self.folder).env("CARGO_TARGET_DIR", &self.target);
        command
    }

    /// Writes the crate and resolves its dependencies. Gives the framework's version.
    fn prepare(&self, origin: &Origin) -> Result<String, String> {
        let source = format!("impls/{}", self.framework);
        sources::unpack(&format!("{source}/src"), &self.folder.join("src"))?;
        cache::write(
            &self.folder.join(".cargo/config.toml"),
            frameworks::cargo_config(self.framework).as_bytes(),
            None,
        )?;
        let mut worker = manifest::parse(sources::text(&format!("{source}/worker.toml"))?)?;
        let mut crates = manifest::framework_crates(&mut worker, self.framework);
        let main = crates.keys().next().ok_or("the worker does not depend on its framework")?.to_string();
        match origin {
            Origin::Pinned => {}
            Origin::Release(version) => crates.values_mut().for_each(|entry| pin(entry, version)),
            Origin::Checkout(checkout) => {
                let members = self.members(checkout)?;
                let member = |name: &str| members.iter().find(|member| member.name == name);
                let version = &member(&main).ok_or_else(|| format!("the checkout has no crate {main}"))?.version;
                for (name, entry) in crates {
                    pin(entry, version);
                    if let Some(folder) = member(name).and_then(|member| member.manifest_path.parent()) {
                        entry.remove("version");
                        entry.insert("path".into(), folder.to_string_lossy().as_ref().into());
                    }
                }
            }
        }

        let (manifest, lock) = (self.folder.join("Cargo.toml"), self.folder.join("Cargo.lock"));
        let text = worker.to_string();
        // A checkout is rebuilt before each run, which keeps its lock file and so needs no network.
        let repeated = fs::read_to_string(&manifest).is_ok_and(|last| last == text) && lock.is_file();
        if !(repeated && matches!(origin, Origin::Checkout(_))) {
            cache::write(&lock, sources::text(&format!("{source}/worker.lock"))?.as_bytes(), None)?;
        }
        cache::write(&manifest, text.as_bytes(), None)?;
        if process::attempt(&mut self.cargo(&["update", "--workspace"])).is_none() {
            // What suits the pinned release may clash with another.
            process::output(&mut self.cargo(&["generate-lockfile"]))?;
        }

        let resolved = self.locked()?.into_iter().find(|(name, _)| *name == main);
        let (_, version) = resolved.ok_or_else(|| format!("cargo did not resolve {main}"))?;
        match origin {
            Origin::Pinned => Ok(version),
            Origin::Release(_) => self.align_siblings(&version).map(|()| version),
            Origin::Checkout(checkout) => Ok(format!("{version}+{}", revision(checkout))),
        }
    }

    /// A release asks for its sibling crates by range, so cargo picks later ones, with their fixes. This
    /// takes them back to the release. One can go back only after those that need it, hence the rounds.
    fn align_siblings(&self, release: &str) -> Result<(), String> {
        let same_series = |version: &str| version.split('.').take(2).eq(release.split('.').take(2));
        loop {
            let before = self.locked()?;
            for (name, version) in before.iter().filter(|(_, version)| version != release && same_series(version)) {
                // It fails for good where a sibling has no such release.
                process::attempt(&mut self.cargo(&["update", &format!("{name}@{version}"), "--precise", release]));
            }
            if self.locked()? == before {
                return Ok(());
            }
        }
    }

    fn locked(&self) -> Result<Vec<(String, String)>, String> {
        let path = self.folder.join("Cargo.lock");
        Ok(manifest::locked(&manifest::parse(&fs::read_to_string(&path).map_err(at(&path))?)?, self.framework))
    }

    /// The crates in a checkout's workspace.
    fn members(&self, checkout: &Path) -> Result<Vec<Member>, String> {
        let mut command = self.cargo(&["metadata", "--no-deps", "--format-version", "1", "--manifest-path"]);
        let said = process::output(command.arg(checkout.join("Cargo.toml")))?;
        let packages = process::objects(&said).next().map(|mut metadata| metadata["packages"].take());
        serde_json::from_value(packages.unwrap_or_default()).map_err(|error| format!("cargo metadata: {error}"))
    }

    fn has_default_feature(&self) -> bool {
        let worker = sources::text(&format!("impls/{}/worker.toml", self.framework)).and_then(manifest::parse);
        worker.is_ok_and(|worker| worker.get("features").is_some_and(|features| features.get("default").is_some()))
    }

    /// Gives the path of the program.
    fn build(&self, features: &[String], version: &str, with_default: bool) -> Result<PathBuf, String> {
        let mut command = self.cargo(&["build", "--release", "--message-format", "json-render-diagnostics"]);
        command.args(features.iter().flat_map(|feature| ["--features", feature]));
        command.args((!with_default).then_some("--no-default-features"));
        let said = process::output(command.env("OPDIFF_FRAMEWORK_VERSION", version))?;
        let programs = process::objects(&said).filter_map(|message| message["executable"].as_str().map(PathBuf::from));
        programs.last().ok_or_else(|| "cargo named no program".into())
    }
}

#[derive(serde::Deserialize)]
struct Member {
    name: String,
    version: String,
    manifest_path: PathBuf,
}

fn pin(dependency: &mut Table, version: &str) {
    dependency.insert("version".into(), format!("={version}").into());
}

/// The commit of a checkout, for findings to name.
fn revision(checkout: &Path) -> String {
    let mut git = Command::new("git");
    git.args(["describe", "--always", "--dirty", "--exclude", "*"]).current_dir(checkout);
    process::attempt(&mut git).map_or_else(|| "local".into(), |said| said.trim().to_owned())
}
