//! `resize` in each way that burn's users reach it, and `grid_sample`.

use burn::nn::interpolate::{self as nn, Interpolate1dConfig, Interpolate2dConfig};
use burn::tensor::module::interpolate;
use burn::tensor::ops::{
    CoordinateTransformMode as Transform, CubicOptions, GridSampleOptions, GridSamplePaddingMode, InterpolateOptions,
    NearestRoundingMode as Rounding,
};
use opdiff_oracle::ops::{CoordinateMode, GridSample, NearestMode, PaddingMode, Resize, ResizeMode, SampleMode};

use crate::Result;
use crate::attrs::{axes, counts, refuse, require};
use crate::graph::Ways;
use crate::value::Value;

/// `resize` of the last axis at rank 3, or of the last two at rank 4.
pub fn resize(attrs: &Resize, x: Value, ways: &mut Ways) -> Result<Value> {
    let (config, entrance) = settings(attrs, &x.shape, ways)?;
    Ok(match entrance {
        Entrance::Module1d => Value::new(in_one_dimension(config).init().forward(x.float()?)),
        Entrance::Module2d => Value::new(config.init().forward(x.float()?)),
        Entrance::Function => Value::new(interpolate(x.float()?, options(config))),
    })
}

/// The part of burn that a resize goes through.
#[derive(PartialEq)]
pub enum Entrance {
    Module1d,
    Module2d,
    Function,
}

/// The settings and the entrance of the way whose turn it is.
pub fn settings(attrs: &Resize, shape: &[usize], ways: &mut Ways) -> Result<(Interpolate2dConfig, Entrance)> {
    let explicit = explicit(attrs, shape)?;
    let way = ways.choose(if shape.len() == 3 { 2 } else { Ways::MOST });
    let entrance = match (shape.len(), way) {
        (3, _) => Entrance::Module1d,
        (_, 0 | 1) => Entrance::Function,
        _ => Entrance::Module2d,
    };
    Ok((if way.is_multiple_of(2) { explicit } else { by_defaults(explicit) }, entrance))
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
fn options(config: Interpolate2dConfig) -> InterpolateOptions {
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

/// `grid_sample_2d`.
pub fn grid_sample(attrs: &GridSample, x: Value, grid: Value) -> Result<Value> {
    let mode = match attrs.mode {
        SampleMode::Nearest => nn::InterpolateMode::Nearest,
        SampleMode::Linear => nn::InterpolateMode::Linear,
        _ => return refuse("this mode"),
    };
    let padding = match attrs.padding_mode {
        PaddingMode::Zeros => GridSamplePaddingMode::Zeros,
        PaddingMode::Border => GridSamplePaddingMode::Border,
        PaddingMode::Reflection => GridSamplePaddingMode::Reflection,
        _ => return refuse("this padding mode"),
    };
    let options = GridSampleOptions::new(mode.into()).with_padding_mode(padding);
    Ok(Value::new(x.float::<4>()?.grid_sample_2d(grid.float()?, options.with_align_corners(attrs.align_corners))))
}
