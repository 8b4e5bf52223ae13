//! One use of an ONNX op, with its operands and attributes looked up.

use std::path::Path;

use opdiff_oracle::{DType, Tensor};

use crate::graph::Value;
use crate::proto::{self, Attribute};
use crate::tensor;

/// The values of a node's outputs, or why it has none.
pub type Outputs = Result<Vec<Value>, String>;

/// What reads an attribute takes it, so that one which is left over at the end shows.
#[derive(Clone)]
pub struct Use<'a> {
    /// ONNX's name of the op.
    pub kind: &'a str,
    pub opset: i64,
    /// `None` where an optional one is left out.
    pub inputs: Vec<Option<Value>>,
    pub attrs: Vec<(&'a str, &'a Attribute)>,
    /// The number of outputs, up to the last that is named.
    pub outputs: usize,
    /// Where the paths of external data start from.
    pub folder: &'a Path,
}

impl<'a> Use<'a> {
    pub fn optional(&self, position: usize) -> Option<Value> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn input(&self, position: usize) -> Result<Value, String> {
        self.optional(position).ok_or_else(|| format!("its input {position} is missing"))
    }

    pub fn all_inputs(&self) -> Result<Vec<Value>, String> {
        (0..self.inputs.len()).map(|position| self.input(position)).collect()
    }

    pub fn take(&mut self, name: &str) -> Option<&'a Attribute> {
        self.attrs.iter().position(|(own, _)| *own == name).map(|at| self.attrs.remove(at).1)
    }

    fn take_typed(&mut self, name: &str, kind: i32, what: &str) -> Result<Option<&'a Attribute>, String> {
        match self.take(name) {
            Some(attr) if attr.kind != kind => Err(format!("attribute {name}: expected {what}")),
            attr => Ok(attr),
        }
    }

    pub fn int(&mut self, name: &str) -> Result<Option<i64>, String> {
        Ok(self.take_typed(name, Attribute::INT, "a whole number")?.map(|attr| attr.i()))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, String> {
        Ok(self.int(name)?.is_some_and(|flag| flag != 0))
    }

    pub fn ints(&mut self, name: &str) -> Result<Option<Vec<i64>>, String> {
        Ok(self.take_typed(name, Attribute::INTS, "a list of whole numbers")?.map(|attr| attr.ints.clone()))
    }

    pub fn float(&mut self, name: &str) -> Result<Option<f64>, String> {
        Ok(self.take_typed(name, Attribute::FLOAT, "a float")?.map(|attr| attr.f().into()))
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        Ok(self.take_typed(name, Attribute::STRING, "a text")?.map(|attr| String::from_utf8_lossy(&attr.s).into()))
    }

    pub fn dtype(&mut self, name: &str) -> Result<Option<DType>, String> {
        self.int(name)?.map(tensor::dtype).transpose()
    }

    pub fn tensor(&mut self, name: &str) -> Result<Option<Tensor>, String> {
        let decode = |attr: &Attribute| tensor::decode(attr.t.as_deref().ok_or("expected a tensor")?, self.folder);
        let found = self.attrs.iter().find(|(own, _)| *own == name).map(|(_, attr)| decode(attr));
        self.take(name);
        found.transpose().map_err(|cause| format!("attribute {name}: {cause}"))
    }

    pub fn subgraph(&mut self, name: &str) -> Result<&'a proto::Graph, String> {
        self.take(name).and_then(|attr| attr.g.as_deref()).ok_or_else(|| format!("it needs the graph {name}"))
    }
}

/// An axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Result<usize, String> {
    opdiff_oracle::internal::axis(axis, rank).map_err(|invalid| invalid.message)
}
