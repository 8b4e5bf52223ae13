//! `resize`: one sparse matrix for each axis, and its transpose for the backward pass.

mod coordinate;
mod geometry;
mod lanes;
mod matrix;
mod passes;

use smallvec::SmallVec;

use self::geometry::Axis;
use self::matrix::{Matrix, Place};
use super::Definition;
use super::attrs::attrs;
use super::interpolation::Kernel;
use crate::facts::Site;
use crate::names::keywords;
use crate::reference::{Ball, Balls, Context, Real, Rounding, Step, Tie, Wide};
use crate::{Arithmetic, DType, Facts, Feature, Invalid, Spec};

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
        let fits = |axes: SmallVec<[Axis; 4]>| {
            axes.len() == output.len() && axes.iter().zip(output).all(|(axis, &len)| by_text(axis) == len as f64)
        };
        self.crops() && self.scales.is_some() && self.geometry(x).is_ok_and(fits)
    }
}

pub(crate) struct Resizing<'a>(pub &'a Resize);

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Forward,
    Backward,
}

/// What the passes over the single axes leave out of an element's radius.
struct Finish {
    /// Roundings, if all axes are done in one sum.
    steps: f64,
    stores: usize,
    /// How far an intermediate value may exceed the largest operand.
    gain: f64,
    /// Whether the weights are all 0 or 1.
    selects: bool,
}

impl Resizing<'_> {
    /// The geometry, with each doubtful length on the side that `cx` asks for.
    fn decided(&self, cx: &mut Context, x: &Spec) -> SmallVec<[Axis; 4]> {
        let mut axes = self.0.geometry(x).expect("the attributes were validated");
        let roundoff = cx.rounding(x.dtype).coordinate;
        for axis in axes.iter_mut().filter(|axis| axis.listed) {
            if let Some(other) =
                axis.other_count(self.0, roundoff).filter(|_| cx.decide(axis.position, 2, Some(Tie::Length)) == Some(1))
            {
                axis.count = other;
            }
        }
        axes
    }

    fn matrices<R: Real>(
        &self,
        cx: &mut Context,
        rounding: &Rounding,
        axes: &[Axis],
        pass: Pass,
        tame: bool,
    ) -> SmallVec<[Matrix<R>; 2]> {
        // An axis that is not listed has scale 1. Going over it anyway is exact, unless a weight of
        // zero meets a NaN or the cubic's coefficient has too many bits.
        let exact = tame && (self.0.mode != ResizeMode::Cubic || (self.0.cubic_coeff_a * 1024.0).fract() == 0.0);
        // Nor is a computed sin(kπ) zero, and an image kernel goes over both of the last two axes.
        let inexact = |axis: &Axis| !exact || (self.0.mode == ResizeMode::Lanczos3 && axis.position + 2 >= axes.len());
        let matters =
            |axis: &&Axis| axis.listed || (inexact(axis) && axis.len > 1 && self.0.mode != ResizeMode::Nearest);
        let mut order: SmallVec<[&Axis; 4]> = axes.iter().filter(matters).collect();
        // Axes that shrink go first, so that no tensor on the way is larger than the first and the last.
        order.sort_by_key(|axis| if pass == Pass::Forward { axis.count > axis.len } else { axis.len > axis.count });
        order.into_iter().map(|axis| Matrix::new(self.0, axis, rounding, pass, cx)).collect()
    }

    fn finish<R>(&self, matrices: &[Matrix<R>], pass: Pass) -> Finish {
        let selects = self.0.mode == ResizeMode::Nearest;
        let terms: f64 = matrices.iter().map(|matrix| matrix.terms(pass) as f64).product();
        let steps = if selects { terms - 1.0 } else { terms + 2.0 * matrices.len() as f64 };
        let gain = matrices
            .iter()
            .map(|matrix| matrix.gain * if pass == Pass::Backward { matrix.terms(pass) as f64 } else { 1.0 })
            .product();
        Finish { steps, stores: matrices.len(), gain, selects }
    }

    fn apply(&self, cx: &mut Context, from: &Balls, axes: &[Axis], pass: Pass) -> Balls {
        let length = |axis: &Axis| if pass == Pass::Forward { axis.count } else { axis.len };
        let to = Spec { dtype: from.dtype(), shape: axes.iter().map(length).collect() };
        if to.elements() == 0 || from.len() == 0 {
            return Balls::from_fn(to, |_| Ball::ZERO);
        }
        let rounding = cx.rounding(to.dtype);
        let fill =
            if self.0.crops() { rounding.constant(self.0.extrapolation_value.into(), to.dtype) } else { Ball::ZERO };
        if to.dtype != DType::F64 && fill.is_tame() && from.is_tame() {
            let matrices = self.matrices::<f64>(cx, &rounding, axes, pass, true);
            if let Some(result) =
                lanes::apply(from, &to, &matrices, pass, &self.finish(&matrices, pass), &rounding, fill)
            {
                return result;
            }
        }
        let matrices = self.matrices::<Wide>(cx, &rounding, axes, pass, from.is_tame());
        passes::apply(from, &matrices, pass, &self.finish(&matrices, pass), &rounding, fill)
    }
}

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
        facts.flag(Feature::LengthKept, any(|axis| axis.count == axis.len));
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
        let axes = self.decided(cx, &args[0].spec);
        Ok(self.apply(cx, args[0], &axes, Pass::Forward))
    }

    fn backward(&self, cx: &mut Context, step: &Step, _: usize) -> Balls {
        let axes = self.decided(cx, &step.args[0].spec);
        self.apply(cx, step.upstream, &axes, Pass::Backward)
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
