//! The ops that move, sample, pool, reduce and multiply. Each is one primitive.

use super::record::{Record, Takes};
use crate::bound::Extreme;
use crate::primitive::{AdaptiveAvgPool, AvgPool, Cast, Concat, Conv, ConvTranspose, Dequantize, Flip, Fold, Gather};
use crate::primitive::{GatherNd, GridSample, MaxPool, Operator, Pad, Permute, Primitive, Reduce, Remainder, Resize};
use crate::primitive::{Scan, ScatterElements, ScatterNd, Slice, Softmax, TargetShape, Tile};
use crate::tensor::attrs::NoAttrs;

pub(super) const RESIZE: Record<Resize> =
    Record::<Resize>::primitive("resize", "x", |attrs| Primitive::Resize(attrs.clone())).onnx("Resize");
pub(super) const GATHER: Record<Gather> =
    Record::<Gather>::primitive("gather", "data indices", |attrs| Primitive::Gather(false, attrs.clone()))
        .onnx("Gather")
        .takes(Takes::Anything);
pub(super) const INDEX_SELECT: Record<Gather> =
    Record::<Gather>::primitive("index_select", "data indices", |attrs| Primitive::Gather(true, attrs.clone()))
        .takes(Takes::Anything);
pub(super) const GATHER_ELEMENTS: Record<Gather> =
    Record::<Gather>::primitive("gather_elements", "data indices", |attrs| Primitive::GatherElements(attrs.clone()))
        .onnx("GatherElements")
        .takes(Takes::Anything);
pub(super) const GATHER_ND: Record<GatherNd> =
    Record::<GatherNd>::primitive("gather_nd", "data indices", |attrs| Primitive::GatherNd(attrs.clone()))
        .onnx("GatherND")
        .takes(Takes::Anything);
pub(super) const SCATTER_ELEMENTS: Record<ScatterElements> =
    Record::<ScatterElements>::primitive("scatter_elements", "data indices updates", |attrs| {
        Primitive::ScatterElements(attrs.clone())
    })
    .onnx("ScatterElements")
    .takes(Takes::Anything);
pub(super) const SCATTER_ND: Record<ScatterNd> =
    Record::<ScatterNd>::primitive("scatter_nd", "data indices updates", |attrs| Primitive::ScatterNd(attrs.clone()))
        .onnx("ScatterND")
        .takes(Takes::Anything);
pub(super) const DEQUANTIZE: Record<Dequantize> =
    Record::<Dequantize>::primitive("dequantize", "q scale zero_point?", |attrs| Primitive::Dequantize(attrs.clone()))
        .onnx("DequantizeLinear")
        .data(1);
pub(super) const ADD: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("add", "a b", |_| Primitive::Arithmetic(Operator::Add))
        .onnx("Add")
        .takes(Takes::Numbers);
pub(super) const SUB: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("sub", "a b", |_| Primitive::Arithmetic(Operator::Sub))
        .onnx("Sub")
        .takes(Takes::Numbers);
pub(super) const MUL: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("mul", "a b", |_| Primitive::Arithmetic(Operator::Mul))
        .onnx("Mul")
        .takes(Takes::Numbers);
pub(super) const DIV: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("div", "a b", |_| Primitive::Arithmetic(Operator::Div))
        .onnx("Div")
        .takes(Takes::Numbers);
pub(super) const EXPAND: Record<TargetShape> =
    Record::<TargetShape>::primitive("expand", "x", |attrs| Primitive::Expand(attrs.clone()))
        .onnx("Expand")
        .takes(Takes::Anything);
pub(super) const SUM: Record<Reduce> =
    Record::<Reduce>::primitive("sum", "x", |attrs| Primitive::Reduce(Fold::Sum, attrs.clone()))
        .onnx("ReduceSum")
        .takes(Takes::Numbers);
pub(super) const PERMUTE: Record<Permute> =
    Record::<Permute>::primitive("permute", "x", |attrs| Primitive::Permute(attrs.clone()))
        .onnx("Transpose")
        .takes(Takes::Anything);
pub(super) const RESHAPE: Record<TargetShape> =
    Record::<TargetShape>::primitive("reshape", "x", |attrs| Primitive::Reshape(attrs.clone()))
        .onnx("Reshape")
        .takes(Takes::Anything);
pub(super) const SLICE: Record<Slice> =
    Record::<Slice>::primitive("slice", "x", |attrs| Primitive::Slice(attrs.clone()))
        .onnx("Slice")
        .takes(Takes::Anything);
pub(super) const FLIP: Record<Flip> =
    Record::<Flip>::primitive("flip", "x", |attrs| Primitive::Flip(attrs.clone())).takes(Takes::Anything);
pub(super) const CONCAT: Record<Concat> =
    Record::<Concat>::primitive("concat", "x*", |attrs| Primitive::Concat(attrs.clone()))
        .onnx("Concat")
        .takes(Takes::Anything);
pub(super) const TILE: Record<Tile> =
    Record::<Tile>::primitive("tile", "x", |attrs| Primitive::Tile(attrs.clone())).onnx("Tile").takes(Takes::Anything);
pub(super) const CAST: Record<Cast> = Record::<Cast>::primitive("cast", "x", |attrs| Primitive::Cast(attrs.clone()))
    .onnx("Cast")
    .takes(Takes::Anything)
    .gradient_if(|attrs, _| attrs.to.is_float() && !attrs.to.is_quantized());
pub(super) const MAX_POOL: Record<MaxPool> =
    Record::<MaxPool>::primitive("max_pool", "x", |attrs| Primitive::MaxPool(attrs.clone())).onnx("MaxPool");
pub(super) const AVG_POOL: Record<AvgPool> =
    Record::<AvgPool>::primitive("avg_pool", "x", |attrs| Primitive::AvgPool(attrs.clone())).onnx("AveragePool");
pub(super) const ADAPTIVE_AVG_POOL: Record<AdaptiveAvgPool> =
    Record::<AdaptiveAvgPool>::primitive("adaptive_avg_pool", "x", |attrs| Primitive::AdaptiveAvgPool(attrs.clone()));
pub(super) const CONV: Record<Conv> =
    Record::<Conv>::primitive("conv", "x weight bias?", |attrs| Primitive::Conv(attrs.clone())).onnx("Conv");
pub(super) const CONV_TRANSPOSE: Record<ConvTranspose> =
    Record::<ConvTranspose>::primitive("conv_transpose", "x weight bias?", |attrs| {
        Primitive::ConvTranspose(attrs.clone())
    })
    .onnx("ConvTranspose");
pub(super) const MEAN: Record<Reduce> =
    Record::<Reduce>::primitive("mean", "x", |attrs| Primitive::Reduce(Fold::Mean, attrs.clone())).onnx("ReduceMean");
pub(super) const PROD: Record<Reduce> =
    Record::<Reduce>::primitive("prod", "x", |attrs| Primitive::Reduce(Fold::Prod, attrs.clone()))
        .onnx("ReduceProd")
        .takes(Takes::Numbers);
pub(super) const MAX: Record<Reduce> =
    Record::<Reduce>::primitive("max", "x", |attrs| Primitive::Reduce(Fold::Extreme(Extreme::Max), attrs.clone()))
        .onnx("ReduceMax")
        .takes(Takes::Numbers);
pub(super) const MIN: Record<Reduce> =
    Record::<Reduce>::primitive("min", "x", |attrs| Primitive::Reduce(Fold::Extreme(Extreme::Min), attrs.clone()))
        .onnx("ReduceMin")
        .takes(Takes::Numbers);
pub(super) const CUMSUM: Record<Scan> =
    Record::<Scan>::primitive("cumsum", "x", |attrs| Primitive::Scan(false, attrs.clone()))
        .onnx("CumSum")
        .takes(Takes::Numbers);
pub(super) const CUMPROD: Record<Scan> =
    Record::<Scan>::primitive("cumprod", "x", |attrs| Primitive::Scan(true, attrs.clone()))
        .onnx("CumProd")
        .takes(Takes::Numbers);
pub(super) const SOFTMAX: Record<Softmax> =
    Record::<Softmax>::primitive("softmax", "x", |attrs| Primitive::Softmax(false, attrs.clone())).onnx("Softmax");
pub(super) const LOG_SOFTMAX: Record<Softmax> =
    Record::<Softmax>::primitive("log_softmax", "x", |attrs| Primitive::Softmax(true, attrs.clone()))
        .onnx("LogSoftmax");
pub(super) const MATMUL: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("matmul", "a b", |_| Primitive::Matmul).onnx("MatMul");
pub(super) const GRID_SAMPLE: Record<GridSample> =
    Record::<GridSample>::primitive("grid_sample", "x grid", |attrs| Primitive::GridSample(attrs.clone()))
        .onnx("GridSample");
pub(super) const PAD: Record<Pad> =
    Record::<Pad>::primitive("pad", "x", |attrs| Primitive::Pad(attrs.clone())).onnx("Pad").takes(Takes::Anything);
pub(super) const WHERE: Record<NoAttrs> = Record::<NoAttrs>::primitive("where", "condition a b", |_| Primitive::Where)
    .onnx("Where")
    .data(1)
    .takes(Takes::Anything);
pub(super) const MAXIMUM: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("maximum", "a b", |_| Primitive::Extremum(Extreme::Max))
        .onnx("Max")
        .takes(Takes::Numbers);
pub(super) const MINIMUM: Record<NoAttrs> =
    Record::<NoAttrs>::primitive("minimum", "a b", |_| Primitive::Extremum(Extreme::Min))
        .onnx("Min")
        .takes(Takes::Numbers);
pub(super) const REMAINDER: Record<Remainder> =
    Record::<Remainder>::primitive("remainder", "a b", |attrs| Primitive::Remainder(attrs.clone()))
        .onnx("Mod")
        .takes(Takes::Numbers);
