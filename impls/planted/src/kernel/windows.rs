//! Where the windows of a pooling or a convolution lie.

use opdiff_oracle::{Op, Shape};

use super::Kernel;
use crate::flaw::Flaw;
use crate::tensors::{elements, unravel};

/// The windows along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub len: usize,
    pub count: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

/// One window over all axes.
pub struct Window {
    /// The taps inside the image, each as its position in the kernel and in the image.
    pub taps: Vec<(usize, usize)>,
    /// The number of taps inside the image or its padding.
    pub padded_taps: usize,
}

impl Kernel<'_> {
    /// Each window of `kernel` over an image of shape `lens`, on which `counts` of them lie.
    pub(super) fn windows(&self, lens: &[usize], counts: &[usize], kernel: &[usize]) -> Vec<Window> {
        let axes = self.placed(lens, counts, kernel);
        let counts: Shape = axes.iter().map(|axis| axis.count).collect();
        (0..elements(&counts)).map(|at| window(&axes, &unravel(at, &counts))).collect()
    }

    /// The same along each axis.
    pub(super) fn placed(&self, lens: &[usize], counts: &[usize], kernel: &[usize]) -> Vec<Windows> {
        let call = self.call;
        let listed = |name: &str, at: usize, default: usize| call.ints(name).get(at).map_or(default, |&n| n as usize);
        let upper = call.is("auto_pad", "same_upper");
        let pads_itself = upper || call.is("auto_pad", "same_lower") || !call.ints("output_shape").is_empty();
        let along = |axis: usize| {
            let (len, count, kernel) = (lens[axis], counts[axis], kernel[axis]);
            let (stride, dilation) = (listed("strides", axis, 1), listed("dilations", axis, 1));
            let (mut before, mut after) = (listed("pads", axis, 0), listed("pads", axis + lens.len(), 0));
            if pads_itself {
                let extra = if let Op::ConvTranspose(_) = call.op { listed("output_padding", axis, 0) } else { 0 };
                let total = ((count - 1) * stride + (kernel - 1) * dilation + 1 + extra).saturating_sub(len);
                before = if upper { total / 2 } else { total.div_ceil(2) };
                after = total - before;
            }
            Windows { len, count, kernel, stride, dilation, before, after }
        };
        let mut axes: Vec<Windows> = (0..lens.len()).map(along).collect();
        for flaw in self.flaws {
            if let Flaw::Window(change) = flaw {
                change(call, &mut axes);
            }
        }
        axes
    }
}

fn window(axes: &[Windows], index: &[usize]) -> Window {
    axes.iter().zip(index).fold(Window { taps: vec![(0, 0)], padded_taps: 1 }, |outer, (axis, step)| {
        let places = || (0..axis.kernel).map(|tap| (tap, step * axis.stride + tap * axis.dilation));
        let inside = || places().filter(|(_, place)| (axis.before..axis.before + axis.len).contains(place));
        let taps = outer.taps.iter().flat_map(|&(kernel, image)| {
            inside().map(move |(tap, place)| (kernel * axis.kernel + tap, image * axis.len + place - axis.before))
        });
        let padded = places().filter(|&(_, place)| place < axis.before + axis.len + axis.after).count();
        Window { taps: taps.collect(), padded_taps: outer.padded_taps * padded }
    })
}
