//! A case on burn's tensors and autodiff, or as the statements that do the same.

use burn::tensor::{Gradients, Tensor, TensorData};
use opdiff_oracle::half::{bf16, f16};
use opdiff_oracle::internal::calls;
use opdiff_oracle::{self as oracle, Answer, Case, DType, Failure, Node, Op, Spec};

use crate::call::{call, held, with_kind, with_ranks};
use crate::context::Context;
use crate::rows::attrs::only;
use crate::rows::{self, Literal};
use crate::rust_test::{elements, primitive};
use crate::support::TABLES;
use crate::value::{Typed, Value, to_burn};
use crate::{Result, quantized};

pub fn run(case: &Case, cx: &mut Context) -> Result<Answer> {
    let Forward { leaves, outputs } = forward(case, cx)?;
    let mut grads = Vec::new();
    if let Some(objective) = objective(case, &outputs, cx)? {
        let rank = objective.held_rank();
        let gradients: Result<_> = with_ranks!(D = rank [] => {
            let objective: Tensor<D> = objective.typed()?;
            Ok(objective.is_tracked().then(|| objective.backward()))
        });
        let gradients = gradients?;
        for leaf in leaves {
            grads.push(leaf.zip(gradients.as_ref()).map_or(Ok(None), |(leaf, all)| gradient(leaf, all))?);
        }
    }
    let mut outputs = outputs.into_iter().map(download);
    let output = outputs.next().ok_or_else(|| Failure::error("the case is empty"))??;
    Ok(Answer::new(output, grads).with_more_outputs(outputs.collect::<Result<_>>()?))
}

pub struct Forward {
    /// The inputs that take a gradient, by position.
    leaves: Vec<Option<Value>>,
    pub outputs: Vec<Value>,
}

/// In a test, puts `value` into a variable.
fn named(value: Value, name: &str, shape: &[usize], cx: &mut Context) -> Value {
    let Some(lines) = cx.lines.as_mut() else { return value };
    lines.push(format!("let {name} = {};", value.literal()));
    Value::code(name.into(), shape, value.dtype)
}

pub fn forward(case: &Case, cx: &mut Context) -> Result<Forward> {
    let (mut values, mut leaves, specs) = (Vec::new(), Vec::new(), case.specs_so_far().0);
    for input in &case.inputs {
        let (x, is_leaf) = (upload(&input.tensor, cx)?, input.grad && case.upstream.is_some());
        let x = if is_leaf { call!(floats x => x.require_grad())? } else { x };
        let mut x = named(x, &input.name, input.tensor.shape(), cx);
        x.shape = input.tensor.shape().to_vec();
        leaves.push(is_leaf.then(|| x.share()));
        values.push(Some(x));
    }
    for call in calls(&case.nodes) {
        let (nodes, mut args) = (&case.nodes[call.clone()], Vec::new());
        for &arg in &nodes[0].args {
            // The last user gets the only handle, as in real code: burn then reuses the buffer in place.
            let uses = case.nodes[call.end - 1..].iter().flat_map(|node| &node.args).filter(|&&other| other == arg);
            let is_shared = uses.count() > 1 || leaves.get(arg).is_some_and(Option::is_some);
            let slot = values.get_mut(arg).ok_or_else(|| Failure::error("an operand comes after its user"))?;
            args.extend(if is_shared { slot.as_ref().map(Value::share) } else { slot.take() });
        }
        values.extend(apply(nodes, args, specs.get(values.len()..).unwrap_or_default(), cx)?.into_iter().map(Some));
    }
    let mut outputs = Vec::new();
    for (position, _) in case.outputs() {
        let y = values[case.inputs.len() + position].take().ok_or_else(|| Failure::unsupported("an inner output"))?;
        let shape = y.shape.clone();
        outputs.push(if y.quantized {
            named(quantized::floats(y, cx)?, &case.nodes[position].name, &shape, cx)
        } else {
            y
        });
    }
    Ok(Forward { leaves, outputs })
}

/// The value of each node of one call. `specs` start with theirs, unless the call is invalid.
fn apply(nodes: &[Node], mut args: Vec<Value>, specs: &[Spec], cx: &mut Context) -> Result<Vec<Value>> {
    let op = &nodes[0].op;
    if !quantized::is_kept_by(op, &cx.device) {
        args = args.into_iter().map(|arg| quantized::floats(arg, cx)).collect::<Result<_>>()?;
    }
    let is_quantized = args.first().is_some_and(|x| x.quantized) && !matches!(op, Op::Dequantize(_));
    let mut first = rows::apply(TABLES, op, args, cx)?;
    if let Some(lines) = &mut cx.lines {
        lines.extend(rows::bindings(nodes, &first.literal()));
        let variable = |(at, node): (usize, &Node)| {
            let (shape, dtype) = specs.get(at).map_or((&[][..], first.dtype), |spec| (&spec.shape, spec.dtype));
            let mut variable = Value::code(node.name.to_string(), shape, dtype);
            variable.quantized = is_quantized || first.quantized;
            variable
        };
        return Ok(nodes.iter().enumerate().map(variable).collect());
    }
    let more = std::mem::take(&mut first.more);
    let mut results: Vec<_> = [first].into_iter().chain(more).map(Some).collect();
    only(nodes[0].result < results.len(), "this result")?;
    let result = |(at, node): (usize, &Node)| {
        let mut result = results[node.result].take()?;
        if result.shape == [1] && specs.get(at).is_some_and(|spec| spec.rank() == 0) {
            result.shape.clear();
        }
        Some(result)
    };
    Ok(nodes.iter().enumerate().filter_map(result).collect())
}

/// The value whose `backward`, which starts from ones, hands each output exactly its upstream gradient.
pub fn objective(case: &Case, outputs: &[Value], cx: &Context) -> Result<Option<Value>> {
    let mut total: Option<Value> = None;
    for (y, given) in outputs.iter().zip(case.outputs()).filter_map(|(y, (_, given))| Some((y.share(), given?))) {
        // With a wrong shape there is no backward pass to run, and the shape is the finding.
        if y.shape != given.shape() {
            return Ok(None);
        }
        let upstream = upload(given, cx)?;
        let part = call!(floats y, upstream => y.mul(upstream))?;
        total = Some(match total {
            Some(total) => {
                let (total, part) = (call!(floats total => total.sum())?, call!(floats part => part.sum())?);
                call!(floats total, part => total.add(part))?
            }
            None => part,
        });
    }
    Ok(total)
}

fn gradient(leaf: Value, gradients: &Gradients) -> Result<Option<oracle::Tensor>> {
    let (rank, is_scalar) = (leaf.held_rank(), leaf.rank() == 0);
    let grad: Result<_> =
        with_ranks!(D = rank [] => Ok(Typed::<Tensor<D>>::typed(leaf)?.grad(gradients).map(Value::from)));
    let finish = |mut grad: Value| {
        grad.shape.retain(|_| !is_scalar);
        download(grad)
    };
    grad?.map(finish).transpose()
}

/// Copies a tensor of a case to the device.
fn upload(source: &oracle::Tensor, cx: &Context) -> Result<Value> {
    let (dtype, shape) = (source.dtype(), held(source.shape()).to_vec());
    if cx.lines.is_some() {
        let (kind, options) = match dtype {
            DType::Bool => (", Bool", "&device".into()),
            _ => (if dtype.is_float() { "" } else { ", Int" }, format!("(&device, {})", to_burn(dtype)?.literal())),
        };
        let data = format!("TensorData::new(vec!{}, {shape:?})", elements(source, primitive(dtype)));
        return Ok(Value::code(
            format!("Tensor::<{}{kind}>::from_data({data}, {options})", shape.len()),
            source.shape(),
            dtype,
        ));
    }
    let rank = shape.len();
    let data = match dtype {
        DType::I16 => TensorData::new(source.to_vec::<i16>(), shape),
        DType::U16 => TensorData::new(source.to_vec::<u16>(), shape),
        DType::U32 => TensorData::new(source.to_vec::<u32>(), shape),
        DType::U64 => TensorData::new(source.to_vec::<u64>(), shape),
        _ => oracle::with_element!(dtype, T => TensorData::new(source.to_vec::<T>(), shape)),
    };
    let options = (&cx.device, data.dtype());
    with_kind!(anything dtype => with_ranks!(D = rank [] => Ok(Tensor::<D, K>::from_data(data, options).into())))
}

fn download(value: Value) -> Result<oracle::Tensor> {
    let (shape, dtype, rank) = (value.shape.clone(), value.dtype, value.held_rank());
    let data: Result<TensorData> =
        with_kind!(anything dtype => with_ranks!(D = rank [] => Ok(Typed::<Tensor<D, K>>::typed(value)?.into_data())));
    let data = data?;
    Ok(match dtype {
        DType::F16 => oracle::Tensor::new(&shape, data.iter::<f16>().collect()),
        DType::BF16 => oracle::Tensor::new(&shape, data.iter::<bf16>().collect()),
        DType::F32 => oracle::Tensor::new(&shape, data.iter::<f32>().collect()),
        DType::F64 => oracle::Tensor::new(&shape, data.iter::<f64>().collect()),
        DType::Bool => oracle::Tensor::new(&shape, data.iter::<bool>().collect()),
        DType::U64 => oracle::Tensor::new(&shape, data.iter::<u64>().collect()),
        _ => oracle::Tensor::new(&shape, data.iter::<i64>().collect()).cast(dtype),
    })
}
