//! The folder that holds the workers, and the record of each.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

/// The user's cache folder.
pub(super) struct Cache(PathBuf);

/// How to start a worker that was set up.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    pub program: PathBuf,
    pub args: Vec<String>,
    pub version: String,
    /// The checkout to rebuild against before a run.
    pub checkout: Option<PathBuf>,
    /// The features that the user asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
}

impl Record {
    pub fn new(program: PathBuf, args: Vec<String>, version: String, checkout: Option<PathBuf>) -> Self {
        Self { format: FORMAT, program, args, version, checkout, features: Vec::new() }
    }
}

impl Cache {
    pub fn locate() -> Result<Self, String> {
        let chosen = std::env::var_os("OPDIFF_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("opdiff")));
        let root = root.ok_or("this user has no cache folder; name one in OPDIFF_CACHE")?;
        std::path::absolute(&root).map(Self).map_err(at(&root))
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.join(path)
    }

    fn lock_file(&self, name: &str) -> Result<(File, PathBuf), String> {
        fs::create_dir_all(&self.0).map_err(at(&self.0))?;
        let path = self.join(format!("{name}.lock"));
        Ok((File::create(&path).map_err(at(&path))?, path))
    }

    /// Keeps other processes from setting up this worker until the file is dropped.
    pub fn lock(&self, name: &str) -> Result<File, String> {
        let (file, path) = self.lock_file(&format!("setup-{name}"))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            eprintln!("Waiting for another opdiff that is setting up {name} in {}", self.0.display());
            file.lock().map_err(at(&path))?;
        }
        Ok(file)
    }

    /// The folder to build a worker in, and the lock on it. Workers share one, so that common crates are built
    /// once. Cargo builds one thing at a time in it, so a worker that finds it busy takes its own, and keeps that.
    pub fn target(&self, name: &str) -> Result<(PathBuf, Option<File>), String> {
        let (own, (lock, _)) = (self.join(format!("target-{name}")), self.lock_file("setup")?);
        let is_shared = !own.is_dir() && !matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        Ok(if is_shared { (self.join("target"), Some(lock)) } else { (own, None) })
    }

    /// The record of a worker, unless it is damaged, of another format, or its program is gone.
    pub fn load(&self, name: &str) -> Option<Record> {
        let record: Record = serde_json::from_slice(&fs::read(self.record_path(name)).ok()?).ok()?;
        (record.format == FORMAT && record.program.is_file()).then_some(record)
    }

    pub fn save(&self, name: &str, record: &Record) -> Result<(), String> {
        let text = serde_json::to_string_pretty(record).map_err(|error| error.to_string())?;
        write(&self.record_path(name), text.as_bytes(), None)
    }

    fn record_path(&self, name: &str) -> PathBuf {
        self.join("workers").join(format!("{name}.json"))
    }
}

/// Replaces a file atomically. One that is already right keeps its time stamp, so cargo builds nothing again.
pub(super) fn write(path: &Path, content: &[u8], permissions: Option<fs::Permissions>) -> Result<(), String> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    let replace = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // The setups of two workers may write the sources that they share at the same time.
        let draft = path.with_added_extension(format!("{}.new", std::process::id()));
        let mut file = File::create(&draft)?;
        file.write_all(content)?;
        if let Some(permissions) = permissions {
            file.set_permissions(permissions)?;
        }
        drop(file);
        fs::rename(draft, path)
    };
    replace().map_err(at(path))
}

/// Puts a path in front of an error.
pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}
