//! ONNX ops that have no record, since they are constants or a few other ops.

use opdiff_oracle::{DType, Tensor, json};

use crate::graph::{Graph, Value};
use crate::node::{Outputs, Use, axis};
use crate::{record, tensor};

pub type Rule = fn(&mut Graph, &mut Use) -> Outputs;

pub fn find(kind: &str) -> Option<Rule> {
    Some(match kind {
        "CastLike" => cast_like,
        "CenterCropPad" => center_crop_pad,
        "Constant" => constant,
        "ConstantOfShape" => constant_of_shape,
        "Dropout" => dropout,
        "EyeLike" => eye_like,
        "GlobalLpPool" => global_lp_pool,
        "Hardmax" => hardmax,
        "Identity" => |_, node| Ok(vec![node.input(0)?]),
        "Max" => |graph, node| Ok(vec![fold(graph, node, "maximum")?]),
        "Mean" => mean,
        "MeanVarianceNormalization" => mean_variance_normalization,
        "Min" => |graph, node| Ok(vec![fold(graph, node, "minimum")?]),
        "Range" => range,
        "Scatter" => |graph, node| {
            node.kind = "ScatterElements";
            record::apply(graph, node)
        },
        "Shape" => shape,
        "Shrink" => shrink,
        "Size" => |graph, node| {
            let size = graph.values[node.input(0)?].spec.elements();
            Ok(vec![graph.number(DType::I64, size as f64)?])
        },
        "Sum" => |graph, node| Ok(vec![fold(graph, node, "add")?]),
        _ => return None,
    })
}

fn constant(graph: &mut Graph, node: &mut Use) -> Outputs {
    let tensor = match node.attrs.first().copied().ok_or("it has no value")? {
        ("value", _) => node.tensor("value")?,
        (name @ "value_float", attr) => node.take(name).map(|_| Tensor::new(&[], vec![attr.f()])),
        (name @ "value_int", attr) => node.take(name).map(|_| Tensor::new(&[], vec![attr.i()])),
        (name @ "value_floats", attr) => {
            node.take(name).map(|_| Tensor::new(&[attr.floats.len()], attr.floats.clone()))
        }
        (name @ "value_ints", attr) => node.take(name).map(|_| Tensor::new(&[attr.ints.len()], attr.ints.clone())),
        _ => None,
    };
    Ok(vec![graph.constant(tensor.ok_or("its value is no dense tensor of numbers")?)?])
}

fn constant_of_shape(graph: &mut Graph, node: &mut Use) -> Outputs {
    let shape = tensor::shape(&graph.integers(node.input(0)?)?)?;
    let fill = graph.constant(node.tensor("value")?.unwrap_or_else(|| Tensor::zeros(DType::F32, &[])))?;
    let fill = graph.reshape(fill, &[])?;
    Ok(vec![graph.expand(fill, &shape)?])
}

fn shape(graph: &mut Graph, node: &mut Use) -> Outputs {
    let lengths: Vec<i64> = graph.shape(node.input(0)?).into_iter().map(|length| length as i64).collect();
    let rank = lengths.len() as i64;
    let clamped = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (clamped(node.int("start")?.unwrap_or(0)), clamped(node.int("end")?.unwrap_or(rank)));
    let lengths = lengths.get(start..end).unwrap_or_default();
    Ok(vec![graph.constant(Tensor::new(&[lengths.len()], lengths.to_vec()))?])
}

/// The numbers from 0 up, as a constant of this shape.
fn counting(graph: &mut Graph, dtype: DType, shape: &[usize]) -> Result<Value, String> {
    let numbers = Tensor::new(shape, (0..shape.iter().product::<usize>() as i64).collect());
    graph.constant(numbers.cast(dtype))
}

fn range(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (start, limit, delta) = (node.input(0)?, node.input(1)?, node.input(2)?);
    let count = ((graph.scalar(limit)? - graph.scalar(start)?) / graph.scalar(delta)?).ceil();
    if !count.is_finite() {
        return Err("it has no end".into());
    }
    // Sixteen bits cannot count far, and ONNX has the steps taken in f32.
    let dtype = graph.dtype(start);
    let wide = if dtype.is_float() && dtype.size() < 4 { DType::F32 } else { dtype };
    let steps = counting(graph, wide, &tensor::shape(&[count.max(0.0) as i64])?)?;
    let (start, delta) = (graph.cast(start, wide)?, graph.cast(delta, wide)?);
    let offsets = graph.apply("mul", &[steps, delta])?;
    let numbers = graph.apply("add", &[start, offsets])?;
    Ok(vec![graph.cast(numbers, dtype)?])
}

fn eye_like(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (like, diagonal) = (node.input(0)?, node.int("k")?.unwrap_or(0));
    let [rows, columns] = graph.shape(like)[..] else { return Err("it takes a matrix".into()) };
    let is_one = (0..rows * columns).map(|at| (at % columns) as i64 - (at / columns) as i64 == diagonal);
    let eye = Tensor::new(&[rows, columns], is_one.collect()).cast(node.dtype("dtype")?.unwrap_or(graph.dtype(like)));
    Ok(vec![graph.constant(eye)?])
}

fn cast_like(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (x, to) = (node.input(0)?, graph.dtype(node.input(1)?));
    if graph.dtype(x) == to {
        node.take("saturate");
        return Ok(vec![x]);
    }
    (node.kind, node.inputs) = ("Cast", vec![Some(x)]);
    record::apply_adjusted(graph, node, |op| op.set_attr("to", &json!(to)))
}

/// An op of two operands over any number of them.
fn fold(graph: &mut Graph, node: &Use, op: &str) -> Result<Value, String> {
    node.all_inputs()?.into_iter().skip(1).try_fold(node.input(0)?, |so_far, next| graph.apply(op, &[so_far, next]))
}

fn mean(graph: &mut Graph, node: &mut Use) -> Outputs {
    let sum = fold(graph, node, "add")?;
    let count = graph.number(graph.dtype(sum), node.inputs.len() as f64)?;
    Ok(vec![graph.apply("div", &[sum, count])?])
}

fn dropout(graph: &mut Graph, node: &mut Use) -> Outputs {
    let x = node.input(0)?;
    let mut operand = |position| node.optional(position).map(|value| graph.scalar(value)).transpose();
    if operand(2)?.is_some_and(|training| training != 0.0) && operand(1)? != Some(0.0) {
        return Err("in training it is random, so it has no right answer".into());
    }
    node.attrs.retain(|(name, _)| !matches!(*name, "ratio" | "seed"));
    let kept = graph.number(if node.opset < 10 { graph.dtype(x) } else { DType::Bool }, 1.0)?;
    Ok(vec![x, graph.expand(kept, &graph.shape(x))?])
}

/// Applies `op` along the node's axis. Before opset 13, that axis and all after it count as one.
pub fn along_axis(
    graph: &mut Graph,
    node: &mut Use,
    op: impl FnOnce(&mut Graph, Value, i64) -> Result<Value, String>,
) -> Outputs {
    let (x, is_old) = (node.input(0)?, node.opset < 13);
    let (shape, stated) = (graph.shape(x), node.int("axis")?.unwrap_or(if is_old { 1 } else { -1 }));
    let (before, after) = shape.split_at(axis(stated, shape.len())?);
    if !is_old || after.len() == 1 {
        return Ok(vec![op(graph, x, stated)?]);
    }
    let rows = graph.reshape(x, &[before.iter().product(), after.iter().product()])?;
    let y = op(graph, rows, 1)?;
    Ok(vec![graph.reshape(y, &shape)?])
}

fn global_lp_pool(graph: &mut Graph, node: &mut Use) -> Outputs {
    let x = node.input(0)?;
    let attrs = json!({"kernel_shape": graph.shape(x).get(2..), "p": node.int("p")?});
    Ok(vec![graph.apply_with("lp_pool", &[x], attrs)?])
}

fn hardmax(graph: &mut Graph, node: &mut Use) -> Outputs {
    along_axis(graph, node, |graph, x, stated| {
        let shape = graph.shape(x);
        let axis = axis(stated, shape.len())?;
        let line: Vec<usize> = (0..shape.len()).map(|at| if at == axis { shape[at] } else { 1 }).collect();
        let positions = counting(graph, DType::I64, &line)?;
        let greatest = graph.apply_with("argmax", &[x], json!({"axis": stated}))?;
        let is_greatest = graph.apply("equal", &[positions, greatest])?;
        graph.cast(is_greatest, graph.dtype(x))
    })
}

fn shrink(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (x, limit, bias) = (node.input(0)?, node.float("lambd")?.unwrap_or(0.5), node.float("bias")?.unwrap_or(0.0));
    let dtype = graph.dtype(x);
    let (bias, mut y) = (graph.number(dtype, bias)?, graph.number(dtype, 0.0)?);
    for (relation, limit, shift) in [("greater", limit, "sub"), ("less", -limit, "add")] {
        let limit = graph.number(dtype, limit)?;
        let (is_beyond, shifted) = (graph.apply(relation, &[x, limit])?, graph.apply(shift, &[x, bias])?);
        y = graph.apply("where", &[is_beyond, shifted, y])?;
    }
    Ok(vec![y])
}

fn mean_variance_normalization(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (x, axes) = (node.input(0)?, node.ints("axes")?.unwrap_or(vec![0, 2, 3]));
    let (dtype, over) = (graph.dtype(x), json!({"axes": Some(axes).filter(|axes| !axes.is_empty())}));
    let x = graph.cast(x, if dtype == DType::F64 { dtype } else { DType::F32 })?;
    let mean = graph.apply_with("mean", &[x], over.clone())?;
    let centred = graph.apply("sub", &[x, mean])?;
    let squares = graph.apply("mul", &[centred, centred])?;
    let variance = graph.apply_with("mean", &[squares], over)?;
    let spread = graph.apply("sqrt", &[variance])?;
    let epsilon = graph.number(graph.dtype(x), node.float("epsilon")?.unwrap_or(1e-9f32.into()))?;
    let divisor = graph.apply("add", &[spread, epsilon])?;
    let y = graph.apply("div", &[centred, divisor])?;
    Ok(vec![graph.cast(y, dtype)?])
}

fn center_crop_pad(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (x, target) = (node.input(0)?, tensor::shape(&graph.integers(node.input(1)?)?)?);
    let shape = graph.shape(x);
    let axes = node.ints("axes")?.unwrap_or_else(|| (0..shape.len() as i64).collect());
    if axes.len() != target.len() {
        return Err(format!("it has {} lengths for {} axes", target.len(), axes.len()));
    }
    let growth = |(&stated, &length): (&i64, &usize)| Ok(length as i64 - shape[axis(stated, shape.len())?] as i64);
    let growth: Vec<i64> = axes.iter().zip(&target).map(growth).collect::<Result<_, String>>()?;
    let pads: Vec<i64> = growth.iter().map(|all| all / 2).chain(growth.iter().map(|all| all - all / 2)).collect();
    Ok(vec![graph.apply_with("pad", &[x], json!({"pads": pads, "axes": axes}))?])
}
