//! Convolution and its transpose, as contractions that read their patches in place.
//!
//! Three tensors meet in both: an image, a weight, and the responses, with a value for each filter and window.
//! Either pass computes one of them from the other two, over the axes `[batch, groups, filters, channels]` and two
//! more for each spatial axis: one for taps, and one for positions.

use num_integer::Integer;
use opdiff_oracle::ops::{Conv, ConvTranspose};
use opdiff_oracle::{DType, Failure, Spec};

use super::lowered::Lowered;
use super::window::{Placement, Windows};
use crate::batch::Batch;
use crate::shader::elementwise::operator;
use crate::tasks::contraction::Products;
use crate::view::View;

const WEIGHT: usize = 1;
const BIAS: usize = 2;
/// The host plans a task for each combination of sweeps.
const MOST_COMBINATIONS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Image,
    Weight,
    Responses,
}

/// An index along a spatial axis: where it starts, and what one tap and one position add to it.
type Index = [i64; 3];

/// Products along one spatial axis, for each of some taps at each of some positions.
#[derive(Clone, Copy)]
struct Sweep {
    taps: usize,
    positions: usize,
    /// The index in each [`Part`].
    indices: [Index; 3],
}

/// Taps this far apart meet the same pixels.
fn tap_period(windows: &Windows) -> usize {
    windows.stride / windows.stride.gcd(&windows.dilation)
}

impl Sweep {
    /// All of them, with a window at each position. Pixels may lie outside.
    fn by_window(windows: &Windows) -> Vec<Self> {
        let pixel = [-(windows.before as i64), windows.dilation as i64, windows.stride as i64];
        vec![Self { taps: windows.taps, positions: windows.count, indices: [pixel, [0, 1, 0], [0, 0, 1]] }]
    }

    /// All of them, with a pixel at each position. Windows may lie outside.
    ///
    /// Pixels that are a stride apart meet the same taps and make one sweep, so no product is spent on the gaps.
    fn by_pixel(windows: &Windows) -> Vec<Self> {
        let period = tap_period(windows);
        let [stride, dilation, before] = [windows.stride, windows.dilation, windows.before].map(|len| len as i64);
        let sweep = |tap: usize| {
            let (windows_back, pixel) = (tap as i64 * dilation - before).div_mod_floor(&stride);
            let window = [-windows_back, -(period as i64 * dilation / stride), 1];
            Self {
                taps: (windows.taps - tap).div_ceil(period),
                positions: windows.pixels.saturating_sub(pixel as usize).div_ceil(windows.stride),
                indices: [[pixel, 0, stride], [tap as i64, period as i64, 0], window],
            }
        };
        (0..period.min(windows.taps)).map(sweep).filter(|sweep| sweep.positions > 0).collect()
    }
}

struct Convolution {
    groups: usize,
    /// The lengths of the first four axes.
    leading: [usize; 4],
    axes: Vec<Windows>,
}

impl Convolution {
    fn new(placement: &Placement, groups: i64, [image, weight, responses]: [&[usize]; 3]) -> Self {
        let (groups, axes) = (groups as usize, placement.windows(&image[2..], &responses[2..], &weight[2..]));
        Self { groups, leading: [image[0], groups, weight[0] / groups, weight[1]], axes }
    }

    /// A part over all the axes.
    fn swept(&self, part: Part, view: &View, sweeps: &[Sweep]) -> View {
        let mut swept = match part {
            Part::Image => view.clone().split(1, self.groups).repeated(2, self.leading[2]),
            Part::Weight => view.clone().split(0, self.groups).repeated(0, self.leading[0]),
            Part::Responses => view.clone().split(1, self.groups).repeated(3, self.leading[3]),
        };
        let strides = swept.strides.split_off(self.leading.len());
        swept.shape.truncate(self.leading.len());
        for (sweep, stride) in sweeps.iter().zip(strides) {
            let [start, by_tap, by_position] = sweep.indices[part as usize].map(|by| stride.wrapping_mul(by as u32));
            swept.address = swept.address.wrapping_add(start);
            swept.shape.extend([sweep.taps, sweep.positions]);
            swept.strides.extend([by_tap, by_position]);
        }
        swept
    }

    /// The part `wanted`, in `shape`, from the two others.
    fn compute(&self, batch: &mut Batch, wanted: Part, shape: &[usize], mut given: [(Part, &View); 2]) -> View {
        // Only the right factor can be read outside its bounds.
        let (sweeps_of, bounded): (fn(&Windows) -> Vec<Sweep>, _) =
            if wanted == Part::Image { (Sweep::by_pixel, Part::Responses) } else { (Sweep::by_window, Part::Image) };
        given.sort_by_key(|&(part, _)| part == bounded);
        let mut combinations = vec![Vec::new()];
        for sweeps in self.axes.iter().map(sweeps_of) {
            let extended =
                |earlier: &Vec<Sweep>| sweeps.iter().map(|&sweep| [earlier, &[sweep][..]].concat()).collect::<Vec<_>>();
            combinations = combinations.iter().flat_map(extended).collect();
        }
        let (out, source) = (View::dense(DType::F32, shape, 0, 0), given[1].1);
        let products = |sweeps: &Vec<Sweep>| {
            let coordinate = |axis: usize| {
                let strides = (0..source.rank()).map(|other| (other == axis).into()).collect();
                (self.swept(bounded, &View { address: 0, strides, ..source.clone() }, sweeps), source.shape[axis])
            };
            let [left, right] = given.map(|(part, view)| self.swept(part, view, sweeps));
            Products {
                out: self.swept(wanted, &out, sweeps),
                left,
                right,
                coordinates: (2..source.rank()).map(coordinate).collect(),
            }
        };
        batch.contract(&combinations.iter().map(products).collect::<Vec<_>>(), shape)
    }

    /// Computes the part `to` from the first operand, which is the part `from`.
    fn lower(self, batch: &mut Batch, from: Part, to: Part, args: &[View], out: &Spec) -> Result<Lowered, Failure> {
        if self.axes.iter().map(|windows| tap_period(windows).min(windows.taps)).product::<usize>() > MOST_COMBINATIONS
        {
            return Err(Failure::unsupported(format!(
                "a kernel and strides that both span over {MOST_COMBINATIONS} pixels"
            )));
        }
        let args = args.to_vec();
        let mut result = self.compute(batch, to, &out.shape, [(from, &args[0]), (Part::Weight, &args[WEIGHT])]);
        if let Some(bias) = args.get(BIAS) {
            let bias = (2..out.rank()).fold(bias.clone(), |view, _| view.repeated(1, 1));
            result = batch.map(operator::ADD, &result, &bias);
        }
        Ok(Lowered::new(result, move |batch, upstream, arg| {
            let shape = &args[arg].shape;
            match arg {
                BIAS => batch.sum(upstream, |axis| axis != 1).reshaped(shape),
                WEIGHT => self.compute(batch, Part::Weight, shape, [(from, &args[0]), (to, upstream)]),
                _ => self.compute(batch, from, shape, [(Part::Weight, &args[WEIGHT]), (to, upstream)]),
            }
        }))
    }
}

pub(super) fn plain(batch: &mut Batch, attrs: &Conv, args: &[View], out: &Spec) -> Result<Lowered, Failure> {
    let Conv { strides, dilations, pads, auto_pad, group, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad, is_fitted: false, extra: &None };
    let convolution = Convolution::new(&placement, *group, [&args[0].shape, &args[WEIGHT].shape, &out.shape]);
    convolution.lower(batch, Part::Image, Part::Responses, args, out)
}

pub(super) fn transposed(
    batch: &mut Batch,
    attrs: &ConvTranspose,
    args: &[View],
    out: &Spec,
) -> Result<Lowered, Failure> {
    let ConvTranspose { strides, dilations, pads, auto_pad, group, output_padding: extra, .. } = attrs;
    let placement =
        Placement { strides, dilations, pads, auto_pad: *auto_pad, is_fitted: attrs.output_shape.is_some(), extra };
    let convolution = Convolution::new(&placement, *group, [&out.shape, &args[WEIGHT].shape, &args[0].shape]);
    convolution.lower(batch, Part::Responses, Part::Image, args, out)
}
