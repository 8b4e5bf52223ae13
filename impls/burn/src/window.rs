//! Pooling and convolution.

use burn::tensor::ops::{AvgPoolOptions, ConvOptions, ConvTransposeOptions, MaxPoolOptions, UnfoldOptions};
use burn::tensor::{Tensor, module};
use opdiff_oracle::json;
use opdiff_oracle::ops::AutoPad;

use crate::call::call;
use crate::rows::attrs::{check_kernel, count, even_padding, listed, padding};
use crate::rows::rows;

/// burn has one function for each number of spatial axes. `$call` is a macro of the function, that number and the rank.
macro_rules! by_rank {
    ($x:ident, $call:ident, $one:ident $two:ident $three:ident) => {
        match $x.rank() {
            3 => $call!($one, 1, 3),
            4 => $call!($two, 2, 4),
            _ => $call!($three, 3, 5),
        }
    };
}

rows! { _ =>
    MaxPool(attrs) [x] (pool_limits()) => {
        let ceil = attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet;
        macro_rules! pool {
            ($function:ident, $n:literal, $rank:literal) => {call!(
                floats(x) [] x: Tensor<$rank, K>;
                kernel = listed::<$n>(Some(&attrs.kernel_shape), 1)?,
                strides = listed::<$n>(attrs.strides.as_deref(), 1)?,
                dilations = listed::<$n>(attrs.dilations.as_deref(), 1)?,
                pads = padding::<$n>(&attrs.pads, attrs.auto_pad)?,
                ceil => module::$function(x, MaxPoolOptions::new(kernel)
                    .with_stride(strides).with_dilation(dilations).with_padding_pairs(pads).with_ceil_mode(ceil))
            )};
        }
        by_rank!(x, pool, max_pool1d max_pool2d max_pool3d)
    };
    AvgPool(attrs) [x] (pool_limits()) => {
        let (ceil, counts_pads) = (attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet, attrs.count_include_pad);
        macro_rules! pool {
            ($function:ident, $n:literal, $rank:literal) => {call!(
                floats(x) [] x: Tensor<$rank, K>;
                kernel = listed::<$n>(Some(&attrs.kernel_shape), 1)?,
                strides = listed::<$n>(attrs.strides.as_deref(), 1)?,
                dilations = listed::<$n>(attrs.dilations.as_deref(), 1)?,
                pads = padding::<$n>(&attrs.pads, attrs.auto_pad)?,
                ceil, counts_pads => module::$function(x, AvgPoolOptions::new(kernel)
                    .with_stride(strides).with_dilation(dilations).with_padding_pairs(pads).with_ceil_mode(ceil)
                    .with_count_include_pad(counts_pads))
            )};
        }
        by_rank!(x, pool, avg_pool1d avg_pool2d avg_pool3d)
    };
    AdaptiveAvgPool(attrs) [x] {} => match (x.rank(), Some(&attrs.output_size[..])) {
        (3, size) => call!(floats(x) [] x: Tensor<3, K>; size = listed::<1>(size, 1)?[0] => module::adaptive_avg_pool1d(x, size)),
        (4, size) => call!(floats(x) [] x: Tensor<4, K>; size = listed::<2>(size, 1)? => module::adaptive_avg_pool2d(x, size)),
        (_, size) => call!(floats(x) [] x: Tensor<5, K>; size = listed::<3>(size, 1)? => module::adaptive_avg_pool3d(x, size)),
    };
    Conv(attrs) [x weight ? bias] {
        "auto_pad": ["notset", "valid"], "any_of": [{"ranks": [3, 4]}, {"ranks": [5], "without": ["uneven_pads"]}],
    } => {
        check_kernel(&attrs.kernel_shape, &weight.shape)?;
        macro_rules! conv {
            ($function:ident, $n:literal, $rank:literal) => {call!(
                floats(x) [] x: Tensor<$rank, K>, weight: Tensor<$rank>, bias: Option<Tensor<1>>;
                strides = listed::<$n>(attrs.strides.as_deref(), 1)?,
                dilations = listed::<$n>(attrs.dilations.as_deref(), 1)?,
                pads = padding::<$n>(&attrs.pads, attrs.auto_pad)?,
                groups = count(attrs.group)?
                => module::$function(x, weight, bias, ConvOptions::new_with_padding(strides, pads, dilations, groups))
            )};
        }
        by_rank!(x, conv, conv1d conv2d conv3d)
    };
    ConvTranspose(attrs) [x weight ? bias] {
        "auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"],
    } => {
        check_kernel(&attrs.kernel_shape, &weight.shape)?;
        macro_rules! conv {
            ($function:ident, $n:literal, $rank:literal) => {call!(
                floats(x) [] x: Tensor<$rank, K>, weight: Tensor<$rank>, bias: Option<Tensor<1>>;
                strides = listed::<$n>(attrs.strides.as_deref(), 1)?,
                dilations = listed::<$n>(attrs.dilations.as_deref(), 1)?,
                pads = even_padding::<$n>(&attrs.pads, attrs.auto_pad)?,
                extra = listed::<$n>(attrs.output_padding.as_deref(), 0)?,
                groups = count(attrs.group)?
                => module::$function(x, weight, bias, ConvTransposeOptions::new(strides, pads, extra, dilations, groups))
            )};
        }
        by_rank!(x, conv, conv_transpose1d conv_transpose2d conv_transpose3d)
    };
    Col2Im(attrs) [x] {} => call!(
        floats(x) [] x: Tensor<3, K>;
        image = listed::<2>(Some(&attrs.image_shape), 1)?,
        block = listed::<2>(Some(&attrs.block_shape), 1)?,
        strides = listed::<2>(attrs.strides.as_deref(), 1)?,
        dilations = listed::<2>(attrs.dilations.as_deref(), 1)?,
        pads = even_padding::<2>(&attrs.pads, AutoPad::NotSet)?
        => module::fold4d(x, image, block, UnfoldOptions::new(strides, pads, dilations))
    );
}

fn pool_limits() -> serde_json::Value {
    json!({"auto_pad": ["notset", "valid"], "any_of": [{"ranks": [3, 4]}, {"ranks": [5], "without": ["wide_pads"]}]})
}
