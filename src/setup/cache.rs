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
}

impl Record {
    pub fn new(program: PathBuf, args: Vec<String>, version: String, checkout: Option<PathBuf>) -> Self {
        Self { format: FORMAT, program, args, version, checkout }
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

    /// Keeps other processes from setting up workers here until the file is dropped.
    pub fn lock(&self) -> Result<File, String> {
        fs::create_dir_all(&self.0).map_err(at(&self.0))?;
        let path = self.join("setup.lock");
        let file = File::create(&path).map_err(at(&path))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            eprintln!("Waiting for another opdiff that is setting up a worker in {}", self.0.display());
            file.lock().map_err(at(&path))?;
        }
        Ok(file)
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
        // The cache is locked, so nobody else writes this name.
        let draft = path.with_added_extension("new");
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
