//! `resize`: one sparse matrix for each axis, and its transpose for the backward pass.

mod coordinate;
mod geometry;
mod lanes;
mod matrix;
mod passes;
mod work;

use smallvec::SmallVec;

use self::geometry::Axis;
use self::matrix::{Matrix, Place};
use self::work::{Pass, Work};
use super::Definition;
use super::attrs::attrs;
use super::interpolation::Kernel;
use crate::facts::Site;
use crate::names::keywords;
use crate::reference::{Balls, Context, Step, Wide};
use crate::{Arithmetic, Facts, Feature, Invalid, Spec};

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

attrs! {
    /// The attributes of `resize`, as in ONNX Resize-19.
    pub struct Resize {
        /// The kernel.
        mode: ResizeMode = ResizeMode::Nearest,
        /// The output lengths. Either these or `scales` are given.
        sizes: Option<Vec<i64>> = None,
        /// The scales. A length becomes `floor(n·s)`, and coordinates use `s` as given.
        scales: Option<Vec<f32>> = None,
        /// The axes that `sizes`, `scales` and `roi` speak of. Left out, all.
        axes: Option<Vec<i64>> = None,
        /// Where each output lies on the input.
        coordinate_transformation_mode: CoordinateMode = CoordinateMode::HalfPixel,
        /// The rounding in mode `nearest`.
        nearest_mode: NearestMode = NearestMode::RoundPreferFloor,
        /// The coefficient in mode `cubic`.
        cubic_coeff_a: f32 = -0.75,
        /// Whether taps outside the tensor are dropped, and do not read the edge.
        exclude_outside: bool = false,
        /// Whether the kernel widens by `1/s` where `s` is below 1.
        antialias: bool = false,
        /// For `tf_crop_and_resize`: the start on each axis, then the end on each. Left out, 0 and 1.
        roi: Option<Vec<f32>> = None,
        /// For `tf_crop_and_resize`: the result where a coordinate is outside `[0, n − 1]`.
        extrapolation_value: f32 = 0.0,
        /// How `sizes` are read.
        keep_aspect_ratio_policy: AspectPolicy = AspectPolicy::Stretch,
    }
}

impl Resize {
    fn crops(&self) -> bool {
        self.coordinate_transformation_mode == CoordinateMode::TfCropAndResize
    }

    /// `None` in mode `nearest`.
    fn kernel(&self) -> Option<Kernel> {
        match self.mode {
            ResizeMode::Nearest => None,
            ResizeMode::Linear => Some(Kernel::Triangle),
            ResizeMode::Cubic => Some(Kernel::Cubic(self.cubic_coeff_a.into())),
            ResizeMode::Lanczos3 => Some(Kernel::Lanczos3),
        }
    }

    pub(crate) fn uses(&self, attr: &str) -> bool {
        match attr {
            "nearest_mode" => self.mode == ResizeMode::Nearest,
            "cubic_coeff_a" => self.mode == ResizeMode::Cubic,
            "exclude_outside" | "antialias" => self.mode != ResizeMode::Nearest,
            "roi" | "extrapolation_value" => self.crops(),
            "keep_aspect_ratio_policy" => self.sizes.is_some(),
            _ => true,
        }
    }

    /// Whether `output` has the lengths that the ONNX text gives, which puts the roi into the formula.
    pub(crate) fn follows_onnx_text(&self, x: &Spec, output: &[usize]) -> bool {
        let by_text = |axis: &Axis| ((axis.len as f64) * f64::from(axis.roi.1 - axis.roi.0) * axis.scale()).floor();
        let fits = |axes: Vec<Axis>| {
            axes.len() == output.len() && axes.iter().zip(output).all(|(axis, &len)| by_text(axis) == len as f64)
        };
        self.crops() && self.scales.is_some() && self.geometry(x).is_ok_and(fits)
    }
}

pub(crate) struct Resizing<'a>(pub &'a Resize);

impl Definition for Resizing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        Ok(Spec { dtype: args[0].dtype, shape: self.0.geometry(args[0])?.iter().map(|axis| axis.count).collect() })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let (attrs, axes) = (self.0, self.0.geometry(site.args[0]).unwrap_or_default());
        let moved: SmallVec<[&Axis; 4]> = axes.iter().filter(|axis| axis.moves()).collect();
        let any = |test: fn(&Axis) -> bool| moved.iter().any(|axis| test(axis));
        facts.mode(attrs.mode.name());
        facts.set(Feature::Coordinates, attrs.coordinate_transformation_mode as usize);
        if attrs.mode == ResizeMode::Nearest {
            facts.set(Feature::Rounding, attrs.nearest_mode as usize);
        }
        facts.set(Feature::Policy, attrs.keep_aspect_ratio_policy as usize);
        facts.flag(Feature::Antialias, attrs.antialias);
        facts.flag(Feature::ExcludeOutside, attrs.exclude_outside);
        facts.flag(Feature::CubicCoeff, attrs.mode == ResizeMode::Cubic && attrs.cubic_coeff_a != -0.75);
        facts.flag(Feature::Scales, attrs.scales.is_some());
        facts.flag(Feature::FillValue, attrs.extrapolation_value != 0.0);
        facts.flag(Feature::Roi, any(|axis| axis.roi != (0.0, 1.0)));
        facts.flag(Feature::InvertedRoi, any(|axis| axis.roi.0 > axis.roi.1));
        facts.flag(
            Feature::RoiOutside,
            any(|axis| axis.roi.0.min(axis.roi.1) < 0.0 || axis.roi.0.max(axis.roi.1) > 1.0),
        );
        facts.axis_list(attrs.axes.as_deref(), axes.len());
        facts.flag(Feature::FirstAxis, any(|axis| axis.position == 0));
        facts.flag(Feature::LastAxis, axes.last().is_some_and(Axis::moves));
        facts.flag(Feature::SeveralAxes, moved.len() > 1);
        facts.flag(Feature::LeadingAxes, moved.iter().any(|axis| axis.position + 2 < axes.len()));
        facts.flag(Feature::UnequalAxes, moved.iter().any(|axis| axis.scale() != moved[0].scale()));
        facts.flag(Feature::FractionalScale, any(Axis::is_fractional));
        facts.flag(Feature::LengthKept, !attrs.crops() && any(|axis| axis.count == axis.len));
        facts.flag(Feature::CropKeepsLength, any(|axis| axis.count == axis.len && axis.roi != (0.0, 1.0)));
        facts.flag(Feature::UnitWidth, axes.last().is_some_and(|axis| axis.count == 1));
        facts.flag(Feature::UnitOutput, any(|axis| axis.count == 1));
        facts.flag(Feature::UnitInput, any(|axis| axis.len == 1));
        facts.flag(Feature::Upsampling, any(|axis| axis.count > axis.len));
        facts.flag(Feature::Downsampling, any(|axis| axis.count < axis.len));
        facts.flag(Feature::FractionalRatio, any(|axis| !axis.count.is_multiple_of(axis.len)));
        if let [batch, channels, _, ..] = site.args[0].shape[..] {
            facts.flag(Feature::Batched, batch > 1);
            facts.flag(Feature::Channels, channels > 1);
        }
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], _: Spec) -> Result<Balls, Invalid> {
        Ok(work::apply(self.0, cx, &args[0].spec, args[0], Pass::Forward))
    }

    fn backward(&self, cx: &mut Context, step: &Step, _: usize) -> Balls {
        work::apply(self.0, cx, &step.args[0].spec, step.upstream, Pass::Backward)
    }

    fn describe(&self, args: &[&Balls], out: &Spec, index: &[usize]) -> Vec<String> {
        let (case, choices) = (crate::Case::new(Vec::new(), Vec::new(), None), Default::default());
        let mut cx = Context::new(&case, &Arithmetic::DEFAULT, &choices, &[]);
        let rounding = cx.rounding(out.dtype);
        let line = |axis: &Axis| {
            let (step, matrix) =
                (index[axis.position], Matrix::<Wide>::new(self.0, axis, &rounding, Pass::Forward, &mut cx));
            let taps = matrix.row(step).filter(|(_, tap)| tap.weight.hi != 0.0);
            let taps: Vec<String> = taps
                .map(|(at, tap)| format!("index {at} × {}", crate::show::number(tap.weight.hi, out.dtype)))
                .collect();
            let reads = match matrix.rows[step].place {
                Place::Outside => "outside the crop, so the result is the extrapolation value".to_owned(),
                Place::Undefined => "where the weights sum to zero, or nearly so".to_owned(),
                _ => format!("which reads {}", taps.join(" + ")),
            };
            let at = coordinate::exact_text(self.0, axis, step);
            format!(
                "axis {} ({} to {}): output {step} lies at coordinate {at}, {reads}",
                axis.position, axis.len, axis.count
            )
        };
        self.0.geometry(&args[0].spec).unwrap_or_default().iter().filter(|axis| axis.moves()).map(line).collect()
    }
}
