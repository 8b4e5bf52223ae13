//! The data that comes with a model: the data sets of an ONNX test, or NumPy arrays.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use opdiff_oracle::internal::{kinds, read_bytes, read_npy};
use opdiff_oracle::{BadFile, DType, MAX_BYTES, Tensor};

use crate::model::read_message;
use crate::{Imported, Model, proto, tensor};

/// A stored tensor, not yet decoded.
struct Stored {
    file: PathBuf,
    name: String,
    /// Whether its place says which input it is, if its name does not.
    is_positional: bool,
    content: Content,
}

enum Content {
    Npy(Vec<u8>),
    Onnx(Box<proto::Tensor>),
}

impl Stored {
    fn onnx(file: PathBuf) -> Result<Self, BadFile> {
        let stored: proto::Tensor = read_message(&file, "an ONNX tensor")?;
        Ok(Self { file, name: stored.name.clone(), is_positional: true, content: Content::Onnx(stored.into()) })
    }

    /// NumPy's floats are rounded to the `wanted` dtype, since NumPy makes f64 unasked and lacks some types.
    fn decode(&self, wanted: Option<DType>) -> Result<Tensor, BadFile> {
        match &self.content {
            Content::Npy(bytes) => read_npy(bytes, wanted).map_err(|cause| format!("array {:?}: {cause}", self.name)),
            Content::Onnx(stored) => tensor::decode(stored, self.file.parent().unwrap_or(Path::new(""))),
        }
        .map_err(|cause| BadFile::new(&self.file, cause))
    }
}

fn npz(file: &Path, bytes: &[u8]) -> Result<Vec<Stored>, String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| match kinds::by_content(bytes) {
        Some(kind) if !bytes.starts_with(b"PK") => format!("it is {kind}, not an .npz file"),
        _ => format!("it is no .npz file, or it is cut short ({error})"),
    })?;
    let sizes = (0..archive.len()).filter_map(|position| Some(archive.by_index_raw(position).ok()?.size()));
    if sizes.fold(0, u64::saturating_add) > MAX_BYTES as u64 {
        return Err("its arrays are over the limit of 1 GiB".into());
    }
    let (mut arrays, mut room) = (Vec::new(), MAX_BYTES as u64);
    for position in 0..archive.len() {
        let entry = archive.by_index(position).map_err(|error| error.to_string())?;
        let name = entry.name().to_owned();
        let name = name.strip_suffix(".npy").ok_or_else(|| format!("it holds {name:?}, which is no .npy file"))?;
        let mut bytes = Vec::new();
        // An archive may understate its sizes. What is cut off here then shows as a short array.
        room -= entry.take(room).read_to_end(&mut bytes).map_err(|error| format!("array {name:?}: {error}"))? as u64;
        // `numpy.savez` calls the arrays without a name so.
        let is_positional = name.starts_with("arr_") || archive.len() == 1;
        arrays.push(Stored {
            file: file.to_owned(),
            name: name.to_owned(),
            is_positional,
            content: Content::Npy(bytes),
        });
    }
    Ok(arrays)
}

/// The arrays in an `.npz` file, or the one in an `.npy` or `.pb` file.
fn arrays(file: &Path) -> Result<Vec<Stored>, BadFile> {
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    match &*file.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase() {
        "pb" => Ok(vec![Stored::onnx(file.to_owned())?]),
        "npz" => npz(file, &read_bytes(file)?).map_err(|cause| BadFile::new(file, cause)),
        _ => Ok(vec![Stored {
            file: file.to_owned(),
            name,
            is_positional: true,
            content: Content::Npy(read_bytes(file)?),
        }]),
    }
}

/// The files `input_N.pb` or `output_N.pb` of a data set, in the order of their numbers.
fn numbered(folder: &Path, prefix: &str) -> Result<Vec<Stored>, BadFile> {
    let mut files = BTreeMap::new();
    for entry in std::fs::read_dir(folder).map_err(|error| BadFile::new(folder, error))? {
        let entry = entry.map_err(|error| BadFile::new(folder, error))?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        let number = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(".pb")?.parse::<usize>().ok());
        files.extend(number.map(|number| (number, entry.path())));
    }
    match (0..files.len()).find(|number| !files.contains_key(number)) {
        Some(missing) => Err(BadFile::new(folder, format!("{prefix}{missing}.pb is missing"))),
        None => files.into_values().map(Stored::onnx).collect(),
    }
}

/// Takes a tensor for each name: the one so called, or else, if it `is_needed`, the next that goes by its place.
fn assign<'a>(stored: &mut Vec<Stored>, names: impl Iterator<Item = (&'a str, bool)>) -> Vec<Option<Stored>> {
    let mut take = |is_it: &dyn Fn(&Stored) -> bool| stored.iter().position(is_it).map(|at| stored.remove(at));
    let by_name: Vec<_> = names.map(|(name, is_needed)| (take(&|each| each.name == name), is_needed)).collect();
    by_name
        .into_iter()
        .map(|(found, is_needed)| found.or_else(|| take(&|each| is_needed && each.is_positional)))
        .collect()
}

impl Model {
    /// The case of a folder `test_data_set_N`. Its stored outputs are the case's `expect`.
    ///
    /// # Errors
    /// If a file is bad or does not fit the model, or as for [`Model::case`].
    pub fn with_data_set(&self, folder: impl AsRef<Path>) -> Result<Imported, BadFile> {
        let (mut inputs, mut outputs) = (numbered(folder.as_ref(), "input_")?, numbered(folder.as_ref(), "output_")?);
        let assigned = (self.assign_inputs(&mut inputs), assign(&mut outputs, self.outputs().map(|name| (name, true))));
        match inputs.iter().chain(&outputs).next() {
            Some(extra) => Err(BadFile::new(&extra.file, "the model has no input or output left for it")),
            None => self.with_stored(assigned.0, assigned.1),
        }
    }

    /// The case of the arrays in these `.npz`, `.npy` or `.pb` files. Those named as outputs are its `expect`.
    ///
    /// # Errors
    /// If a file is bad or does not fit the model, or as for [`Model::case`].
    pub fn with_arrays(&self, files: &[PathBuf]) -> Result<Imported, BadFile> {
        let mut stored = Vec::new();
        for file in files {
            stored.extend(arrays(file)?);
        }
        // Only a name makes an array an output, and an output is not to be taken for an input by its place.
        let is_input = |name: &str| self.inputs().iter().any(|input| input.name == name);
        let outputs = assign(&mut stored, self.outputs().map(|name| (if is_input(name) { "" } else { name }, false)));
        let inputs = self.assign_inputs(&mut stored);
        if let Some(extra) = stored.first() {
            let inputs: Vec<&str> =
                self.inputs().iter().filter(|input| !input.has_default).map(|input| &*input.name).collect();
            let (name, outputs) = (&extra.name, self.outputs().collect::<Vec<_>>());
            let cause = format!("the array {name:?} is left over; the model takes {inputs:?} and gives {outputs:?}");
            return Err(BadFile::new(&extra.file, cause));
        }
        self.with_stored(inputs, outputs)
    }

    fn assign_inputs(&self, stored: &mut Vec<Stored>) -> Vec<Option<Stored>> {
        assign(stored, self.inputs().iter().map(|input| (&*input.name, !input.has_default)))
    }

    fn with_stored(&self, inputs: Vec<Option<Stored>>, outputs: Vec<Option<Stored>>) -> Result<Imported, BadFile> {
        let mut given = Vec::new();
        for (input, stored) in self.inputs().iter().zip(inputs).filter_map(|(input, stored)| Some((input, stored?))) {
            given.push((input.name.clone(), stored.decode(Some(input.dtype))?));
        }
        let mut imported = self.case(given)?;
        if outputs.iter().all(Option::is_none) {
            return Ok(imported);
        }
        let case = &imported.file.case;
        let specs = case.specs().map_err(|invalid| BadFile::new(self.path(), invalid))?;
        let expected = |((name, stored), position): ((&str, Option<Stored>), &usize)| {
            let missing = || BadFile::new(self.path(), format!("some outputs are stored, but {name:?} is not"));
            let (stored, dtype) = (stored.ok_or_else(missing)?, specs[case.inputs.len() + position].dtype);
            match stored.decode(Some(dtype))? {
                tensor if tensor.dtype() == dtype => Ok(tensor),
                other => Err(BadFile::new(stored.file, format!("it is {}, but {name:?} is {dtype}", other.dtype()))),
            }
        };
        let expected = self.outputs().zip(outputs).zip(&imported.outputs).map(expected).collect::<Result<_, _>>()?;
        imported.expect(expected);
        Ok(imported)
    }
}
