//! The trials that a check keeps on disk: those that failed, and the one that is running.
//!
//! Nothing here fails a check: in a folder that cannot be written, trials are just not kept.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::PathBuf;

use tempfile::NamedTempFile;

use super::plan::Plan;
use super::trial::Trial;
use crate::{Case, CaseFile, Finding, files};

const RUNNING: &str = "running-";
const FAILED: &str = "failed-";

pub(super) struct Store {
    /// The output folder, and this check's own name in it.
    out: PathBuf,
    name: String,
    running: Option<NamedTempFile>,
}

impl Store {
    pub fn new(plan: &Plan) -> Self {
        let out = std::env::var_os("OPDIFF_OUT").map_or_else(|| "opdiff-out".into(), PathBuf::from);
        // A stored trial fits only the operands that it was drawn for.
        let drawn_for =
            serde_json::to_string(&(&plan.operands, &plan.dims, &plan.dtypes, &plan.views)).unwrap_or_default();
        let name: String =
            plan.name.chars().filter(|&letter| letter.is_ascii_alphanumeric() || letter == '_').take(60).collect();
        let name = format!("{name}-{:08x}", files::digest(&format!("{} {drawn_for}", plan.key)));
        Self { out: std::path::absolute(&out).unwrap_or(out), name, running: None }
    }

    fn folder(&self) -> PathBuf {
        self.out.join("checks").join(&self.name)
    }

    /// The folder of a finding, which `tag` tells from the check's others.
    fn finding_folder(&self, tag: &str) -> PathBuf {
        self.out.join("findings").join(format!("{}-{tag}", self.name))
    }

    /// The trials that failed, or were running when a process ended, each with its file.
    pub fn earlier(&self) -> Vec<(PathBuf, Trial)> {
        let mut paths: Vec<_> =
            fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let read = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            // The same check may be running in another process.
            let is_free = File::open(&path).ok()?.try_lock().is_ok();
            let text =
                fs::read(&path).ok().filter(|_| is_free && (name.starts_with(RUNNING) || name.starts_with(FAILED)))?;
            serde_json::from_slice(&text).ok().map(|trial| (path, trial))
        };
        paths.into_iter().filter_map(read).collect()
    }

    pub fn note_running(&mut self, trial: &Trial) {
        if self.running.is_none() && fs::create_dir_all(self.folder()).is_ok() {
            self.running = tempfile::Builder::new().prefix(RUNNING).suffix(".json").tempfile_in(self.folder()).ok();
            self.running.iter().for_each(|file| drop(file.as_file().lock()));
        }
        if let Some((file, text)) = self.running.as_mut().zip(serde_json::to_vec(trial).ok()) {
            let _ = file
                .rewind()
                .and_then(|()| file.write_all(&text))
                .and_then(|()| file.as_file().set_len(text.len() as u64));
        }
    }

    /// Keeps the running trial, and writes it as a case file too.
    pub fn note_crash(&mut self, case: &Case) {
        let path = self.finding_folder("crash").join("case.json");
        if self.running.take().is_some_and(|file| file.keep().is_ok())
            && files::write_atomically(&path, CaseFile::new(case.clone()).to_string().as_bytes()).is_ok()
        {
            eprintln!("opdiff: the process ended during the case {}, which the next check tries first", path.display());
        }
    }

    /// Keeps the trial for the next check, and the finding for `opdiff accept`.
    pub fn note_finding(&self, tag: &str, trial: &Trial, finding: &mut Finding) {
        let write = |path: PathBuf, text: Option<String>| {
            text.is_some_and(|text| files::write_atomically(&path, text.as_bytes()).is_ok())
        };
        let folder = self.finding_folder(tag);
        write(self.folder().join(format!("{FAILED}{tag}.json")), serde_json::to_string(trial).ok());
        if write(folder.join("case.json"), Some(finding.case.to_string())) {
            finding.folder = Some(folder.clone());
            write(folder.join("finding.json"), serde_json::to_string_pretty(finding).ok());
        }
    }
}

/// A check that passes leaves no folder of its own behind.
impl Drop for Store {
    fn drop(&mut self) {
        self.running = None;
        let _ = fs::remove_dir(self.folder());
    }
}
