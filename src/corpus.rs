//! A folder of regression cases.

use std::path::{Path, PathBuf};

use crate::files::write_atomically;
use crate::stored::{NOT_CASES, find_all};
use crate::{CaseFile, Error};

pub(crate) struct Corpus {
    folder: PathBuf,
    cases: Vec<(PathBuf, CaseFile)>,
}

impl Corpus {
    /// The folder need not exist yet. A bad file in it is left for `replay` to name.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let stored = if folder.is_dir() { find_all(&[folder.to_owned()])? } else { Vec::new() };
        let cases =
            stored.into_iter().filter_map(|each| each.read_quietly().ok().map(|(file, _)| (each.path, file))).collect();
        Ok(Self { folder: folder.to_owned(), cases })
    }

    /// Where the same case is kept already.
    pub fn find(&self, file: &CaseFile) -> Option<&Path> {
        // As text, since NaN equals nothing.
        let text = |file: &CaseFile| {
            let mut bare = file.clone();
            (bare.note, bare.expect) = (None, None);
            bare.to_string()
        };
        let wanted = text(file);
        self.cases.iter().find(|(_, kept)| text(kept) == wanted).map(|(path, _)| path.as_path())
    }

    /// Stores a case under `name`, with a number after it if that is taken.
    pub fn add(&mut self, name: &str, file: CaseFile) -> Result<PathBuf, Error> {
        let words = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let stem: String = words.collect::<Vec<_>>().join("-").chars().take(60).collect();
        let stem = if stem.is_empty() { "case" } else { &stem };
        let mut names = std::iter::once(format!("{stem}.json")).chain((2u64..).map(|at| format!("{stem}-{at}.json")));
        let is_free = |name: &String| !NOT_CASES.contains(&name.as_str()) && !self.folder.join(name).exists();
        let path = self.folder.join(names.find(is_free).expect("the numbers do not end"));
        write_atomically(&path, file.to_string().as_bytes())
            .map_err(|error| Error::CouldNotRun(format!("cannot write {}: {error}", path.display())))?;
        self.cases.push((path.clone(), file));
        Ok(path)
    }
}
