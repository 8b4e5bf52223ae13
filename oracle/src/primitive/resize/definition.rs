//! `resize` as a primitive.

use smallvec::SmallVec;

use super::geometry::Axis;
use super::matrix::{Matrix, Pass, Place};
use super::{Resize, apply, coordinate};
use crate::bound::{Backward, Balls, Context, Real, Wide};
use crate::feature::Site;
use crate::feature::keywords::ResizeMode;
use crate::primitive::definition::Definition;
use crate::{Arithmetic, Facts, Feature, Invalid, Spec};

impl Resize {
    /// Whether `output` has the lengths that the ONNX text gives, which puts the roi into the formula.
    pub(crate) fn follows_onnx_text(&self, x: &Spec, output: &[usize]) -> bool {
        let by_text = |axis: &Axis| ((axis.len as f64) * f64::from(axis.roi.1 - axis.roi.0) * axis.scale()).floor();
        let fits = |axes: Vec<Axis>| {
            axes.len() == output.len() && axes.iter().zip(output).all(|(axis, &len)| by_text(axis) == len as f64)
        };
        self.crops() && self.scales.is_some() && self.geometry(x).is_ok_and(fits)
    }
}

impl Definition for Resize {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        Ok(Spec { dtype: args[0].dtype, shape: self.geometry(args[0])?.iter().map(|axis| axis.count).collect() })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let (attrs, axes) = (self, self.geometry(site.args[0]).unwrap_or_default());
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
            facts.flag(Feature::BatchOrChannels, any(|axis| axis.position < 2));
            facts.flag(Feature::Batched, batch > 1);
            facts.flag(Feature::Channels, channels > 1);
        }
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], _: Spec) -> Result<Balls<R>, Invalid> {
        Ok(apply::apply(self, cx, &args[0].spec, args[0], Pass::Forward))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, _: usize) -> Balls<R> {
        apply::apply(self, cx, &step.args[0].spec, step.upstream, Pass::Backward)
    }

    fn describe(&self, args: &[&Balls], out: &Spec, index: &[usize]) -> Vec<String> {
        let choices = Default::default();
        let mut cx = Context::<Wide>::new(&Arithmetic::DEFAULT, &choices, &[], 0);
        let rounding = cx.rounding(out.dtype);
        let line = |axis: &Axis| {
            let (step, matrix) =
                (index[axis.position], Matrix::<Wide>::new(self, axis, &rounding, Pass::Forward, &mut cx));
            let taps = matrix.row(step).filter(|(_, tap)| tap.weight.hi != 0.0);
            let taps: Vec<String> = taps
                .map(|(at, tap)| format!("index {at} × {}", crate::tensor::text::number(tap.weight.hi, out.dtype)))
                .collect();
            let reads = match matrix.rows[step].place {
                Place::Outside => "outside the crop, so the result is the extrapolation value".to_owned(),
                Place::Undefined => "where the weights sum to zero, or nearly so".to_owned(),
                _ => format!("which reads {}", taps.join(" + ")),
            };
            let at = coordinate::exact_text(self, axis, step);
            format!(
                "axis {} ({} to {}): output {step} lies at coordinate {at}, {reads}",
                axis.position, axis.len, axis.count
            )
        };
        self.geometry(&args[0].spec).unwrap_or_default().iter().filter(|axis| axis.moves()).map(line).collect()
    }
}
