//! The cases that libtorch has an op for.

use std::sync::LazyLock;

use opdiff_oracle::{DType, Support, json};

pub(super) static SUPPORT: LazyLock<Support> = LazyLock::new(|| {
    let mut support = Support::everything();
    support.ops.extend(narrowed().ops);
    support
});

/// The ops that libtorch has only in part.
fn narrowed() -> Support {
    let wide = ["f32", "f64"];
    let explicit = ["notset", "valid"];
    let spatial_of_5 = [2, 3, 4, -1, -2, -3];
    let resize_ranks = json!([
        {"ranks": [3], "axes": [2, -1]},
        {"ranks": [4], "without": ["leading_axes"]},
        {"ranks": [5], "axes": spatial_of_5},
    ]);
    let resize = json!({"without": ["empty"], "keep_aspect_ratio_policy": ["stretch"], "any_of": [
        {
            "mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"],
            "antialias": [0], "exclude_outside": [0], "any_of": resize_ranks,
        },
        {
            "mode": ["nearest"], "coordinate_transformation_mode": ["half_pixel"], "nearest_mode": ["round_prefer_ceil"],
            "antialias": [0], "exclude_outside": [0], "any_of": resize_ranks,
        },
        {
            "mode": ["linear"], "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            "antialias": [0], "exclude_outside": [0], "any_of": resize_ranks,
        },
        {
            "mode": ["cubic"], "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            "cubic_coeff_a": [-0.75], "antialias": [0], "exclude_outside": [0],
            "ranks": [4], "without": ["leading_axes"],
        },
        {
            "mode": ["linear", "cubic", "lanczos3"], "coordinate_transformation_mode": ["half_pixel"],
            "cubic_coeff_a": [-0.5], "antialias": [1], "exclude_outside": [1],
            "ranks": [4], "without": ["leading_axes"], "dtypes": wide,
        },
    ]});
    let numbers: Vec<_> = DType::ALL.iter().filter(|&&dtype| dtype < DType::Bool).collect();
    let pad_ranks = json!([{"ranks": [2, 3, 4], "without": ["first_axis"]}, {"ranks": [5], "axes": spatial_of_5}]);
    let pad = json!({"any_of": [
        {"mode": ["constant"]},
        {"mode": ["edge"], "dtypes": numbers, "without": ["empty", "negative_pad"], "any_of": pad_ranks},
        {
            "mode": ["reflect", "wrap"], "dtypes": numbers, "without": ["empty", "negative_pad", "wide_pads"],
            "any_of": pad_ranks,
        },
    ]});
    let ops = json!({
        "resize": resize,
        "index_select": {"without": ["negative_index"]},
        "gather_elements": {"without": ["negative_index"]},
        "gather_nd": {"batch_dims": [0]},
        "scatter_elements": {"without": ["negative_index"]},
        "scatter_nd": {"reduction": ["none", "add"]},
        "dequantize": {"dtypes": ["f32"], "backward": false},
        "slice": {"without": ["negative_step"]},
        "max_pool": {"auto_pad": explicit, "without": ["empty", "uneven_pads", "wide_pads"]},
        "avg_pool": {
            "auto_pad": explicit, "without": ["empty", "uneven_pads", "wide_pads", "dilated"],
            "any_of": [{"ranks": [3, 4]}, {"ranks": [5], "dtypes": wide}],
        },
        "adaptive_avg_pool": {"without": ["empty"]},
        "conv": {"auto_pad": explicit, "without": ["empty", "uneven_pads"]},
        "conv_transpose": {"auto_pad": explicit, "output_shape": [], "without": ["empty", "uneven_pads"]},
        "prod": {"any_of": [{"without": ["several_axes"]}, {"axes": [], "keepdims": [0]}]},
        "max": {"without": ["empty_reduction"]},
        "min": {"without": ["empty_reduction"]},
        "cumsum": {"exclusive": [0], "reverse": [0]},
        "cumprod": {"exclusive": [0], "reverse": [0]},
        "grid_sample": {"any_of": [{"ranks": [4]}, {"ranks": [5], "mode": ["linear", "nearest"]}]},
        "pad": pad,
    });
    Support::from_json(json!({"dtypes": [], "ops": ops})).expect("the table names only what exists")
}
