//! `resize` in each way, and `grid_sample`.

use burn::nn::interpolate::Interpolate2dConfig;
use burn::tensor::ops::{CoordinateTransformMode as Transform, InterpolateMode};
use opdiff_oracle::ops::{GridSample, Resize, SampleMode};

use super::operand::Operand;
use crate::Result;
use crate::graph::Ways;
use crate::resize::{Entrance, settings};
use crate::rust_test::float;

pub fn resize(attrs: &Resize, x: &Operand, ways: &mut Ways, lines: &mut Vec<String>) -> Result<String> {
    let (config, entrance) = settings(attrs, &x.shape, ways)?;
    let is_1d = entrance == Entrance::Module1d;
    let mut calls = String::new();
    for (name, value) in stated(&config, is_1d) {
        let is_optional = entrance != Entrance::Function && name != "align_corners";
        calls += &if is_optional {
            format!("\n    .with_{name}(Some({value}))")
        } else {
            format!("\n    .with_{name}({value})")
        };
    }
    if entrance == Entrance::Function {
        let mode: InterpolateMode = config.mode.into();
        lines.push(format!("let options = InterpolateOptions::new(InterpolateMode::{mode:?}){calls};"));
        return Ok(format!("module::interpolate({x}, options)"));
    }
    let (module, mode) = (if is_1d { "Interpolate1dConfig" } else { "Interpolate2dConfig" }, config.mode);
    lines.push(format!(
        "let config = {module}::new()\n    .with_mode(burn::nn::interpolate::InterpolateMode::{mode:?}){calls};"
    ));
    Ok(format!("config.init().forward({x})"))
}

/// The name and value of each setting that is not left to its default.
fn stated(config: &Interpolate2dConfig, is_1d: bool) -> Vec<(&'static str, String)> {
    let number = |value: f32| float(value.into(), "f32");
    let pair = |[height, width]: [String; 2]| if is_1d { width } else { format!("[{height}, {width}]") };
    let transform = |transform| match transform {
        Transform::TfCropAndResize { roi, extrapolation_value } => {
            let roi = roi.map(|ends| format!("[{}]", ends.map(number).join(", "))).join(", ");
            let outside = number(extrapolation_value);
            format!("CoordinateTransformMode::TfCropAndResize {{ roi: [{roi}], extrapolation_value: {outside} }}")
        }
        other => format!("CoordinateTransformMode::{other:?}"),
    };
    let settings = [
        ("align_corners", (!config.align_corners).then(|| "false".into())),
        ("coordinate_transform", config.coordinate_transform.map(transform)),
        ("nearest_mode", config.nearest_mode.map(|mode| format!("NearestRoundingMode::{mode:?}"))),
        ("cubic_options", config.cubic_options.map(|options| format!("{options:?}"))),
        ("output_size", config.output_size.map(|sizes| pair(sizes.map(|size| size.to_string())))),
        ("scale_factor", config.scale_factor.map(|scales| pair(scales.map(number)))),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub fn grid_sample(attrs: &GridSample, x: &Operand, grid: &Operand, lines: &mut Vec<String>) -> String {
    let mode = if attrs.mode == SampleMode::Nearest { "Nearest" } else { "Bilinear" };
    lines.push(format!(
        "let options = GridSampleOptions::new(InterpolateMode::{mode})\n    \
        .with_padding_mode(GridSamplePaddingMode::{:?})\n    .with_align_corners({});",
        attrs.padding_mode, attrs.align_corners
    ));
    format!("{x}.grid_sample_2d({grid}, options)")
}
