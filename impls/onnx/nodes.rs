//! Each op as one ONNX node.

use opdiff_oracle::ops::{CoordinateMode, Resize};
use opdiff_oracle::{DType, Failure, Op, Tensor};
use serde_json::Value;

use super::proto::{Attribute, data_type};

/// An ONNX node, less its operands.
pub struct OnnxNode {
    pub op_type: &'static str,
    pub attributes: Vec<(&'static str, Attribute)>,
    /// What a case states as attributes and ONNX takes as further inputs, in order.
    pub constants: Vec<(&'static str, Option<Tensor>)>,
}

/// The node for `op` on data of type `dtype`.
pub fn translate(op: &Op, dtype: DType) -> Result<OnnxNode, Failure> {
    let ints = |values: &[i64]| Some(Tensor::new(&[values.len()], values.to_vec()));
    let floats = |values: &[f32]| Some(Tensor::new(&[values.len()], values.to_vec()));
    let some_ints = |values: &Option<Vec<i64>>| values.as_deref().and_then(ints);
    let constants = match op {
        Op::Resize(resize) if resized_axes(resize) == Some(0) => {
            return Err(Failure::unsupported("ONNX reads empty sizes or scales as left out"));
        }
        Op::Resize(resize) => vec![
            ("roi", resize.roi.as_deref().and_then(floats).or_else(|| whole_roi(resize))),
            ("scales", resize.scales.as_deref().and_then(floats)),
            ("sizes", some_ints(&resize.sizes)),
        ],
        Op::Reshape(to) if to.shape.contains(&-1) => return Err(Failure::unsupported("ONNX infers a length of -1")),
        Op::Expand(to) | Op::Reshape(to) => vec![("shape", ints(&to.shape))],
        Op::Sum(reduce) | Op::Mean(reduce) | Op::Prod(reduce) | Op::Max(reduce) | Op::Min(reduce) => {
            vec![("axes", some_ints(&reduce.axes).filter(|axes| !axes.is_empty()))]
        }
        Op::Slice(slice) => vec![
            ("starts", ints(&slice.starts)),
            ("ends", ints(&slice.ends)),
            ("axes", some_ints(&slice.axes)),
            ("steps", some_ints(&slice.steps)),
        ],
        Op::Flip(flip) => {
            let each = |value: i64| ints(&vec![value; flip.axes.len()]);
            vec![("starts", each(-1)), ("ends", each(-i64::MAX)), ("axes", ints(&flip.axes)), ("steps", each(-1))]
        }
        Op::Tile(tile) => vec![("repeats", ints(&tile.repeats))],
        Op::Cumsum(scan) | Op::Cumprod(scan) => vec![("axis", Some(Tensor::new(&[], vec![scan.axis])))],
        Op::Pad(pad) => {
            let value = (pad.constant_value != 0.0).then(|| Tensor::from_f64(dtype, &[], &[pad.constant_value.into()]));
            vec![("pads", ints(&pad.pads)), ("constant_value", value), ("axes", some_ints(&pad.axes))]
        }
        _ => Vec::new(),
    };
    let attributes = match op {
        Op::Cast(cast) => vec![("to", Attribute::Int(data_type(cast.to)))],
        Op::Reshape(_) => vec![("allowzero", Attribute::Int(1))],
        Op::AdaptiveAvgPool(_) => Vec::new(),
        _ => stated_attributes(op, &constants),
    };
    Ok(OnnxNode { op_type: op_type(op)?, attributes, constants })
}

fn resized_axes(resize: &Resize) -> Option<usize> {
    resize.sizes.as_ref().map(Vec::len).or(resize.scales.as_ref().map(Vec::len))
}

/// ONNX has no default for the roi of a crop.
fn whole_roi(resize: &Resize) -> Option<Tensor> {
    let axes = resized_axes(resize)?;
    let crops = resize.coordinate_transformation_mode == CoordinateMode::TfCropAndResize;
    crops.then(|| Tensor::new(&[2 * axes], [vec![0f32; axes], vec![1f32; axes]].concat()))
}

/// The attributes that the case states and that are not inputs. They have ONNX's names and values.
fn stated_attributes(op: &Op, constants: &[(&str, Option<Tensor>)]) -> Vec<(&'static str, Attribute)> {
    let stated = op.stated_attrs().into_iter().filter(|(name, _)| constants.iter().all(|(role, _)| role != name));
    let attribute = |(name, value): (&'static str, Value)| {
        let attribute = match (op, name) {
            (Op::Resize(resize), "cubic_coeff_a") => Attribute::Float(resize.cubic_coeff_a),
            (Op::Resize(resize), "extrapolation_value") => Attribute::Float(resize.extrapolation_value),
            (_, "auto_pad") => Attribute::Text(value.as_str()?.to_uppercase()),
            _ => match value {
                Value::String(text) => Attribute::Text(text),
                Value::Bool(flag) => Attribute::Int(flag.into()),
                Value::Array(items) => Attribute::Ints(items.iter().filter_map(Value::as_i64).collect()),
                other => Attribute::Int(other.as_i64()?),
            },
        };
        Some((name, attribute))
    };
    stated.filter_map(attribute).collect()
}

fn op_type(op: &Op) -> Result<&'static str, Failure> {
    Ok(match op {
        Op::Resize(_) => "Resize",
        Op::Gather(_) | Op::IndexSelect(_) => "Gather",
        Op::GatherElements(_) => "GatherElements",
        Op::GatherNd(_) => "GatherND",
        Op::ScatterElements(_) => "ScatterElements",
        Op::ScatterNd(_) => "ScatterND",
        Op::Dequantize(_) => "DequantizeLinear",
        Op::Add(_) => "Add",
        Op::Sub(_) => "Sub",
        Op::Mul(_) => "Mul",
        Op::Div(_) => "Div",
        Op::Expand(_) => "Expand",
        Op::Sum(_) => "ReduceSum",
        Op::Permute(_) => "Transpose",
        Op::Reshape(_) => "Reshape",
        Op::Slice(_) | Op::Flip(_) => "Slice",
        Op::Concat(_) => "Concat",
        Op::Tile(_) => "Tile",
        Op::Cast(_) => "Cast",
        Op::MaxPool(_) => "MaxPool",
        Op::AvgPool(_) => "AveragePool",
        Op::AdaptiveAvgPool(pool) if pool.output_size.iter().all(|&len| len == 1) => "GlobalAveragePool",
        Op::Conv(_) => "Conv",
        Op::ConvTranspose(_) => "ConvTranspose",
        Op::Mean(_) => "ReduceMean",
        Op::Prod(_) => "ReduceProd",
        Op::Max(_) => "ReduceMax",
        Op::Min(_) => "ReduceMin",
        Op::Cumsum(_) => "CumSum",
        Op::Cumprod(_) => "CumProd",
        Op::Softmax(_) => "Softmax",
        Op::LogSoftmax(_) => "LogSoftmax",
        Op::Matmul(_) => "MatMul",
        Op::GridSample(_) => "GridSample",
        Op::Pad(_) => "Pad",
        Op::Where(_) => "Where",
        Op::Maximum(_) => "Max",
        Op::Minimum(_) => "Min",
        Op::Remainder(_) => "Mod",
        other => return Err(Failure::unsupported(format!("ONNX has no such {}", other.name()))),
    })
}
