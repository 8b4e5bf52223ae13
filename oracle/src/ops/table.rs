//! The list of ops.

use serde_json::Value;

use super::attrs::Attrs;
use super::*;
use crate::case::require;
use crate::names::{find, keywords};

keywords! {
    /// A group of ops that `--op` can name.
    pub enum Family {
        /// `resize` alone.
        Resize = "resize",
        /// Gathers, scatters and `dequantize`.
        Index = "index",
        /// Arithmetic with broadcasting, `expand` and `sum`.
        Broadcast = "broadcast",
        /// Ops that rearrange data, and `cast`.
        View = "view",
        /// Pooling.
        Pool = "pool",
        /// Convolutions.
        Conv = "conv",
        /// Reductions, scans and softmax.
        Reduce = "reduce",
        /// `matmul` alone.
        Matmul = "matmul",
        /// `grid_sample` and `pad`.
        Sample = "sample",
        /// Ops that choose between operands, and `remainder`.
        Select = "select",
    }
}

impl Family {
    /// The names of its ops.
    pub fn ops(self) -> impl Iterator<Item = &'static str> {
        Op::NAMES.iter().zip(Op::FAMILIES).filter(move |&(_, &family)| family == self).map(|(&name, _)| name)
    }

    /// The ops that a name stands for: a family's, or else the op of that name.
    ///
    /// # Errors
    /// If it is neither.
    pub fn expand(name: &str) -> Result<Vec<&'static str>, String> {
        let known = [Family::NAMES, Op::NAMES].concat();
        let at = find("op or family", name, &known)?;
        Ok(Family::ALL.get(at).map_or_else(|| vec![known[at]], |family| family.ops().collect()))
    }
}

macro_rules! ops {
    ($($family:ident { $($(#[$meta:meta])* $variant:ident($attrs:ty) = $name:literal, $arity:expr, $definition:expr;)* })*) => {
        /// An op with its attributes. `docs/ops.md` defines each.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Op {
            $($($(#[$meta])* $variant($attrs),)*)*
        }

        enum Position {
            $($($variant,)*)*
        }

        impl Op {
            /// The name of every op.
            pub const NAMES: &'static [&'static str] = &[$($($name,)*)*];
            const FAMILIES: &'static [Family] = &[$($(ops!(@per $variant Family::$family),)*)*];
            const DEFAULTS: &'static [fn() -> Op] = &[$($(|| Op::$variant(<$attrs>::default()),)*)*];

            /// The position of this op's name in [`Op::NAMES`].
            pub fn position(&self) -> usize {
                match self { $($(Op::$variant(_) => Position::$variant as usize,)*)* }
            }

            /// The least and the most operands that it takes.
            pub fn arity(&self) -> std::ops::RangeInclusive<usize> {
                match self { $($(Op::$variant(_) => $arity,)*)* }
            }

            fn attrs(&self) -> &dyn Attrs {
                match self { $($(Op::$variant(attrs) => attrs,)*)* }
            }

            fn attrs_mut(&mut self) -> &mut dyn Attrs {
                match self { $($(Op::$variant(attrs) => attrs,)*)* }
            }

            pub(crate) fn with_definition<T>(&self, work: impl FnOnce(&dyn Definition) -> T) -> T {
                match self { $($(Op::$variant(attrs) => work(&$definition(attrs)),)*)* }
            }
        }
    };
    (@per $variant:ident $family:expr) => { $family };
}

ops! {
    Resize {
        /// ONNX Resize of `x`.
        Resize(Resize) = "resize", 1..=1, resize::Resizing;
    }
    Index {
        /// ONNX Gather of `data, indices`: the index shape replaces the axis.
        Gather(Gather) = "gather", 2..=2, gather::Take::keeping_shape;
        /// A gather of `data, indices` with the indices flattened.
        IndexSelect(Gather) = "index_select", 2..=2, gather::Take::flattening;
        /// ONNX GatherElements of `data, indices`.
        GatherElements(Gather) = "gather_elements", 2..=2, gather::Elements;
        /// ONNX GatherND of `data, indices`.
        GatherNd(GatherNd) = "gather_nd", 2..=2, gather::Tuples;
        /// ONNX ScatterElements of `data, indices, updates`.
        ScatterElements(ScatterElements) = "scatter_elements", 3..=3, scatter::Scatter::elements;
        /// ONNX ScatterND of `data, indices, updates`.
        ScatterNd(ScatterNd) = "scatter_nd", 3..=3, scatter::Scatter::tuples;
        /// ONNX DequantizeLinear of `q, scale` and an optional `zero_point`.
        Dequantize(Dequantize) = "dequantize", 2..=3, dequantize::Dequantizing;
    }
    Broadcast {
        /// `a + b`.
        Add(NoAttrs) = "add", 2..=2, |_| elementwise::Binary::Add;
        /// `a - b`.
        Sub(NoAttrs) = "sub", 2..=2, |_| elementwise::Binary::Sub;
        /// `a * b`.
        Mul(NoAttrs) = "mul", 2..=2, |_| elementwise::Binary::Mul;
        /// `a / b`.
        Div(NoAttrs) = "div", 2..=2, |_| elementwise::Binary::Div;
        /// ONNX Expand of `x`: it and the shape broadcast to each other.
        Expand(TargetShape) = "expand", 1..=1, view::Expanding;
        /// ONNX ReduceSum of `x`.
        Sum(Reduce) = "sum", 1..=1, |attrs| reduce::Reducing(attrs, reduce::Fold::Sum);
    }
    View {
        /// ONNX Transpose of `x`.
        Permute(Permute) = "permute", 1..=1, view::Permuting;
        /// `x` in another shape, with every length written out.
        Reshape(TargetShape) = "reshape", 1..=1, view::Reshaping;
        /// ONNX Slice of `x`.
        Slice(Slice) = "slice", 1..=1, view::Slicing;
        /// `x` with some axes reversed.
        Flip(Flip) = "flip", 1..=1, view::Flipping;
        /// ONNX Concat of one or more operands.
        Concat(Concat) = "concat", 1..=usize::MAX, view::Joining;
        /// ONNX Tile of `x`.
        Tile(Tile) = "tile", 1..=1, view::Tiling;
        /// `x` in another float dtype.
        Cast(Cast) = "cast", 1..=1, cast::Casting;
    }
    Pool {
        /// ONNX MaxPool of `x`.
        MaxPool(MaxPool) = "max_pool", 1..=1, pool::Pool::Max;
        /// ONNX AveragePool of `x`.
        AvgPool(AvgPool) = "avg_pool", 1..=1, pool::Pool::Avg;
        /// PyTorch's adaptive average pooling of `x`.
        AdaptiveAvgPool(AdaptiveAvgPool) = "adaptive_avg_pool", 1..=1, pool::Pool::Adaptive;
    }
    Conv {
        /// ONNX Conv of `x, weight` and an optional `bias`.
        Conv(Conv) = "conv", 2..=3, conv::Convolution::Plain;
        /// ONNX ConvTranspose of `x, weight` and an optional `bias`.
        ConvTranspose(ConvTranspose) = "conv_transpose", 2..=3, conv::Convolution::Transposed;
    }
    Reduce {
        /// ONNX ReduceMean of `x`.
        Mean(Reduce) = "mean", 1..=1, |attrs| reduce::Reducing(attrs, reduce::Fold::Mean);
        /// ONNX ReduceProd of `x`.
        Prod(Reduce) = "prod", 1..=1, |attrs| reduce::Reducing(attrs, reduce::Fold::Prod);
        /// ONNX ReduceMax of `x`.
        Max(Reduce) = "max", 1..=1, |attrs| reduce::Reducing(attrs, reduce::Fold::Max);
        /// ONNX ReduceMin of `x`.
        Min(Reduce) = "min", 1..=1, |attrs| reduce::Reducing(attrs, reduce::Fold::Min);
        /// ONNX CumSum of `x`.
        Cumsum(Scan) = "cumsum", 1..=1, scan::Scanning::sums;
        /// ONNX CumProd of `x`.
        Cumprod(Scan) = "cumprod", 1..=1, scan::Scanning::products;
        /// ONNX Softmax of `x`.
        Softmax(Softmax) = "softmax", 1..=1, softmax::Normalizing::plain;
        /// ONNX LogSoftmax of `x`.
        LogSoftmax(Softmax) = "log_softmax", 1..=1, softmax::Normalizing::log;
    }
    Matmul {
        /// NumPy's `matmul` of `a, b`.
        Matmul(NoAttrs) = "matmul", 2..=2, |_| matmul::Multiplying;
    }
    Sample {
        /// ONNX GridSample of `x, grid`.
        GridSample(GridSample) = "grid_sample", 2..=2, grid_sample::Sampling;
        /// ONNX Pad of `x`.
        Pad(Pad) = "pad", 1..=1, pad::Padding;
    }
    Select {
        /// ONNX Where of `condition, a, b`.
        Where(NoAttrs) = "where", 3..=3, |_| select::Choosing;
        /// The greater of `a, b`.
        Maximum(NoAttrs) = "maximum", 2..=2, |_| select::Extremum(crate::reference::Extreme::Max);
        /// The lesser of `a, b`.
        Minimum(NoAttrs) = "minimum", 2..=2, |_| select::Extremum(crate::reference::Extreme::Min);
        /// The remainder of `a / b`.
        Remainder(Remainder) = "remainder", 2..=2, remainder::Dividing;
    }
}

impl Op {
    /// The op of this name, with default attributes.
    ///
    /// # Errors
    /// If there is none; the message names the nearest.
    pub fn named(name: &str) -> Result<Op, String> {
        find("op", name, Self::NAMES).map(|at| Self::DEFAULTS[at]())
    }

    /// Its name in a case file.
    pub fn name(&self) -> &'static str {
        Self::NAMES[self.position()]
    }

    /// Its family.
    pub fn family(&self) -> Family {
        Self::FAMILIES[self.position()]
    }

    /// Whether a strided tensor library can do it without copying.
    pub fn is_view(&self) -> bool {
        matches!(self, Op::Permute(_) | Op::Slice(_) | Op::Flip(_) | Op::Expand(_) | Op::Reshape(_))
    }

    /// The position of the operand whose dtype is "the" dtype of the node.
    pub(crate) fn data_arg(&self) -> usize {
        usize::from(matches!(self, Op::Where(_) | Op::Dequantize(_)))
    }

    /// The type and shape of its result.
    ///
    /// # Errors
    /// If the operands or attributes are invalid.
    pub fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        require!(self.arity().contains(&args.len()), "it cannot take {} operands", args.len());
        self.with_definition(|op| op.infer(args))
    }

    /// The names of its attributes.
    pub fn attr_names(&self) -> &'static [&'static str] {
        self.attrs().names()
    }

    pub(crate) fn required_attrs(&self) -> &'static [&'static str] {
        self.attrs().required()
    }

    fn attr_position(&self, name: &str) -> Option<usize> {
        self.attr_names().iter().position(|&known| known == name)
    }

    /// An attribute as JSON: `null` if it is left out and has no default value, `None` if the op has no such attribute.
    pub fn attr(&self, name: &str) -> Option<Value> {
        self.attr_position(name).map(|at| self.attrs().get(at))
    }

    /// Whether it has this attribute, at its default.
    pub fn is_default(&self, name: &str) -> bool {
        self.attr_position(name).is_some_and(|at| self.attrs().is_default(at))
    }

    /// A quick test that is enough for a support to allow the attribute.
    pub(crate) fn attr_is_listed(&self, name: &str, allowed: &[Value]) -> bool {
        self.attrs().is_listed(name, allowed)
    }

    /// Every value of an attribute that is a keyword or a flag; none for any other.
    pub fn attr_choices(&self, name: &str) -> Vec<Value> {
        let choices = self.attr_position(name).map_or(&[][..], |at| self.attrs().choices(at));
        choices.iter().map(|&choice| choice.parse::<u8>().map_or_else(|_| choice.into(), Value::from)).collect()
    }

    /// Sets an attribute from JSON. `null` restores its default.
    ///
    /// # Errors
    /// If the op has no such attribute, or the value has the wrong type.
    pub fn set_attr(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let at = find("attribute", name, self.attr_names())?;
        self.attrs_mut().set(at, value).map_err(|error| format!("attribute {}: {error}", self.attr_names()[at]))
    }

    /// The attributes that a file states: those off their default, and those that a reader looks for first.
    pub fn stated_attrs(&self) -> Vec<(&'static str, Value)> {
        let attrs = self.attrs();
        let stated = |&(at, name): &(usize, &&str)| {
            !attrs.is_default(at) || attrs.required().contains(name) || matches!(*name, "axis" | "mode")
        };
        attrs.names().iter().enumerate().filter(stated).map(|(at, &name)| (name, attrs.get(at))).collect()
    }

    /// Whether an attribute has any effect, given the others.
    pub fn uses_attr(&self, name: &str) -> bool {
        match self {
            Op::Resize(resize) => resize.uses(name),
            Op::Pad(pad) => name != "constant_value" || pad.mode == PadMode::Constant,
            _ => true,
        }
    }
}
