//! A model that has been read, and the case that it makes with some inputs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use opdiff_oracle::internal::{kinds, read_bytes};
use opdiff_oracle::{BadFile, DType, MAX_ELEMENTS, Spec, Tensor};
use prost::Message;
use prost::bytes::Bytes;

use crate::export::{Imported, export};
use crate::graph::Graph;
use crate::layers::{Layers, zeros};
use crate::opsets::NEWEST;
use crate::walk::Walk;
use crate::{proto, tensor};

/// The length of an axis, as a model declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Length {
    /// Just this one.
    Fixed(usize),
    /// The same wherever the name stands.
    Named(String),
    /// Any.
    Unknown,
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Length::Fixed(length) => length.fmt(f),
            Length::Named(name) => name.fmt(f),
            Length::Unknown => "?".fmt(f),
        }
    }
}

/// An input that a model declares.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelInput {
    /// Its name.
    pub name: String,
    /// The element type.
    pub dtype: DType,
    /// The lengths, unless even the rank is left open.
    pub shape: Option<Vec<Length>>,
    /// Whether an initializer stands in if it is not given.
    pub has_default: bool,
}

impl ModelInput {
    fn new(info: &proto::ValueInfo, has_default: bool) -> Result<Self, String> {
        let declared = info.kind.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let declared = declared.ok_or("it is no tensor, and opdiff has no sequences, maps or optionals")?;
        let length = |dim: &proto::Dimension| match (dim.dim_value.map(usize::try_from), &*dim.dim_param) {
            (Some(Ok(length)), _) => Length::Fixed(length),
            (_, "") => Length::Unknown,
            (_, name) => Length::Named(name.to_owned()),
        };
        let shape = declared.shape.as_ref().map(|shape| shape.dim.iter().map(length).collect());
        Ok(Self { name: info.name.clone(), dtype: tensor::dtype(declared.elem_type.into())?, shape, has_default })
    }

    fn check(&self, given: &Tensor) -> Result<(), String> {
        let fits = |(declared, &length): (&Length, &usize)| !matches!(declared, &Length::Fixed(own) if own != length);
        let shape_fits = |shape: &Vec<Length>| shape.len() == given.rank() && shape.iter().zip(given.shape()).all(fits);
        if given.dtype() == self.dtype && self.shape.as_ref().is_none_or(shape_fits) {
            return Ok(());
        }
        let lengths = |shape: &Vec<Length>| shape.iter().map(Length::to_string).collect::<Vec<_>>().join(", ");
        let shape = self.shape.as_ref().map_or_else(String::new, |shape| format!("[{}]", lengths(shape)));
        Err(format!("it is {}{:?}, but the model takes {}{shape}", given.dtype(), given.shape(), self.dtype))
    }
}

/// An ONNX model.
pub struct Model {
    path: PathBuf,
    graph: proto::Graph,
    functions: Vec<proto::Function>,
    opset: i64,
    inputs: Vec<ModelInput>,
}

/// Reads a file that should be one message. `what` is what to call that.
pub(crate) fn read_message<M: Message + Default>(path: &Path, what: &str) -> Result<M, BadFile> {
    let bytes = Bytes::from(read_bytes(path)?);
    match kinds::by_content(&bytes) {
        _ if bytes.is_empty() => Err("the file is empty".into()),
        Some(kind) => Err(format!("it is {kind}, not {what}")),
        None => M::decode(bytes).map_err(|error| format!("it is not {what}, or it is cut short ({error})")),
    }
    .map_err(|cause: String| BadFile::new(path, cause))
}

impl Model {
    /// Reads a model's file. External data is read when a case is made.
    ///
    /// # Errors
    /// If the file is unreadable or malformed, or has an op or an input of a type that opdiff lacks.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BadFile> {
        let path = path.as_ref();
        let model = Self::new(path, read_message(path, "an ONNX model")?);
        model.and_then(Self::with_known_ops).map_err(|cause| BadFile::new(path, cause))
    }

    fn with_known_ops(self) -> Result<Self, String> {
        const MOST_NAMED: usize = 50;
        let unknown = Walk::new(&self.functions, &self.path).unknown_ops(&self.graph.node);
        if unknown.is_empty() {
            return if self.opset > 0 { Ok(self) } else { Err("it names no opset".into()) };
        }
        let (plural, names) = (if unknown.len() > 1 { "s" } else { "" }, unknown.into_iter().take(MOST_NAMED));
        Err(format!("opdiff does not know the op{plural} {}", names.collect::<Vec<_>>().join(", ")))
    }

    fn new(path: &Path, proto::Model { graph, opset_import, functions, .. }: proto::Model) -> Result<Self, String> {
        let graph = graph.ok_or("it is no ONNX model: it holds no graph")?;
        // A model that only calls functions needs none of its own.
        let opset = [&opset_import].into_iter().chain(functions.iter().map(|function| &function.opset_import));
        let opset = opset.filter_map(|imports| proto::standard_version(imports)).next().unwrap_or(0);
        let defaults: HashSet<&str> = graph.initializer.iter().map(|stored| &*stored.name).collect();
        let input = |info: &proto::ValueInfo| {
            ModelInput::new(info, defaults.contains(&*info.name))
                .map_err(|cause| format!("input {:?}: {cause}", info.name))
        };
        let inputs = graph.input.iter().map(input).collect::<Result<_, _>>()?;
        Ok(Self { path: path.to_owned(), graph, functions, opset, inputs })
    }

    /// The file that it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its inputs, in order.
    pub fn inputs(&self) -> &[ModelInput] {
        &self.inputs
    }

    /// The names of its outputs, in order.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = &str> {
        self.graph.output.iter().map(|output| &*output.name)
    }

    /// The case that it makes with these inputs, by name.
    ///
    /// # Errors
    /// If the inputs do not fit, a node is invalid or has no equal in opdiff, or the case is over a limit.
    pub fn case(&self, inputs: impl IntoIterator<Item = (String, Tensor)>) -> Result<Imported, BadFile> {
        self.import(inputs.into_iter().collect()).map_err(|cause| BadFile::new(&self.path, cause))
    }

    fn import(&self, mut given: HashMap<String, Tensor>) -> Result<Imported, String> {
        let mut walk = Walk::new(&self.functions, self.path.parent().unwrap_or(Path::new("")));
        let mut inputs = Vec::new();
        for input in &self.inputs {
            let named = |cause: String| format!("input {:?}: {cause}", input.name);
            match given.remove(&input.name) {
                Some(tensor) => {
                    input.check(&tensor).map_err(named)?;
                    walk.graph.label.clone_from(&input.name);
                    inputs.push((&*input.name, walk.graph.input(tensor).map_err(named)?));
                }
                None if input.has_default => {}
                None => return Err(named("no data is given for it".into())),
            }
        }
        if let Some(name) = given.keys().min() {
            return Err(format!("it has no input {name:?}"));
        }
        let outputs = walk.model(&self.graph, self.opset, inputs)?;
        let mut imported = export(walk.graph, &self.outputs().zip(outputs).collect::<Vec<_>>())?;
        if self.opset > NEWEST {
            imported.warnings.push(format!("its ops of opset {} are read as those of opset {NEWEST}", self.opset));
        }
        Ok(imported)
    }
}

impl Layers {
    /// Reads a model, which may have ops that opdiff does not know. `lengths` are those of the axes that it names:
    /// a first axis has 1 unless it is given, and any other 128.
    ///
    /// # Errors
    /// If the file is unreadable or malformed, or has no axis of a given name.
    pub fn read(path: impl AsRef<Path>, lengths: &BTreeMap<String, usize>) -> Result<Self, BadFile> {
        let path = path.as_ref();
        let model = Model::new(path, read_message(path, "an ONNX model")?);
        model.and_then(|model| model.layers(lengths)).map_err(|cause| BadFile::new(path, cause))
    }
}

impl Model {
    fn layers(&self, given: &BTreeMap<String, usize>) -> Result<Layers, String> {
        let usual = |axis: usize| if axis == 0 { 1 } else { 128 };
        let mut lengths = BTreeMap::new();
        for (axis, length) in self.inputs.iter().flat_map(|input| input.shape.iter().flatten().enumerate()) {
            if let Length::Named(name) = length {
                lengths.entry(name.as_str()).or_insert(given.get(name).copied().unwrap_or(usual(axis)));
            }
        }
        if let Some(name) = given.keys().find(|name| !lengths.contains_key(name.as_str())) {
            return Err(format!("its inputs have no axis {name:?}; they name {:?}", Vec::from_iter(lengths.keys())));
        }
        let placeholder = |graph: &mut Graph, input: &ModelInput, guesses: bool| {
            let length = |(axis, length): (usize, &Length)| match length {
                Length::Fixed(length) => Some(*length),
                Length::Named(name) => lengths.get(name.as_str()).copied(),
                Length::Unknown => guesses.then(|| usual(axis)),
            };
            let shape: Option<Vec<usize>> =
                input.shape.as_ref().and_then(|shape| shape.iter().enumerate().map(length).collect());
            let shape = shape.ok_or("the model does not state its rank")?;
            if shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len.max(1))) > MAX_ELEMENTS {
                return Err(format!("{shape:?} is over the limit of {MAX_ELEMENTS} elements"));
            }
            graph.label.clone_from(&input.name);
            graph.input(zeros(&Spec::new(input.dtype, &shape)))
        };
        let (mut walk, mut inputs) =
            (Walk::new(&self.functions, self.path.parent().unwrap_or(Path::new(""))), Vec::new());
        for input in self.inputs.iter().filter(|input| !input.has_default) {
            let value = placeholder(&mut walk.graph, input, true)
                .map_err(|cause| format!("input {:?}: {cause}", input.name))?;
            inputs.push((&*input.name, value));
        }
        let stated: HashMap<&str, _> = self.graph.value_info.iter().map(|info| (&*info.name, info)).collect();
        let stand_in = |graph: &mut Graph, name: &str| {
            placeholder(graph, &ModelInput::new(stated.get(name)?, false).ok()?, false).ok()
        };
        let visits = walk.survey(&self.graph, self.opset, inputs, stand_in)?;
        let assumed = lengths.iter().filter(|(name, _)| !given.contains_key(**name));
        Ok(Layers::new(walk.graph, visits, self.opset, assumed.map(|(&name, &len)| (name.into(), len)).collect()))
    }
}
