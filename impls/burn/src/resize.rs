//! `resize` in each way that burn's users reach it, and `grid_sample`.

use burn::nn::interpolate::{self as nn, Interpolate1dConfig, Interpolate2dConfig};
use burn::tensor::ops::{
    CoordinateTransformMode as Transform, CubicOptions, GridSampleOptions, GridSamplePaddingMode, InterpolateMode,
    InterpolateOptions, NearestRoundingMode as Rounding,
};
use burn::tensor::{Tensor, module};
use opdiff_oracle::ops::{CoordinateMode, NearestMode, PaddingMode, Resize, ResizeMode, SampleMode};

use crate::Result;
use crate::call::call;
use crate::rows::attrs::{axes, counts, refuse, require};
use crate::rows::{Literal, rows};

rows! { cx =>
    Resize(attrs) [x] {
        "antialias": [0], "keep_aspect_ratio_policy": ["stretch"], "without": ["batch_or_channels"],
        "any_of": [
            {"ranks": [4], "mode": ["nearest", "linear"], "exclude_outside": [0]},
            {"ranks": [4], "mode": ["cubic"]},
            {"ranks": [4], "mode": ["lanczos3"], "exclude_outside": [1], "backward": false},
            {"ranks": [3], "mode": ["nearest", "linear"], "exclude_outside": [0]},
            {"ranks": [3], "mode": ["cubic"]},
            {"ranks": [3], "mode": ["lanczos3"], "exclude_outside": [1], "backward": false},
        ],
    } => {
        let (explicit, way) = (explicit(attrs, &x.shape)?, cx.choose(if x.rank() == 3 { 2 } else { 4 }));
        let config = if way.is_multiple_of(2) { explicit } else { by_defaults(explicit) };
        match (x.rank(), way) {
            (3, _) => call!(floats(x) [] x: Tensor<3, K>; config = in_one_dimension(config) => config.init().forward(x)),
            (_, 0 | 1) => call!(floats(x) [] x: Tensor<4, K>; options = Options(config) => module::interpolate(x, options.into())),
            _ => call!(floats(x) [] x: Tensor<4, K>; config => config.init().forward(x)),
        }
    };
    GridSample(attrs) [x grid] {
        "ranks": [4], "any_of": [{"mode": ["linear"]}, {"mode": ["nearest"], "backward": false}],
    } => {
        let mode = if attrs.mode == SampleMode::Nearest { InterpolateMode::Nearest } else { InterpolateMode::Bilinear };
        let padding = match attrs.padding_mode {
            PaddingMode::Border => GridSamplePaddingMode::Border,
            PaddingMode::Reflection => GridSamplePaddingMode::Reflection,
            _ => GridSamplePaddingMode::Zeros,
        };
        call!(
            floats(x) [] x: Tensor<4, K>, grid: Tensor<4>; mode, padding, corners = attrs.align_corners =>
            x.grid_sample_2d(grid, GridSampleOptions::new(mode).with_padding_mode(padding).with_align_corners(corners))
        )
    };
}

/// The settings with each one stated.
fn explicit(attrs: &Resize, shape: &[usize]) -> Result<Interpolate2dConfig> {
    if !(3..=4).contains(&shape.len()) {
        return refuse("resize at this rank");
    }
    let axes = axes(attrs.axes.as_deref(), shape.len())?;
    let sizes = attrs.sizes.as_deref().map(counts).transpose()?;
    // burn never sees what is stated for the batch and the channels, so that is checked here.
    for (at, &axis) in axes.iter().enumerate().filter(|&(_, &axis)| axis < 2) {
        let scale = attrs.scales.iter().flatten().nth(at);
        require(scale.is_none_or(|scale| *scale > 0.0 && scale.is_finite()), "a scale is not a positive number")?;
        if sizes.iter().flatten().nth(at).is_some_and(|&size| size != shape[axis]) {
            return refuse("resizing the batch or the channels");
        }
    }
    let sizes = sizes.map(|sizes| per_axis(&sizes, &axes, shape.to_vec(), 1)).transpose()?;
    let scales =
        attrs.scales.as_ref().map(|scales| per_axis(scales, &axes, vec![1.0; shape.len()], 1.0)).transpose()?;
    let transform = match attrs.coordinate_transformation_mode {
        CoordinateMode::HalfPixel => Transform::HalfPixel,
        CoordinateMode::Asymmetric => Transform::Asymmetric,
        CoordinateMode::AlignCorners => Transform::AlignCorners,
        CoordinateMode::PytorchHalfPixel => Transform::PytorchHalfPixel,
        CoordinateMode::HalfPixelSymmetric => Transform::HalfPixelSymmetric,
        CoordinateMode::TfCropAndResize => {
            let mut roi = [[0.0, 1.0]; 2];
            if let Some(stated) = &attrs.roi {
                let (starts, ends) = stated.split_at(stated.len() / 2);
                require(starts.len() == ends.len(), "the roi needs a start and an end for each axis")?;
                let pairs: Vec<[f32; 2]> = starts.iter().zip(ends).map(|(&start, &end)| [start, end]).collect();
                roi = per_axis(&pairs, &axes, vec![[0.0, 1.0]; shape.len()], [0.0, 1.0])?;
            }
            Transform::TfCropAndResize { roi, extrapolation_value: attrs.extrapolation_value }
        }
        _ => return refuse("this coordinate transform"),
    };
    let rounding = match attrs.nearest_mode {
        NearestMode::RoundPreferFloor => Rounding::RoundPreferFloor,
        NearestMode::RoundPreferCeil => Rounding::RoundPreferCeil,
        NearestMode::Floor => Rounding::Floor,
        NearestMode::Ceil => Rounding::Ceil,
        _ => return refuse("this nearest mode"),
    };
    let mode = match attrs.mode {
        ResizeMode::Nearest => nn::InterpolateMode::Nearest,
        ResizeMode::Linear => nn::InterpolateMode::Linear,
        ResizeMode::Cubic => nn::InterpolateMode::Cubic,
        ResizeMode::Lanczos3 => nn::InterpolateMode::Lanczos,
        _ => return refuse("this mode"),
    };
    let cubic = CubicOptions { a: attrs.cubic_coeff_a, exclude_outside: attrs.exclude_outside };
    Ok(Interpolate2dConfig::new()
        .with_mode(mode)
        .with_output_size(sizes)
        .with_scale_factor(scales)
        .with_coordinate_transform(Some(transform))
        .with_nearest_mode((attrs.mode == ResizeMode::Nearest).then_some(rounding))
        .with_cubic_options((attrs.mode == ResizeMode::Cubic).then_some(cubic)))
}

/// An attribute's values for the height and the width. `all` holds those of unlisted axes.
fn per_axis<T: Copy>(stated: &[T], axes: &[usize], mut all: Vec<T>, missing_height: T) -> Result<[T; 2]> {
    require(stated.len() == axes.len(), "an attribute does not have one entry for each axis")?;
    axes.iter().zip(stated).for_each(|(&axis, &value)| all[axis] = value);
    Ok(if all.len() == 3 { [missing_height, all[2]] } else { [all[2], all[3]] })
}

/// The same settings, leaving out each one that burn documents as a default.
fn by_defaults(mut config: Interpolate2dConfig) -> Interpolate2dConfig {
    match (config.coordinate_transform, config.nearest_mode) {
        (Some(Transform::Asymmetric), Some(Rounding::Floor)) | (Some(Transform::AlignCorners), None) => {
            (config.coordinate_transform, config.nearest_mode) = (None, None);
        }
        (Some(Transform::HalfPixel), Some(Rounding::RoundPreferCeil)) => {
            (config.mode, config.coordinate_transform, config.nearest_mode) =
                (nn::InterpolateMode::NearestExact, None, None);
        }
        (Some(Transform::HalfPixel), None) => (config.align_corners, config.coordinate_transform) = (false, None),
        (Some(Transform::Asymmetric), Some(_)) => config.coordinate_transform = None,
        (_, Some(Rounding::Floor)) => config.nearest_mode = None,
        _ => {}
    }
    config.cubic_options = config.cubic_options.filter(|cubic| cubic.a != -0.75 || cubic.exclude_outside);
    config
}

/// The settings for the function `interpolate`, through the methods of its options.
struct Options(Interpolate2dConfig);

impl From<Options> for InterpolateOptions {
    fn from(Options(config): Options) -> Self {
        let mut options = InterpolateOptions::new(config.mode.into());
        if !config.align_corners {
            options = options.with_align_corners(false);
        }
        options = config.coordinate_transform.into_iter().fold(options, InterpolateOptions::with_coordinate_transform);
        options = config.nearest_mode.into_iter().fold(options, InterpolateOptions::with_nearest_mode);
        options = config.cubic_options.into_iter().fold(options, InterpolateOptions::with_cubic_options);
        match (config.output_size, config.scale_factor) {
            (Some(size), None) => options.with_output_size(size),
            (None, Some(scale)) => options.with_scale_factor(scale),
            (output_size, scale_factor) => InterpolateOptions { output_size, scale_factor, ..options },
        }
    }
}

fn in_one_dimension(config: Interpolate2dConfig) -> Interpolate1dConfig {
    Interpolate1dConfig::new()
        .with_mode(config.mode)
        .with_output_size(config.output_size.map(|[_, width]| width))
        .with_scale_factor(config.scale_factor.map(|[_, width]| width))
        .with_align_corners(config.align_corners)
        .with_coordinate_transform(config.coordinate_transform)
        .with_nearest_mode(config.nearest_mode)
        .with_cubic_options(config.cubic_options)
}

impl Literal for InterpolateMode {
    fn literal(&self) -> String {
        format!("InterpolateMode::{self:?}")
    }
}

impl Literal for GridSamplePaddingMode {
    fn literal(&self) -> String {
        format!("GridSamplePaddingMode::{self:?}")
    }
}

impl Literal for Transform {
    fn literal(&self) -> String {
        let Transform::TfCropAndResize { roi, extrapolation_value } = self else {
            return format!("CoordinateTransformMode::{self:?}");
        };
        let (roi, outside) = (roi.literal(), extrapolation_value.literal());
        format!("CoordinateTransformMode::TfCropAndResize {{ roi: {roi}, extrapolation_value: {outside} }}")
    }
}

/// A call for each setting that is not left to its default. A module takes them as options, and the function as they are.
macro_rules! settings {
    ($config:expr, $before:literal, $after:literal) => {{
        let settings = [
            ("coordinate_transform", $config.coordinate_transform.map(|transform| transform.literal())),
            ("nearest_mode", $config.nearest_mode.map(|mode| format!("NearestRoundingMode::{mode:?}"))),
            ("cubic_options", $config.cubic_options.map(|options| format!("{options:?}"))),
            ("output_size", $config.output_size.map(|size| size.literal())),
            ("scale_factor", $config.scale_factor.map(|scale| scale.literal())),
        ];
        let call = |(name, value): (&str, Option<String>)| {
            Some(format!("\n    .with_{name}({}{}{})", $before, value?, $after))
        };
        let corners = if $config.align_corners { "" } else { "\n    .with_align_corners(false)" };
        corners.to_owned() + &settings.into_iter().filter_map(call).collect::<String>()
    }};
}

impl Literal for Options {
    fn literal(&self) -> String {
        let mode = InterpolateMode::from(self.0.mode.clone()).literal();
        format!("InterpolateOptions::new({mode}){}", settings!(self.0, "", ""))
    }
}

impl Literal for Interpolate1dConfig {
    fn literal(&self) -> String {
        let (mode, settings) = (&self.mode, settings!(self, "Some(", ")"));
        format!("Interpolate1dConfig::new().with_mode(burn::nn::interpolate::InterpolateMode::{mode:?}){settings}")
    }
}

impl Literal for Interpolate2dConfig {
    fn literal(&self) -> String {
        let (mode, settings) = (&self.mode, settings!(self, "Some(", ")"));
        format!("Interpolate2dConfig::new().with_mode(burn::nn::interpolate::InterpolateMode::{mode:?}){settings}")
    }
}
