//! The vocabulary of what a node can be like.
//!
//! One set of words says what an implementation supports, what a run reached, and when a fault shows.

use std::fmt;

use super::keywords::{AspectPolicy, AutoPad, CoordinateMode, NearestMode, PaddingMode, Reduction};
use crate::DType;

const FLAG: &[&str] = &["0", "1"];
const RANKS: &[&str] = &["0", "1", "2", "3", "4", "5", "6", "7", "8"];
pub(crate) const MODES: &[&str] = &["nearest", "linear", "cubic", "lanczos3", "constant", "reflect", "edge", "wrap"];
/// The lower ends of the size classes: vector and workgroup widths, and the 16-bit limit.
pub(crate) const SIZE_STEPS: &[usize] = &[0, 2, 3, 5, 9, 17, 33, 65, 257, 65536];
const SIZES: &[&str] = &["0", "2", "3", "5", "9", "17", "33", "65", "257", "65536"];

/// What a [`Feature`] looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Aspect {
    /// An attribute of the op, or a dtype.
    Attribute,
    /// Shapes, and how the attributes meet them.
    Geometry,
    /// The values of the operands.
    Data,
    /// A size class. Values are ordered, and named by their lower end.
    Size,
    /// The node's place in the graph.
    Graph,
}

macro_rules! features {
    ($($aspect:ident { $($variant:ident $name:literal $values:expr, $phrase:literal;)* })*) => {
        /// One thing that can be said of a node.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[doc = concat!("`", $name, "`: ", $phrase, ".")] $variant,)*)*
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &'static [Feature] = &[$($(Feature::$variant,)*)*];
            const NAMES: &'static [&'static str] = &[$($($name,)*)*];
            const TABLE: &'static [(Aspect, &'static [&'static str], &'static str)] =
                &[$($((Aspect::$aspect, $values, $phrase),)*)*];
        }
    };
}

features! {
    Attribute {
        Mode "mode" MODES, "the mode";
        Coordinates "coordinate_transformation_mode" CoordinateMode::NAMES, "the coordinate transform";
        Rounding "nearest_mode" NearestMode::NAMES, "the nearest mode";
        Policy "keep_aspect_ratio_policy" AspectPolicy::NAMES, "the aspect policy";
        Reduction "reduction" Reduction::NAMES, "the reduction";
        Padding "padding_mode" PaddingMode::NAMES, "the padding mode";
        AutoPad "auto_pad" AutoPad::NAMES, "auto_pad";
        DType "dtype" DType::NAMES, "the dtype";
        IndexDType "index_dtype" DType::NAMES, "the integer operand's dtype";
        To "to" DType::NAMES, "the target dtype";
        Antialias "antialias" FLAG, "antialias is on";
        ExcludeOutside "exclude_outside" FLAG, "exclude_outside is on";
        CubicCoeff "cubic_coeff_a" FLAG, "the cubic coefficient is other than -0.75";
        Scales "scales" FLAG, "scales are given";
        Roi "roi" FLAG, "the roi is other than the whole axis";
        FillValue "fill_value" FLAG, "the extrapolation or padding value is other than 0";
        Keepdims "keepdims" FLAG, "keepdims is on";
        CeilMode "ceil_mode" FLAG, "ceil_mode is on";
        CountIncludePad "count_include_pad" FLAG, "count_include_pad is on";
        AlignCorners "align_corners" FLAG, "align_corners is on";
        Exclusive "exclusive" FLAG, "the scan is exclusive";
        Reverse "reverse" FLAG, "the scan is reversed";
        Fmod "fmod" FLAG, "fmod is on";
        BatchDims "batch_dims" FLAG, "there are batch dims";
        Grouped "grouped" FLAG, "there are several groups";
        Strided "strided" FLAG, "a stride or step is over 1";
        Dilated "dilated" FLAG, "a dilation is over 1";
        Padded "padded" FLAG, "there is padding";
        OutputPadding "output_padding" FLAG, "there is output padding";
        OutputShape "output_shape" FLAG, "the output shape is given";
        Bias "bias" FLAG, "there is a bias or zero point";
        PerAxis "per_axis" FLAG, "the scale is per axis";
        NegativeAxis "negative_axis" FLAG, "an axis is counted from the back";
        UnsortedAxes "unsorted_axes" FLAG, "the axes are out of order";
    }
    Geometry {
        Empty "empty" FLAG, "a tensor is empty";
        EmptyReduction "empty_reduction" FLAG, "a reduced axis is empty";
        NegativeIndex "negative_index" FLAG, "an index is negative";
        RepeatedIndex "repeated_index" FLAG, "an index repeats";
        SingleIndex "single_index" FLAG, "there is a single index";
        IndexRank "index_rank" RANKS, "the rank of the indices";
        NarrowIndices "narrow_indices" FLAG, "the indices cover only part of the data's other axes";
        FractionalScale "fractional_scale" FLAG, "length times scale is not whole";
        LengthKept "length_kept" FLAG, "a length stays although its scale is not 1";
        CropKeepsLength "crop_keeps_length" FLAG, "a length stays although a roi crops it";
        InvertedRoi "inverted_roi" FLAG, "the roi is inverted";
        RoiOutside "roi_outside" FLAG, "the roi reaches outside the tensor";
        UnitWidth "unit_width" FLAG, "the output width is 1";
        UnitOutput "unit_output" FLAG, "an axis that the op works on has output length 1";
        UnitInput "unit_input" FLAG, "an axis that the op works on has input length 1";
        Upsampling "upsampling" FLAG, "an axis grows";
        Downsampling "downsampling" FLAG, "an axis shrinks";
        FractionalRatio "fractional_ratio" FLAG, "an output length is no multiple of the input length";
        UnequalAxes "unequal_axes" FLAG, "the attributes differ from axis to axis";
        LeadingAxes "leading_axes" FLAG, "the op changes an axis before the last two";
        SeveralAxes "several_axes" FLAG, "the op works on several axes";
        FirstAxis "first_axis" FLAG, "the op works on the first axis";
        LastAxis "last_axis" FLAG, "the op works on the last axis";
        Broadcast "broadcast" FLAG, "an operand is broadcast";
        BroadcastLeft "broadcast_left" FLAG, "the first operand is broadcast";
        BroadcastRight "broadcast_right" FLAG, "a later operand is broadcast";
        RanksDiffer "ranks_differ" FLAG, "ranks differ";
        VectorOperand "vector_operand" FLAG, "an operand is a vector";
        NegativeStep "negative_step" FLAG, "a step is negative";
        Clamped "clamped" FLAG, "a start or an end lies outside the axis";
        UnevenPads "uneven_pads" FLAG, "the two ends of an axis are padded differently";
        WidePads "wide_pads" FLAG, "a pad is over half the kernel, or reaches past the axis";
        NegativePad "negative_pad" FLAG, "a pad is negative";
        Untiled "untiled" FLAG, "the windows do not tile the input";
        Overlapping "overlapping" FLAG, "the windows overlap";
        Batched "batched" FLAG, "the batch is over 1";
        Channels "channels" FLAG, "there are several channels";
        ManyOperands "many_operands" FLAG, "there are more than two operands";
        Rank "rank" RANKS, "the rank";
        UnitAxis "unit_axis" FLAG, "an operand has an axis of length 1";
        EqualLengths "equal_lengths" FLAG, "two axes have the same length";
    }
    Data {
        Nonfinite "nonfinite" FLAG, "the data holds NaN or infinity";
        Zeros "zeros" FLAG, "the data holds a zero";
        Negatives "negatives" FLAG, "the data holds a negative value";
        EqualValues "equal_values" FLAG, "the data holds equal values";
        LargeValues "large_values" FLAG, "the data holds a value of 64 or more";
        TinyValues "tiny_values" FLAG, "the data holds a value below 1e-4";
    }
    Size {
        Length "length" SIZES, "the longest axis";
        Elements "elements" SIZES, "the number of elements";
    }
    Graph {
        Backward "backward" FLAG, "a gradient is asked for";
        Permuted "permuted" FLAG, "an operand is a permuted view";
        Sliced "sliced" FLAG, "an operand is a sliced view";
        Flipped "flipped" FLAG, "an operand is a flipped view";
        Expanded "expanded" FLAG, "an operand is an expanded view";
        Reshaped "reshaped" FLAG, "an operand is a reshaped view";
        Computed "computed" FLAG, "an operand is the result of another op";
        Consumed "consumed" FLAG, "another op uses the result";
        FanOut "fan_out" FLAG, "an operand has several users";
        Untracked "untracked" FLAG, "one operand takes a gradient and another does not";
        InnerOutput "inner_output" FLAG, "a result is an output of the case although its node is not the last";
    }
    Attribute {
        IntegerMath "integer_math" FLAG, "an op that mostly takes floats computes on integers";
        Blocked "blocked" FLAG, "each block of an axis has a scale of its own";
        Scale "scale" FLAG, "a scale is given";
        Causal "is_causal" FLAG, "is_causal is on";
        Softcap "softcap" FLAG, "there is a soft cap";
        LeftWindow "left_window" FLAG, "there is a window to the left";
        RightWindow "right_window" FLAG, "there is a window to the right";
        Alpha "alpha" FLAG, "alpha is other than its default";
        Beta "beta" FLAG, "beta is other than its default";
        Approximate "approximate" FLAG, "an approximation is asked for";
        Correction "correction" FLAG, "there is a correction";
        Descending "descending" FLAG, "descending is on";
        Smallest "smallest" FLAG, "the smallest are asked for";
        LastIndex "select_last_index" FLAG, "select_last_index is on";
        Momentum "momentum" FLAG, "the momentum is other than 0.9";
        Epsilon "epsilon" FLAG, "epsilon is other than 1e-5";
        Training "training_mode" FLAG, "training_mode is on";
        OtherNorm "other_norm" FLAG, "p is other than 2";
        IgnoreIndex "ignore_index" FLAG, "an index is ignored";
        OtherReduction "other_reduction" FLAG, "the loss is other than a mean";
        Interleaved "interleaved" FLAG, "interleaved is on";
        RotaryDim "rotary_embedding_dim" FLAG, "a rotated width is given";
        TransA "trans_a" FLAG, "trans_a is on";
        TransB "trans_b" FLAG, "trans_b is on";
        Lower "lower" FLAG, "the lower triangle is kept";
        Unsaturated "unsaturated" FLAG, "there is overflow in place of saturation";
    }
    Graph {
        Constant "constant" FLAG, "an input is a constant";
    }
    Geometry {
        BatchOrChannels "batch_or_channels" FLAG, "the batch or the channels are resized";
    }
}

impl Feature {
    /// The flags that an implementation is sent only if it lists them in [`Support::also`](crate::Support::also).
    pub const OPT_IN: &'static [Feature] = &[Feature::InnerOutput, Feature::IntegerMath, Feature::Blocked];

    /// The flag that says that a record's attribute of this name is not at its default.
    pub(crate) fn of_changed(attr: &str) -> Option<Self> {
        Some(match attr {
            "scale" => Self::Scale,
            "is_causal" => Self::Causal,
            "softcap" => Self::Softcap,
            "left_window_size" => Self::LeftWindow,
            "right_window_size" => Self::RightWindow,
            "alpha" => Self::Alpha,
            "beta" => Self::Beta,
            "approximate" => Self::Approximate,
            "correction" => Self::Correction,
            "descending" => Self::Descending,
            "largest" => Self::Smallest,
            "select_last_index" => Self::LastIndex,
            "momentum" => Self::Momentum,
            "epsilon" => Self::Epsilon,
            "training_mode" => Self::Training,
            "p" => Self::OtherNorm,
            "ignore_index" => Self::IgnoreIndex,
            "reduction" => Self::OtherReduction,
            "interleaved" => Self::Interleaved,
            "rotary_embedding_dim" => Self::RotaryDim,
            "trans_a" => Self::TransA,
            "trans_b" => Self::TransB,
            "upper" => Self::Lower,
            "saturate" => Self::Unsaturated,
            "reverse" => Self::Reverse,
            _ => return None,
        })
    }

    /// The name in signatures and in a worker's first line.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// What it looks at.
    pub fn aspect(self) -> Aspect {
        Self::TABLE[self as usize].0
    }

    /// The names of its values. A flag has `0` and `1`.
    pub fn values(self) -> &'static [&'static str] {
        Self::TABLE[self as usize].1
    }

    /// Whether it is only true or false.
    pub fn is_flag(self) -> bool {
        self.values() == FLAG
    }

    /// For a flag, a clause that says it is set; for any other, what it measures.
    pub fn phrase(self) -> &'static str {
        Self::TABLE[self as usize].2
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for Feature {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        crate::tensor::names::find("feature", text, Self::NAMES).map(|at| Self::ALL[at])
    }
}

impl serde::Serialize for Feature {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Feature {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
