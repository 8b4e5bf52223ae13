//! Pooling.

use super::window::{Windows, windows};
use crate::generate::builder::{Builder, Value};
use crate::generate::lengths::count;
use crate::ops::{AdaptiveAvgPool, AutoPad, AvgPool, MaxPool};
use crate::{Feature, Op};

fn placed(b: &mut Builder, x: Value) -> Option<(Windows, bool)> {
    let windows = windows(b, &b.shape(x)[2..], false)?;
    // Libraries disagree on what `ceil_mode` means beside `auto_pad`.
    let ceil_mode = windows.auto_pad == AutoPad::NotSet && b.switch("ceil_mode", Feature::CeilMode, 45);
    Some((windows, ceil_mode))
}

pub(super) fn max_pool(b: &mut Builder, x: Value) -> Option<Value> {
    let ((windows, ceil_mode), mut attrs) = (placed(b, x)?, MaxPool::default());
    (attrs.kernel_shape, attrs.strides, attrs.dilations) = (windows.kernel, windows.strides, windows.dilations);
    (attrs.pads, attrs.auto_pad, attrs.ceil_mode) = (windows.pads, windows.auto_pad, ceil_mode);
    b.push(Op::MaxPool(attrs), &[x])
}

pub(super) fn avg_pool(b: &mut Builder, x: Value) -> Option<Value> {
    let ((windows, ceil_mode), mut attrs) = (placed(b, x)?, AvgPool::default());
    (attrs.kernel_shape, attrs.strides, attrs.dilations) = (windows.kernel, windows.strides, windows.dilations);
    (attrs.pads, attrs.auto_pad, attrs.ceil_mode) = (windows.pads, windows.auto_pad, ceil_mode);
    attrs.count_include_pad = b.switch("count_include_pad", Feature::CountIncludePad, 50);
    b.push(Op::AvgPool(attrs), &[x])
}

pub(super) fn adaptive(b: &mut Builder, x: Value) -> Option<Value> {
    let (shape, mut attrs) = (b.shape(x), AdaptiveAvgPool::default());
    let (untiled, grows) = (b.wants(Feature::Untiled, 80), b.wants(Feature::Upsampling, 25));
    let mut sizes = Vec::new();
    for &len in &shape[2..] {
        let most = if grows { (2 * len + 1).min(b.room(count(&shape) / len.max(1))) } else { len };
        let mut size = b.draw.between(1, most);
        while !untiled && len % size != 0 {
            size -= 1;
        }
        sizes.push(size as i64);
    }
    attrs.output_size = b.list("output_size", sizes)?;
    b.push(Op::AdaptiveAvgPool(attrs), &[x])
}
