//! The fields of each object in a case file, and the others that people write there and mean something by.

use crate::Op;
use crate::tensor::names::nearest;

/// An object in a case file.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Case,
    Input,
    Tensor,
    Node(&'a Op),
    Formula,
    Expect,
}

const ASKING_FOR_GRADIENTS: &str =
    "an input asks for its gradient with \"grad\": true, and the case gives the output's as \"upstream\"";

/// The words of other tools, with what to write instead.
type Advice = &'static [(&'static [&'static str], &'static str)];

const IN_CASE: Advice = &[
    (&["backward", "dy", "dout", "cotangent"], ASKING_FOR_GRADIENTS),
    (&["expected_output", "expected_outputs", "want", "result", "results"], "a stored answer goes into \"expect\""),
    (&["initializer", "initializers", "constants", "weights"], "every tensor goes into \"inputs\""),
    (&["op", "attrs", "attributes"], "it belongs to a node"),
    (&["dtype"], "each input has its own"),
];
const IN_TENSOR: Advice = &[
    (&["backward", "trainable", "differentiable", "upstream"], ASKING_FOR_GRADIENTS),
    (&["value", "values", "file", "path", "npy"], "\"data\" holds the values, or the path of an .npy file"),
    (&["dims", "size", "sizes"], "the lengths are \"shape\""),
    (&["elem_type", "data_type"], "the element type is \"dtype\""),
    (
        &["stride", "strides", "offset", "order", "layout", "contiguous", "transpose", "transposed", "fortran_order"],
        "data is row-major, and a view is a node such as permute or slice",
    ),
    (&["scale", "zero_point"], "it is an operand of the op dequantize"),
];
const IN_NODE: Advice = &[
    (&["attributes", "params", "parameters", "kwargs", "options", "config"], "attributes go into \"attrs\""),
    (&["input", "inputs", "operands", "weight", "bias", "mask"], "operands are listed in \"args\""),
    (&["backward", "upstream"], ASKING_FOR_GRADIENTS),
    (&["expect", "expected"], "\"expect\" belongs to the case"),
    (
        &["dim", "dims", "keepdim", "eps", "stride", "padding", "dilation", "groups", "size", "scale_factor", "causal"],
        "attributes have ONNX's names, and go into \"attrs\"",
    ),
];

/// Whether `name` is meant as an attribute. Any node may be annotated with its result's dtype and shape.
fn is_attribute(name: &str, op: &Op) -> bool {
    let of_any_op = || Op::NAMES.iter().flat_map(|other| Op::named(other)).any(|op| op.attr_names().contains(&name));
    op.attr_names().contains(&name)
        || (!matches!(name, "dtype" | "shape") && (nearest(name, op.attr_names()).is_some() || of_any_op()))
}

impl Place<'_> {
    pub const NODE_FIELDS: &'static [&'static str] = &["name", "op", "args", "attrs", "formula"];

    pub fn name(self) -> &'static str {
        match self {
            Place::Case => "the case",
            Place::Input => "an input",
            Place::Tensor => "a tensor",
            Place::Node(_) => "a node",
            Place::Formula => "a formula",
            Place::Expect => "\"expect\"",
        }
    }

    pub fn fields(self) -> &'static [&'static str] {
        match self {
            Place::Case => &[
                "opdiff",
                "note",
                "inputs",
                "nodes",
                "outputs",
                "upstream",
                "upstreams",
                "expect",
                "before",
                "repeat",
                "bytes",
                "variant",
                "dtypes",
            ],
            Place::Input => &["name", "dtype", "shape", "data", "runs", "grad", "constant"],
            Place::Tensor => &["dtype", "shape", "data", "runs"],
            Place::Node(_) => Self::NODE_FIELDS,
            Place::Formula => &["operands", "nodes", "results"],
            Place::Expect => &["output", "outputs", "grads"],
        }
    }

    /// What to write in place of an unknown field, in lower case, that would change the meaning.
    pub fn advice(self, name: &str) -> Option<&'static str> {
        let table = match self {
            Place::Node(op) if is_attribute(name, op) => return Some("an attribute goes into \"attrs\""),
            Place::Expect if name.contains("grad") => return Some("stored gradients go into \"grads\""),
            _ if name.split(['_', '-']).any(|word| word.starts_with("grad") || word.ends_with("grad")) => {
                return Some(ASKING_FOR_GRADIENTS);
            }
            Place::Case => IN_CASE,
            Place::Input | Place::Tensor => IN_TENSOR,
            Place::Node(_) => IN_NODE,
            Place::Formula | Place::Expect => &[],
        };
        table.iter().find(|(names, _)| names.contains(&name)).map(|(_, advice)| *advice)
    }
}
