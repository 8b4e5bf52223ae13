//! A case as an ONNX model.

use std::borrow::Cow;

use opdiff_oracle::internal::calls;
use opdiff_oracle::ops::CoordinateMode;
use opdiff_oracle::{Case, DType, Failure, Node, Op, Spec, Tensor, json};
use prost::Message;
use serde_json::Value as Json;

use crate::proto::{self, Attribute};
use crate::variants::{self, Shapes};
use crate::{opsets, record, tensor};

/// A serialized model, with the tensors to feed it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written<'a> {
    /// The `ModelProto`. Its outputs are those of the case, in order.
    pub bytes: Vec<u8>,
    /// The graph's inputs, in order.
    pub feeds: Vec<Feed<'a>>,
    /// The type that the graph declares for each output.
    pub dtypes: Vec<DType>,
    /// Whether it has shapes or constants. If not, many cases have the same `bytes`.
    pub is_fixed: bool,
    /// If the case is to be the second call of the loaded model: a tensor for each feed, for the first.
    pub earlier: Option<Vec<Tensor>>,
}

/// One input of a [`Written`] model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Feed<'a> {
    /// Its name in the model.
    pub name: String,
    /// Its values.
    pub tensor: Cow<'a, Tensor>,
    /// Its position among the case's inputs, unless it holds an attribute.
    pub input: Option<usize>,
}

impl<'a> Written<'a> {
    /// The model in the case's variant. With none, it is as an exporter would write it: with fixed shapes, and with
    /// weights and attributes as constants.
    ///
    /// # Errors
    /// [`Failure::Unsupported`] if ONNX cannot state the case.
    pub fn new(case: &'a Case) -> Result<Self, Failure> {
        Writer::new(case)?.finish()
    }
}

/// A serialized `TensorProto`, as ONNX's own tests hold their data.
pub fn tensor_file(name: &str, tensor: &Tensor) -> Vec<u8> {
    tensor::encode(name, tensor).encode_to_vec()
}

struct Writer<'a> {
    case: &'a Case,
    /// Of the values before the first invalid node.
    specs: Vec<Spec>,
    shapes: Shapes,
    /// The lengths that have a name in place of a number.
    symbols: Vec<usize>,
    /// The inputs in which they have.
    growing: Vec<usize>,
    opset: i64,
    graph: proto::Graph,
    feeds: Vec<Feed<'a>>,
}

fn kind(op: &Op) -> Result<&'static str, Failure> {
    opsets::kind(op).ok_or_else(|| Failure::unsupported(format!("ONNX has no {}", op.name())))
}

impl<'a> Writer<'a> {
    fn new(case: &'a Case) -> Result<Self, Failure> {
        let asked = case.variant.number("opset").map_or(opsets::USUAL, |opset| opset.min(1000) as i64);
        let (specs, mut opset) = (case.specs_so_far().0, asked);
        for (position, node) in case.nodes.iter().enumerate() {
            let (kind, result) = (kind(&node.op)?, specs.get(case.inputs.len() + position));
            let operands = || node.args.iter().map(|&arg| &specs[arg]).collect::<Vec<_>>();
            let first =
                result.map_or(opsets::USUAL, |result| opsets::first_for_call(&node.op, kind, &operands(), result));
            opset = opset.max(opsets::first(&node.op, kind)).max(first);
        }
        let graph = proto::Graph { name: "case".into(), ..Default::default() };
        Ok(Self {
            case,
            specs,
            shapes: Shapes::of(case),
            symbols: Vec::new(),
            growing: Vec::new(),
            opset,
            graph,
            feeds: Vec::new(),
        })
    }

    fn finish(mut self) -> Result<Written<'a>, Failure> {
        let case = self.case;
        let stored = stored_inputs(case, self.shapes != Shapes::Any && !case.variant.is("weights", "input"));
        let (is_second, mut grown) = (case.variant.is("call", "second"), None);
        if self.shapes == Shapes::Symbolic || (self.shapes == Shapes::Any && is_second) {
            // A weight keeps its shape, even where it is fed.
            let weights = stored_inputs(case, true);
            self.growing = (0..case.inputs.len()).filter(|&input| !weights[input]).collect();
            let (free, larger) = variants::free_lengths(case, &self.growing);
            (self.symbols, grown) = (free, Some(larger));
        }
        for (position, (input, is_stored)) in case.inputs.iter().zip(stored).enumerate() {
            self.add_tensor(input.name.to_string(), Cow::Borrowed(&input.tensor), Some(position), is_stored);
        }
        calls(&case.nodes).try_for_each(|call| self.add_call(&case.nodes[call]))?;
        let dtypes: Vec<DType> = case.outputs().map(|(position, _)| self.dtype(case.inputs.len() + position)).collect();
        let output = |((position, _), &dtype): ((usize, _), _)| value_info(&case.nodes[position].name, dtype, None);
        self.graph.output = case.outputs().zip(&dtypes).map(output).collect();
        let is_fixed = self.shapes != Shapes::Any || !self.graph.initializer.is_empty();
        let other = |feed: &Feed| match feed.input {
            Some(input) => variants::other_data(&grown.as_ref().unwrap_or(case).inputs[input].tensor),
            None => feed.tensor.clone().into_owned(),
        };
        let earlier = is_second.then(|| self.feeds.iter().map(other).collect());
        let model = proto::Model {
            ir_version: opsets::ir_version(self.opset),
            producer_name: "opdiff".into(),
            graph: Some(self.graph),
            opset_import: vec![proto::Opset { domain: String::new(), version: self.opset }],
            functions: Vec::new(),
        };
        Ok(Written { bytes: model.encode_to_vec(), feeds: self.feeds, dtypes, is_fixed, earlier })
    }

    /// An invalid node is taken to give the dtype of its data.
    fn dtype(&self, value: usize) -> DType {
        let data = || {
            let node = self.case.producer(value)?;
            node.args.get(usize::from(matches!(node.op, Op::Where(_) | Op::Dequantize(_)))).filter(|&&arg| arg < value)
        };
        self.specs.get(value).map_or_else(|| data().map_or(DType::F32, |&arg| self.dtype(arg)), |spec| spec.dtype)
    }

    fn add_tensor(&mut self, name: String, tensor: Cow<'a, Tensor>, input: Option<usize>, is_stored: bool) {
        if is_stored {
            return self.graph.initializer.push(tensor::encode(&name, &tensor));
        }
        let grows = input.is_some_and(|input| self.growing.contains(&input));
        let dimension = |len: &usize| match self.symbols.iter().position(|free| grows && free == len) {
            Some(symbol) => proto::Dimension { dim_value: None, dim_param: format!("n{symbol}") },
            None => proto::Dimension { dim_value: Some(*len as i64), dim_param: String::new() },
        };
        let shape = (self.shapes != Shapes::Any).then(|| tensor.shape().iter().map(dimension).collect());
        self.graph.input.push(value_info(&name, tensor.dtype(), shape));
        self.feeds.push(Feed { name, tensor, input });
    }

    /// The name of a new tensor that holds an attribute of the node `owner`.
    fn add_parameter(&mut self, owner: &str, role: &str, tensor: Tensor) -> String {
        let name = format!("{owner}/{role}");
        self.add_tensor(name.clone(), Cow::Owned(tensor), None, self.shapes != Shapes::Any);
        name
    }

    fn add_call(&mut self, call: &[Node]) -> Result<(), Failure> {
        let (node, owner) = (&call[0], &*call[call.len() - 1].name);
        let (kind, dtype) = (kind(&node.op)?, node.args.first().map_or(DType::F32, |&arg| self.dtype(arg)));
        let mut inputs: Vec<String> = node.args.iter().map(|&arg| self.case.name(arg).to_owned()).collect();
        let mut attrs = self.attributes(node, kind)?;
        if matches!(node.op, Op::IndexSelect(_)) && self.specs.get(node.args[1]).is_some_and(|ids| ids.rank() != 1) {
            let (shape, flat) =
                (self.add_parameter(owner, "shape", Tensor::new(&[1], vec![-1i64])), format!("{owner}/flat"));
            let indices = std::mem::replace(&mut inputs[1], flat.clone());
            self.graph.node.push(onnx_node("Reshape", vec![indices, shape], vec![flat], Vec::new()));
        }
        let as_operands = match node.op {
            _ if node.op.attr_names() == ["value"] => &["value"],
            _ if self.opset < opsets::first_as_operand(kind) => &[][..],
            _ => record::operands_as_attributes(kind),
        };
        for (position, &name) in as_operands.iter().enumerate() {
            let value = attrs.iter().position(|attr| attr.0 == name).map(|at| attrs.remove(at).1);
            // An empty name skips an optional input, which a Resize before opset 13 cannot do.
            let value = value.or_else(|| (kind == "Resize" && self.opset < 13 && position < 2).then(|| json!([])));
            let operand = value.map(|value| self.add_parameter(owner, name, parameter(kind, name, &value, dtype)));
            inputs.insert(1 + position, operand.unwrap_or_default());
        }
        while inputs.pop_if(|name| name.is_empty()).is_some() {}
        let name = |result: usize| call.iter().find(|node| node.result == result).map(|node| node.name.to_string());
        let outputs =
            (0..self.needed_results(node)).map(|result| name(result).unwrap_or_else(|| format!("{owner}/{result}")));
        let attrs = attrs.into_iter().map(|(name, value)| attribute(name, &value)).collect();
        self.graph.node.push(onnx_node(kind, inputs, outputs.collect(), attrs));
        Ok(())
    }

    /// How many outputs the ONNX node must have. `node` is the last result that the case names.
    fn needed_results(&self, node: &Node) -> usize {
        let args: Option<Vec<&Spec>> = node.args.iter().map(|&arg| self.specs.get(arg)).collect();
        let all = || args.and_then(|args| node.op.infer_all(&args).ok()).map_or(1, |results| results.len());
        (node.result + 1).max(match &node.op {
            Op::Attention(_) if node.args.len() > 4 => 3,
            Op::BatchNorm(_) => all(),
            op if op.about().has_optional_results || op.is_primitive() => 1,
            _ => all(),
        })
    }

    /// The attributes under opdiff's names. Defaults are left out, so that the runtime's own are tested.
    fn attributes(&self, node: &Node, kind: &str) -> Result<Vec<(&'static str, Json)>, Failure> {
        let op = &node.op;
        let is_needed = |name: &str| match name {
            "axis" => matches!(kind, "Concat" | "CumSum" | "CumProd"),
            "mode" => false,
            _ => true,
        };
        let mut attrs = op.stated_attrs();
        attrs.retain(|(name, _)| !op.is_default(name) || is_needed(name));
        let rank = node.args.first().and_then(|&arg| self.specs.get(arg)).map(Spec::rank);
        match op {
            Op::Resize(resize) => {
                let axes = resize.sizes.as_ref().map(Vec::len).or(resize.scales.as_ref().map(Vec::len)).unwrap_or(1);
                if axes == 0 {
                    return Err(Failure::unsupported("ONNX reads empty sizes or scales as left out"));
                }
                // ONNX has no default for the roi of a crop.
                let crops = resize.coordinate_transformation_mode == CoordinateMode::TfCropAndResize;
                attrs.extend(
                    (crops && resize.roi.is_none())
                        .then(|| ("roi", json!([vec![0.0; axes], vec![1.0; axes]].concat()))),
                );
            }
            Op::Reshape(to) if to.shape.contains(&-1) => {
                return Err(Failure::unsupported("ONNX infers a length of -1"));
            }
            Op::Reshape(_) if self.opset >= 14 => attrs.push(("allowzero", json!(1))),
            Op::Flip(flip) => {
                let each = |value: i64| json!(vec![value; flip.axes.len()]);
                attrs.extend([("starts", each(-1)), ("ends", each(-i64::MAX)), ("steps", each(-1))]);
            }
            // In ONNX's text, a slice with no `axes` lists every axis. In a case it may list only the first ones.
            Op::Slice(slice) if slice.axes.is_none() && rank.is_some_and(|rank| rank != slice.starts.len()) => {
                attrs.push(("axes", (0..slice.starts.len()).collect()));
            }
            Op::AdaptiveAvgPool(pool) if pool.output_size.iter().all(|&len| len == 1) => attrs.clear(),
            Op::AdaptiveAvgPool(_) => return Err(Failure::unsupported("ONNX has no such pooling")),
            Op::Softmax(softmax) | Op::LogSoftmax(softmax) if self.opset < 13 => {
                attrs = vec![("axis", json!(softmax.axis))]
            }
            _ if kind.starts_with("Reduce") => {
                attrs.retain(|(_, value)| value.as_array().is_none_or(|axes| !axes.is_empty()))
            }
            _ => {}
        }
        Ok(attrs)
    }
}

fn number(value: &Json) -> f64 {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or_default()
}

/// An attribute as the tensor that ONNX takes, beside data of this dtype.
fn parameter(kind: &str, name: &str, value: &Json, data: DType) -> Tensor {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let shape = if value.is_array() || kind == "TopK" { vec![items.len()] } else { Vec::new() };
    let floats = |dtype| Tensor::from_f64(dtype, &shape, &items.iter().map(number).collect::<Vec<_>>());
    match name {
        "roi" | "scales" => floats(DType::F32),
        "constant_value" | "min" | "max" | "value" => floats(data),
        _ => Tensor::new(&shape, items.iter().filter_map(Json::as_i64).collect()),
    }
}

fn attribute(name: &str, value: &Json) -> Attribute {
    let mut attr =
        Attribute { name: name.replace("trans_a", "transA").replace("trans_b", "transB"), ..Default::default() };
    match value {
        Json::String(text) if name == "to" || name.ends_with("dtype") => {
            (attr.kind, attr.i) = (Attribute::INT, text.parse().ok().map(|dtype| tensor::number(dtype).into()));
        }
        Json::String(text) if text.parse::<f32>().is_err() => {
            let is_upper = matches!(name, "auto_pad" | "direction") || matches!(&**text, "dcr" | "crd");
            (attr.kind, attr.s) = (Attribute::STRING, if is_upper { text.to_uppercase() } else { text.clone() }.into());
        }
        Json::Array(items) => {
            (attr.kind, attr.ints) = (Attribute::INTS, items.iter().filter_map(Json::as_i64).collect())
        }
        whole if whole.is_i64() => (attr.kind, attr.i) = (Attribute::INT, whole.as_i64()),
        float => (attr.kind, attr.f) = (Attribute::FLOAT, Some(number(float) as f32)),
    }
    attr
}

/// Some runtimes need a node's name to differ from its output's.
fn onnx_node(kind: &str, input: Vec<String>, output: Vec<String>, attribute: Vec<Attribute>) -> proto::Node {
    proto::Node {
        name: format!("{}/op", output[0]),
        op_type: kind.into(),
        input,
        output,
        attribute,
        ..Default::default()
    }
}

/// Without a shape, the runtime works it out.
fn value_info(name: &str, dtype: DType, shape: Option<Vec<proto::Dimension>>) -> proto::ValueInfo {
    let shape = shape.map(|dim| proto::Shape { dim });
    let tensor_type = Some(proto::TensorType { elem_type: tensor::number(dtype), shape });
    proto::ValueInfo { name: name.to_owned(), kind: Some(proto::Type { tensor_type }) }
}

/// For each input, whether the model holds it: what the case says is constant and, `with_weights`, kernels, biases
/// and quantization parameters. Runtimes prepare those ahead of the run, and some take them in no other way.
fn stored_inputs(case: &Case, with_weights: bool) -> Vec<bool> {
    let mut stored: Vec<bool> = case.inputs.iter().map(|input| input.constant).collect();
    stored.resize(case.inputs.len() + case.nodes.len(), false);
    for (position, node) in case.nodes.iter().enumerate().rev() {
        let skipped = match node.op {
            _ if stored[case.inputs.len() + position] => 0,
            Op::Conv(_) | Op::ConvTranspose(_) | Op::Dequantize(_) | Op::Quantize(_) | Op::OneHot(_) => 1,
            _ => continue,
        };
        for &arg in node.args.iter().skip(skipped).filter(|_| with_weights) {
            if let Some(flag) = stored.get_mut(arg) {
                *flag = true;
            }
        }
    }
    stored
}
