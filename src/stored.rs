//! Finding and opening stored cases: case files, ONNX tests, and ONNX models with arrays.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::internal::printable;
use crate::{Arithmetic, BadFile, CaseFile, Expect, Judge};

/// What opdiff writes beside the cases in an output folder.
pub(crate) const NOT_CASES: [&str; 4] = ["report.json", "finding.json", "bounds.json", "runs"];

/// Where one case is stored.
pub(crate) struct StoredCase {
    /// What it is called in reports: a case file, a data set of an ONNX test, or a model.
    pub path: PathBuf,
    form: Form,
}

#[cfg_attr(not(feature = "onnx"), expect(dead_code, reason = "only the reader of models looks at the fields"))]
enum Form {
    Json,
    DataSet { model: PathBuf },
    Model { arrays: Vec<PathBuf> },
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

fn is_model(path: &Path) -> bool {
    has_extension(path, &["onnx"]) && !path.is_dir()
}

fn is_array(path: &Path) -> bool {
    has_extension(path, &["npz", "npy", "pb"])
}

fn is_data_set(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.starts_with("test_data_set_") && path.is_dir()
}

fn warn(path: &Path, warning: &str) {
    let _ = writeln!(std::io::stderr(), "warning: {}", printable(&format!("{}: {warning}", path.display())));
}

impl StoredCase {
    /// A name for what is made of it. `model.onnx` and its data sets go by their folder.
    #[cfg(feature = "cli")]
    pub fn name(&self) -> String {
        let file = if let Form::DataSet { model } = &self.form { model } else { &self.path };
        let folder = || Some(std::path::absolute(file).ok()?.parent()?.file_name()?.to_owned());
        let stem = file.file_stem().unwrap_or_default().to_owned();
        (is_model(file) && stem == "model").then(folder).flatten().unwrap_or(stem).to_string_lossy().into_owned()
    }

    /// The case, with what its writer should be told.
    pub fn read_quietly(&self) -> Result<(CaseFile, Vec<String>), BadFile> {
        #[cfg(feature = "onnx")]
        use opdiff_onnx::{Imported, Model};
        #[cfg(feature = "onnx")]
        let parts = |imported: Imported| (imported.file, imported.warnings);
        match &self.form {
            Form::Json => CaseFile::read_with_warnings(&self.path).map_err(|mut bad| {
                if is_array(&self.path) && self.path.is_file() {
                    bad.cause += "; a model's inputs follow the model, as in `model.onnx inputs.npz`";
                }
                bad
            }),
            #[cfg(feature = "onnx")]
            Form::DataSet { model } => Model::read(model)?.with_data_set(&self.path).map(parts),
            #[cfg(feature = "onnx")]
            Form::Model { arrays } => Model::read(&self.path)?.with_arrays(arrays).map(parts),
            #[cfg(not(feature = "onnx"))]
            _ => Err(BadFile::new(&self.path, "opdiff reads ONNX models only with its feature `onnx`")),
        }
    }

    /// The case. Warnings go to standard error.
    pub fn read(&self) -> Result<CaseFile, BadFile> {
        let (file, warnings) = self.read_quietly()?;
        warnings.iter().for_each(|warning| warn(&self.path, warning));
        Ok(file)
    }

    /// Reads the case, and holds the reference against what is stored with it.
    pub fn load(&self) -> Result<CaseFile, BadFile> {
        let file = self.read()?;
        let judge = Judge::new(&file.case, &Arithmetic::default());
        let (stored, if_invalid) = match self.form {
            Form::Json => ("\"expect\"", ". If that is meant, add \"expect\": \"invalid\""),
            _ => ("the stored outputs", ""),
        };
        let problem = match (&file.expect, judge.invalid()) {
            (Some(Expect::Invalid), None) => Some("it expects \"invalid\", but the reference accepts the case".into()),
            (Some(Expect::Invalid), Some(_)) => None,
            (_, Some(invalid)) => Some(format!("the case is invalid: {invalid}{if_invalid}")),
            (Some(Expect::Answer(answer)), None) => judge
                .reproduces(answer)
                .err()
                .map(|fault| format!("the reference does not reproduce {stored}: {fault}")),
            _ => None,
        };
        problem.map_or(Ok(file), |cause| Err(BadFile::new(&self.path, cause)))
    }
}

/// The arguments that belong together: a model with the arrays that follow it, and any other path alone.
pub(crate) fn groups(paths: &[PathBuf]) -> impl Iterator<Item = &[PathBuf]> {
    let mut rest = paths;
    std::iter::from_fn(move || {
        let arrays =
            if is_model(rest.first()?) { rest[1..].iter().take_while(|path| is_array(path)).count() } else { 0 };
        rest.split_off(..=arrays)
    })
}

/// The named cases and those in the named folders, in order, and what could not be searched.
pub(crate) fn search(paths: &[PathBuf]) -> Vec<Result<StoredCase, BadFile>> {
    let mut search = Search::default();
    for group in groups(paths) {
        search.entered.clear();
        if let Err(bad) = search.named(&group[0], &group[1..]) {
            search.found.push(Err(bad));
        }
    }
    search.found
}

/// The same, if all could be searched.
#[cfg(feature = "cli")]
pub(crate) fn find_all(paths: &[PathBuf]) -> Result<Vec<StoredCase>, BadFile> {
    search(paths).into_iter().collect()
}

/// The one case that these paths name.
#[cfg(feature = "cli")]
pub(crate) fn find_one(paths: &[PathBuf]) -> Result<StoredCase, BadFile> {
    let [only] = find_all(paths)?.try_into().map_err(|all: Vec<_>| {
        BadFile::new(paths.first().cloned().unwrap_or_default(), format!("name one case, not {}", all.len()))
    })?;
    Ok(only)
}

/// What a folder holds, in order, without hidden files.
fn listing(folder: &Path) -> Result<BTreeSet<PathBuf>, BadFile> {
    let entries = std::fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    let names = entries.and_then(|all| all.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>());
    let names = names.map_err(|error| BadFile::new(folder, error))?.into_iter();
    Ok(names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).map(|name| folder.join(name)).collect())
}

/// The model that the data in a folder is for: `model.onnx`, or else the only one.
fn main_model(listing: &BTreeSet<PathBuf>) -> Option<&PathBuf> {
    let models: Vec<&PathBuf> = listing.iter().filter(|path| is_model(path)).collect();
    let is_main = |path: &&PathBuf| models.len() == 1 || path.file_stem().is_some_and(|stem| stem == "model");
    models.iter().copied().find(is_main)
}

/// The cases of a model with the data beside it: its data sets, or the `.npz` of its name, or all arrays there.
fn cases_of(model: &Path, listing: &BTreeSet<PathBuf>) -> Vec<StoredCase> {
    let is_main = main_model(listing).is_some_and(|main| main.file_name() == model.file_name());
    let data_set = |path: &PathBuf| StoredCase { path: path.clone(), form: Form::DataSet { model: model.to_owned() } };
    let data_sets: Vec<StoredCase> = listing.iter().filter(|path| is_main && is_data_set(path)).map(data_set).collect();
    let is_own = |path: &&PathBuf| has_extension(path, &["npz"]) && path.file_stem() == model.file_stem();
    let arrays = match listing.iter().find(is_own) {
        Some(own) => vec![own.clone()],
        None => listing.iter().filter(|path| is_main && is_array(path)).cloned().collect(),
    };
    match data_sets.is_empty() && !arrays.is_empty() {
        true => vec![StoredCase { path: model.to_owned(), form: Form::Model { arrays } }],
        false => data_sets,
    }
}

#[derive(Default)]
struct Search {
    found: Vec<Result<StoredCase, BadFile>>,
    /// Links may lead to one folder twice, or in a circle.
    entered: BTreeSet<PathBuf>,
}

impl Search {
    fn add(&mut self, path: &Path, form: Form) {
        self.found.push(Ok(StoredCase { path: path.to_owned(), form }));
    }

    fn named(&mut self, path: &Path, arrays: &[PathBuf]) -> Result<(), BadFile> {
        let beside = || listing(path.parent().unwrap_or(path));
        if is_model(path) {
            let cases = if arrays.is_empty() && path.exists() { cases_of(path, &beside()?) } else { Vec::new() };
            if cases.is_empty() {
                self.add(path, Form::Model { arrays: arrays.to_vec() });
            }
            self.found.extend(cases.into_iter().map(Ok));
        } else if is_data_set(path) {
            let model = main_model(&beside()?).cloned();
            let model = model.ok_or_else(|| BadFile::new(path, "there is no model.onnx beside this data set"))?;
            self.add(path, Form::DataSet { model });
        } else if path.is_dir() {
            self.enter(path);
        } else {
            self.add(path, Form::Json);
        }
        Ok(())
    }

    fn enter(&mut self, folder: &Path) {
        if !self.entered.insert(folder.canonicalize().unwrap_or_else(|_| folder.to_owned())) {
            return;
        }
        let listing = match listing(folder) {
            Ok(listing) => listing,
            Err(bad) => return self.found.push(Err(bad)),
        };
        // A finding's model is its case once more.
        let is_finding = folder.join("case.json").is_file();
        let is_output = is_finding || folder.join("findings").is_dir() || folder.join("report.json").is_file();
        for path in &listing {
            if is_output && NOT_CASES.contains(&&*path.file_name().unwrap_or_default().to_string_lossy()) {
                continue;
            }
            if is_model(path) && !is_finding {
                let cases = cases_of(path, &listing);
                if cases.is_empty() {
                    warn(path, "this model is not checked, since no inputs lie beside it");
                }
                self.found.extend(cases.into_iter().map(Ok));
            } else if path.is_dir() {
                if is_data_set(path) && main_model(&listing).is_none() {
                    warn(path, "this data set is not checked, since no model.onnx lies beside it");
                }
                self.enter(path);
            } else if has_extension(path, &["json"]) {
                self.add(path, Form::Json);
            } else if !path.exists() && path.extension().is_none() {
                // It may have been a folder of cases, which must not go unchecked in silence.
                self.found.push(Err(BadFile::new(path, "it is a link that leads nowhere")));
            }
        }
    }
}
