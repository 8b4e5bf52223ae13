//! The groups of ops.

use crate::tensor::names::keywords;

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
        /// Elementary functions and rounding.
        Elementwise = "elementwise",
        /// Activation functions.
        Activation = "activation",
        /// Normalization.
        Norm = "norm",
        /// Sorting, and the positions of extremes.
        Order = "order",
        /// Comparisons, and operations on bools and bits.
        Logic = "logic",
        /// Variance, norms of a vector, log-sum-exp, and global and Lp pools.
        Statistic = "statistic",
        /// Attention, and rotary position embedding.
        Attention = "attention",
        /// Products of matrices with a bias, and `einsum`.
        Dense = "dense",
        /// Losses.
        Loss = "loss",
        /// Quantization, and products of quantized matrices.
        Quantized = "quantized",
        /// Ops that cut, reshape, mask or overwrite.
        Move = "move",
        /// An op that carries its own formula, and those that only formulas need. They are not generated.
        Formula = "formula",
    }
}

impl Family {
    /// Whether it is one of the ten that protocol version 1 began with. Those never get further ops, so that an
    /// implementation which names one is sent only what it knows.
    pub(crate) fn is_original(self) -> bool {
        self <= Family::Select
    }
}
