//! Sliding windows, for pooling and convolution.

use crate::Feature;
use crate::generate::builder::Builder;
use crate::ops::AutoPad;

/// The attributes that place windows.
pub(super) struct Windows {
    pub kernel: Vec<i64>,
    pub strides: Option<Vec<i64>>,
    pub dilations: Option<Vec<i64>>,
    pub pads: Option<Vec<i64>>,
    pub auto_pad: AutoPad,
}

/// Windows as networks have them, often with one attribute out of the ordinary.
fn network_windows(b: &mut Builder, rank: usize) -> Windows {
    let side = b.draw.weighted(&[(30, 1), (55, 3), (8, 2), (5, 5), (2, 7)]);
    let stride = if b.wants(Feature::Strided, 30) { 2 } else { 1 };
    let pad = if b.may_state("pads") && b.wants(Feature::Padded, 70) { (side - 1) / 2 } else { 0 };
    let [mut kernel, mut strides, mut dilations] = [side, stride, 1].map(|item| vec![item; rank]);
    let mut pads = vec![pad; 2 * rank];
    let axis = b.draw.below(rank);
    match b.draw.below(12) {
        0 | 1 if b.may(Feature::Dilated) => dilations.fill(2),
        2 if b.may(Feature::UnevenPads) => pads[b.draw.below(2 * rank)] += 1,
        3 if b.may(Feature::WidePads) => pads.fill(side - 1),
        4 if b.may(Feature::UnequalAxes) => strides[axis] += 1,
        5 if b.may(Feature::UnequalAxes) => kernel[axis] += 1,
        _ => {}
    }
    Windows {
        kernel,
        strides: b.optional_list("strides", strides, 1),
        dilations: b.optional_list("dilations", dilations, 1),
        pads: b.optional_list("pads", pads, 0),
        auto_pad: AutoPad::NotSet,
    }
}

/// Windows for these lengths. Unless they `spread` an input, as in a transposed convolution, they fit inside.
pub(super) fn windows(b: &mut Builder, lens: &[usize], spread: bool) -> Option<Windows> {
    use AutoPad::{NotSet, SameLower, SameUpper, Valid};
    if b.is_large() && !b.draw.chance(10) {
        return Some(network_windows(b, lens.len()));
    }
    let auto_pad = b.keyword("auto_pad", &[(82, NotSet), (4, Valid), (7, SameUpper), (7, SameLower)]);
    let (strided, dilated) = (b.wants(Feature::Strided, 65), b.wants(Feature::Dilated, 35));
    let padded = auto_pad == NotSet && b.may_state("pads") && b.wants(Feature::Padded, 65);
    let (uneven, wide) = (b.wants(Feature::UnevenPads, 45), b.wants(Feature::WidePads, 20));
    let unequal = b.wants(Feature::UnequalAxes, 80);
    let is_same = matches!(auto_pad, SameUpper | SameLower);
    let mut axes: Vec<[i64; 5]> = Vec::new();
    let mut taps = (b.budget / 2).clamp(9, 36) as i64;
    for &len in lens {
        if let Some(&first) = axes.first().filter(|_| !unequal) {
            axes.push(first);
            continue;
        }
        let len = if unequal { len } else { lens.iter().copied().min()? } as i64;
        let mut stride = if strided { b.draw.pick(&[1, 2, 2, 2, 3, 3, 4]) } else { 1 };
        let dilation = if dilated && (len > 2 || spread) { b.draw.pick(&[1, 2, 2, 2, 3]) } else { 1 };
        let mut kernel = b.draw.pick(&[1, 2, 2, 2, 3, 3, 3, 3, 4, 5, len.min(7)]).min(taps);
        // Kernels longer than a vector, the whole axis and patches all have code of their own.
        if len > 7 && b.draw.chance(10) {
            kernel = b.draw.pick(&[8, 9, 11, 16, 17, len, len]).min(len).min(taps);
            stride = if strided && !spread && b.draw.chance(40) { kernel } else { stride };
        }
        kernel = kernel.min(b.generator.max_len.min(1 << 20) as i64);
        loop {
            let extent = (kernel - 1) * dilation + 1;
            let most = if !padded {
                0
            } else if wide {
                extent - 1
            } else {
                kernel / 2
            };
            let before = if b.draw.chance(50) { most } else { b.draw.signed(0, most) };
            let after = if uneven { b.draw.signed(0, most) } else { before };
            if kernel <= 1 || spread || is_same || extent <= before + len + after {
                axes.push([kernel, stride, dilation, before, after]);
                break;
            }
            kernel -= 1;
        }
        taps = (taps / kernel.max(1)).max(1);
    }
    let column = |at: usize| axes.iter().map(|axis| axis[at]).collect::<Vec<_>>();
    Some(Windows {
        kernel: b.list("kernel_shape", column(0)).unwrap_or_else(|| column(0)),
        strides: b.optional_list("strides", column(1), 1),
        dilations: b.optional_list("dilations", column(2), 1),
        pads: if auto_pad == NotSet { b.optional_list("pads", [column(3), column(4)].concat(), 0) } else { None },
        auto_pad,
    })
}
