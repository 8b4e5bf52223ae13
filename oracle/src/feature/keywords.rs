//! The keywords of attributes that are features too.

use crate::tensor::names::keywords;

keywords! {
    /// The interpolation kernel of `resize`.
    pub enum ResizeMode {
        /// The nearest element, by [`NearestMode`].
        Nearest = "nearest",
        /// The triangle.
        Linear = "linear",
        /// Keys' cubic.
        Cubic = "cubic",
        /// `sinc(t)·sinc(t/3)` for `|t| < 3`.
        Lanczos3 = "lanczos3",
    }
}

keywords! {
    /// How output `j` of `m` maps to a coordinate on an input of length `n`, at scale `s`.
    pub enum CoordinateMode {
        /// `(j + ½)/s − ½`.
        HalfPixel = "half_pixel",
        /// `j/s`.
        Asymmetric = "asymmetric",
        /// `j(n − 1)/(m − 1)`, or 0 for one output.
        AlignCorners = "align_corners",
        /// `half_pixel`, or 0 for one output.
        PytorchHalfPixel = "pytorch_half_pixel",
        /// `half_pixel + (n/2)(1 − m/(s·n))`.
        HalfPixelSymmetric = "half_pixel_symmetric",
        /// `(n − 1)(b + j(e − b)/(m − 1))` for a roi from `b` to `e`, or its middle for one output.
        TfCropAndResize = "tf_crop_and_resize",
    }
}

keywords! {
    /// How a coordinate `x` becomes an index in mode `nearest`.
    pub enum NearestMode {
        /// `ceil(x − ½)`.
        RoundPreferFloor = "round_prefer_floor",
        /// `floor(x + ½)`.
        RoundPreferCeil = "round_prefer_ceil",
        /// `floor(x)`.
        Floor = "floor",
        /// `ceil(x)`.
        Ceil = "ceil",
    }
}

keywords! {
    /// How `sizes` are read.
    pub enum AspectPolicy {
        /// As the output lengths.
        Stretch = "stretch",
        /// All listed axes take the least `size/n` as their scale, and `floor(n·s + ½)` as their length.
        NotLarger = "not_larger",
        /// The same with the greatest.
        NotSmaller = "not_smaller",
    }
}

keywords! {
    /// How a scatter joins an update with what is there.
    pub enum Reduction {
        /// The update replaces it. Of several for one place, any may stay.
        None = "none",
        /// Their sum.
        Add = "add",
        /// Their product.
        Mul = "mul",
        /// The greater.
        Max = "max",
        /// The lesser.
        Min = "min",
    }
}

keywords! {
    /// How `grid_sample` reads between elements.
    pub enum SampleMode {
        /// The triangle kernel.
        Linear = "linear",
        /// The nearest element; a half rounds to the even one.
        Nearest = "nearest",
        /// Keys' cubic with a coefficient of −0.75.
        Cubic = "cubic",
    }
}

keywords! {
    /// What a tap of `grid_sample` reads outside the tensor.
    pub enum PaddingMode {
        /// Zero.
        Zeros = "zeros",
        /// The edge.
        Border = "border",
        /// The mirror image about −1 and 1 of the grid.
        Reflection = "reflection",
    }
}

keywords! {
    /// What `pad` writes outside the tensor.
    pub enum PadMode {
        /// `constant_value`.
        Constant = "constant",
        /// The mirror image, without repeating the edge.
        Reflect = "reflect",
        /// The edge.
        Edge = "edge",
        /// The other end of the axis.
        Wrap = "wrap",
    }
}

keywords! {
    /// Padding worked out from the lengths, as in ONNX.
    pub enum AutoPad {
        /// `pads` as given.
        NotSet = "notset",
        /// No padding.
        Valid = "valid",
        /// Enough for `ceil(n / stride)` outputs, with an odd one at the end.
        SameUpper = "same_upper",
        /// The same, with an odd one at the start.
        SameLower = "same_lower",
    }
}
