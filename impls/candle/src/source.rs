//! The calls of `graph`, `ops` and `image` as the source of a standalone test.

use candle_core::{Error, Result, Shape};
use opdiff_oracle::ops::{PadMode, Reduction};
use opdiff_oracle::standalone::{Check, TestFile, TestPlan};
use opdiff_oracle::{Case, DType, Op, Tensor};

use crate::attrs::{axes, axis, counts, listed};
use crate::image::{self, Convolution, Upsampling};
use crate::refusal::refuse;
use crate::rust_test::{self, Dialect, Script, elements, primitive};
use crate::{graph, operands, ops};

const IMPORTS: &[&str] = &[
    "candle_core::DType",
    "candle_core::Device",
    "candle_core::Module for forward",
    "candle_core::Result",
    "candle_core::Tensor",
    "candle_core::Var",
    "candle_nn::Conv1d",
    "candle_nn::Conv1dConfig",
    "candle_nn::Conv2d",
    "candle_nn::Conv2dConfig",
    "candle_nn::ConvTranspose1d",
    "candle_nn::ConvTranspose1dConfig",
    "candle_nn::ConvTranspose2d",
    "candle_nn::ConvTranspose2dConfig",
    "candle_nn::Embedding",
];

const VALUES: &str = "fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.flatten_all().and_then(|flat| flat.to_dtype(DType::F64)?.to_vec1()).unwrap()
}";

/// The test of a plan.
pub fn test(plan: &TestPlan) -> Result<TestFile> {
    let dialect = Dialect {
        needs: "candle-core and candle-nn".into(),
        imports: IMPORTS,
        result: Some("Result<()>"),
        lengths: "dims",
        scalar: "[0usize; 0]",
        values: VALUES,
    };
    let earlier: Vec<Script> = plan.case.before.iter().map(|case| script(case, &[])).collect::<Result<_>>()?;
    Ok(rust_test::file(&dialect, plan, &earlier, &[(String::new(), script(&plan.case.case, &plan.checks)?)]))
}

/// A variable that holds a tensor.
struct Operand<'a> {
    name: &'a str,
    dims: &'a [usize],
    is_input: bool,
}

impl Operand<'_> {
    fn contiguous(&self) -> String {
        if self.is_input { self.name.into() } else { format!("{}.contiguous()?", self.name) }
    }
}

fn script(case: &Case, checks: &[Check]) -> Result<Script> {
    let specs = operands::specs(case).map_err(|failure| Error::Msg(failure.to_string()))?;
    let mut script = Script::default();
    for input in &case.inputs {
        let name = &input.name;
        script.forward.push(format!("let {name} = {};", tensor(&input.tensor)));
        if input.grad && case.upstream.is_some() {
            script.forward.push(format!("let {name} = Var::from_tensor(&{name})?.into_inner();"));
        }
    }
    for (position, node) in case.nodes.iter().enumerate() {
        let operand =
            |&arg: &usize| Operand { name: case.name(arg), dims: &specs[arg].shape, is_input: arg < case.inputs.len() };
        let args: Vec<Operand> = node.args.iter().map(operand).collect();
        let call = match &node.op {
            Op::Softmax(attrs) => softmax(case, position, &args[0], axis(attrs.axis, args[0].dims.len())?),
            op => call(op, &args)?,
        };
        script.forward.push(format!("let {} = {call};", node.name));
    }
    if let (Some(upstream), Some(last)) = (&case.upstream, case.nodes.last()) {
        script.backward.push(format!("let upstream = {};", tensor(upstream)));
        script.backward.push(format!("let grads = {}.mul(&upstream)?.backward()?;", last.name));
        let find = |input: &str| format!("grads.get(&{input}).cloned()");
        script.backward.extend(operands::gradients(checks, find, |input| format!("unwrap_or({input}.zeros_like()?)")));
    }
    Ok(script)
}

fn tensor(tensor: &Tensor) -> String {
    let (kind, cast) = match tensor.dtype() {
        DType::F16 => ("f32", ".to_dtype(DType::F16)?"),
        DType::BF16 => ("f32", ".to_dtype(DType::BF16)?"),
        DType::I32 => ("u32", ""),
        DType::Bool => ("u8", ""),
        other => (primitive(other), ""),
    };
    format!("Tensor::from_vec(vec!{}, {}, &Device::Cpu)?{cast}", elements(tensor, kind), shape(tensor.shape()))
}

fn shape(dims: &[usize]) -> String {
    match dims {
        [len] => len.to_string(),
        _ if dims.len() > 6 => format!("vec!{dims:?}"),
        _ => format!("{dims:?}").replace('[', "(").replace(']', ")"),
    }
}

fn call(op: &Op, args: &[Operand]) -> Result<String> {
    let (x, dims, rank) = (args[0].name, args[0].dims, args[0].dims.len());
    let binary = |method: &str| format!("{x}.broadcast_{method}(&{})?", args[1].name);
    let keepdim = |keepdims: bool| if keepdims { "_keepdim" } else { "" };
    Ok(match op {
        Op::Resize(attrs) => match image::upsampling(attrs, dims)? {
            Upsampling::Nearest1d(len) => format!("{x}.upsample_nearest1d({len})?"),
            Upsampling::Nearest2d(height, width) => format!("{x}.upsample_nearest2d({height}, {width})?"),
            Upsampling::Bilinear(height, width, corners) => {
                format!("{x}.upsample_bilinear2d({height}, {width}, {corners})?")
            }
            Upsampling::BilinearByScale(height, width, corners) => {
                format!("{x}.upsample_bilinear2d_with_scale({height:?}, {width:?}, {corners})?")
            }
        },
        Op::Gather(attrs) => match (dims, axis(attrs.axis, rank)?) {
            (&[_, width], 0) => {
                format!("Embedding::new({}.clone(), {width}).forward(&{})?", args[0].contiguous(), args[1].name)
            }
            (_, axis) => format!("{}.index_select(&{}, {axis})?", args[0].contiguous(), args[1].name),
        },
        Op::IndexSelect(attrs) => {
            format!(
                "{}.index_select(&{}.flatten_all()?, {})?",
                args[0].contiguous(),
                args[1].name,
                axis(attrs.axis, rank)?
            )
        }
        Op::GatherElements(attrs) => {
            format!("{}.gather(&{}, {})?", args[0].contiguous(), args[1].contiguous(), axis(attrs.axis, rank)?)
        }
        Op::ScatterElements(attrs) => {
            let method = if attrs.reduction == Reduction::Add { "scatter_add" } else { "scatter" };
            format!("{x}.{method}(&{}, &{}, {})?", args[1].contiguous(), args[2].contiguous(), axis(attrs.axis, rank)?)
        }
        Op::Add(_) | Op::Sub(_) | Op::Mul(_) | Op::Div(_) | Op::Maximum(_) | Op::Minimum(_) | Op::Matmul(_) => {
            binary(op.name())
        }
        Op::Where(_) => {
            let common = shape(&broadcast(&broadcast(dims, args[1].dims)?, args[2].dims)?);
            let [condition, a, b] = [0, 1, 2].map(|at| format!("{}.broadcast_as({common})?", args[at].name));
            format!("{condition}.where_cond(&{a}, &{b})?")
        }
        Op::Expand(attrs) => format!("{x}.expand({})?", shape(&broadcast(dims, &counts(&attrs.shape)?)?)),
        Op::Permute(attrs) => format!("{x}.permute({:?})?", ops::permutation(attrs.perm.as_deref(), rank)?),
        Op::Reshape(attrs) => format!("{x}.reshape({})?", shape(&counts(&attrs.shape)?)),
        Op::Slice(attrs) => {
            let narrow = |(axis, start, len)| format!(".narrow({axis}, {start}, {len})?");
            chain(x, ops::narrowings(attrs, dims)?.into_iter().map(narrow).collect())
        }
        Op::Flip(attrs) => format!("{}.flip(&{:?})?", args[0].contiguous(), axes(Some(&attrs.axes), rank)?),
        Op::Concat(attrs) => {
            let all: Vec<String> = args.iter().map(|arg| format!("&{}", arg.name)).collect();
            format!("Tensor::cat(&[{}], {})?", all.join(", "), axis(attrs.axis, rank)?)
        }
        Op::Tile(attrs) => format!("{x}.repeat({})?", shape(&listed(Some(&attrs.repeats), rank, 0)?)),
        Op::Cast(attrs) => format!("{x}.to_dtype(DType::{:?})?", graph::float_dtype(attrs.to)?),
        Op::Pad(attrs) => {
            let method = if attrs.mode == PadMode::Edge { "pad_with_same" } else { "pad_with_zeros" };
            let pad = |(axis, before, after)| format!(".{method}({axis}, {before}, {after})?");
            chain(x, ops::margins(attrs, rank)?.into_iter().map(pad).collect())
        }
        Op::Sum(attrs) | Op::Mean(attrs) => {
            format!("{x}.{}{}({:?})?", op.name(), keepdim(attrs.keepdims), ops::reduced(attrs, rank)?)
        }
        Op::Max(attrs) | Op::Min(attrs) => match ops::reduced(attrs, rank)?[..] {
            [axis] => format!("{x}.{}{}({axis})?", op.name(), keepdim(attrs.keepdims)),
            _ => format!("{x}.{}_all()?", op.name()),
        },
        Op::Cumsum(attrs) => format!("{x}.cumsum({})?", axis(attrs.axis, rank)?),
        Op::LogSoftmax(attrs) => format!("candle_nn::ops::log_softmax(&{x}, {})?", axis(attrs.axis, rank)?),
        Op::MaxPool(attrs) => {
            pool(x, "max", image::plain_windows(&attrs.kernel_shape, &attrs.strides, &attrs.pads, &attrs.dilations)?)
        }
        Op::AvgPool(attrs) => {
            pool(x, "avg", image::plain_windows(&attrs.kernel_shape, &attrs.strides, &attrs.pads, &attrs.dilations)?)
        }
        Op::Conv(attrs) => convolve(image::conv(attrs, args[1].dims)?, args),
        Op::ConvTranspose(attrs) => convolve(image::conv_transpose(attrs, args[1].dims)?, args),
        _ => return refuse(op.name()),
    })
}

fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    Ok(Shape::from(a).broadcast_shape_binary_op(&b.into(), "broadcast")?.into_dims())
}

fn chain(x: &str, calls: String) -> String {
    if calls.is_empty() { format!("{x}.clone()") } else { format!("{x}{calls}") }
}

fn pool(x: &str, kind: &str, (kernel, stride): (image::Pair, image::Pair)) -> String {
    format!("{x}.{kind}_pool2d_with_stride({kernel:?}, {stride:?})?")
}

fn convolve(convolution: Convolution, args: &[Operand]) -> String {
    // A configuration prints as the expression that makes it.
    let (module, config) = match convolution {
        Convolution::Plain1d(config) => ("Conv1d", format!("{config:?}")),
        Convolution::Plain2d(config) => ("Conv2d", format!("{config:?}")),
        Convolution::Transposed1d(config) => ("ConvTranspose1d", format!("{config:?}")),
        Convolution::Transposed2d(config) => ("ConvTranspose2d", format!("{config:?}")),
    };
    let bias = args.get(2).map_or("None".into(), |bias| format!("Some({}.clone())", bias.name));
    format!("{module}::new({}.clone(), {bias}, {config}).forward(&{})?", args[1].name, args[0].name)
}

/// Which kernel runs depends on the operand's layout, so the nodes before this one are run to see it.
fn softmax(case: &Case, position: usize, x: &Operand, axis: usize) -> String {
    let front = Case::new(case.inputs.clone(), case.nodes[..position].to_vec(), case.upstream.clone());
    let operand = case.nodes[position].args[0];
    match graph::values(&front) {
        Ok(values) if ops::fuses_softmax(&values[operand], axis) => {
            format!("candle_nn::ops::softmax_last_dim(&{})?", x.name)
        }
        _ => format!("candle_nn::ops::softmax(&{}, {axis})?", x.name),
    }
}
