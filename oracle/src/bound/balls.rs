//! A tensor of balls.

use super::{Ball, Plain, Real, Wide, vectorized};
use crate::{Arithmetic, DType, Spec, Tensor};

#[derive(Clone, Debug)]
pub(crate) struct Balls<R = Wide> {
    pub spec: Spec,
    pub store: Store<R>,
    /// The most terms that were added into one element. A gradient with several users may be added
    /// term by term into one buffer, so this outlives the sum.
    pub terms: usize,
}

/// All but the last form hold only finite values, in plain arrays that loops can vectorize.
#[derive(Clone, Debug)]
pub(crate) enum Store<R> {
    Exact(Vec<f64>),
    Plain(Plain),
    Planes(Planes),
    Full(Vec<Ball<R>>),
}

/// All midpoints, then all radii, then all magnitudes.
#[derive(Clone, Debug)]
pub(crate) struct Planes(Vec<f64>);

impl Planes {
    pub fn zeros(len: usize) -> Self {
        Self(vec![0.0; 3 * len])
    }

    #[inline(always)]
    pub fn parts(&self) -> [&[f64]; 3] {
        let (mids, rest) = self.0.split_at(self.0.len() / 3);
        let (rads, mags) = rest.split_at(mids.len());
        [mids, rads, mags]
    }

    #[inline(always)]
    pub fn parts_mut(&mut self) -> [&mut [f64]; 3] {
        let len = self.0.len() / 3;
        let (mids, rest) = self.0.split_at_mut(len);
        let (rads, mags) = rest.split_at_mut(len);
        [mids, rads, mags]
    }

    #[inline(always)]
    fn get<R: Real>(&self, at: usize) -> Ball<R> {
        let [mids, rads, mags] = self.parts();
        Ball { mid: mids[at].into(), rad: rads[at], mag: mags[at], tainted: false }
    }
}

/// The values as f64, and whether all are finite.
#[inline(always)]
fn widened(values: &[f32]) -> (Vec<f64>, bool) {
    let mut wide = Vec::with_capacity(values.len());
    wide.extend(values.iter().map(|&value| f64::from(value)));
    (wide, values.iter().fold(0, |most, value| value.abs().to_bits().max(most)) < f32::INFINITY.to_bits())
}

impl<R: Real> Balls<R> {
    pub fn new(spec: Spec, balls: impl IntoIterator<Item = Ball<R>>) -> Self {
        Self::from_vec(spec, balls.into_iter().collect())
    }

    #[inline(always)]
    pub fn from_fn(spec: Spec, mut ball: impl FnMut(usize) -> Ball<R>) -> Self {
        let mut balls = Vec::with_capacity(spec.elements());
        for at in 0..spec.elements() {
            balls.push(ball(at));
        }
        Self::from_vec(spec, balls)
    }

    pub fn from_vec(spec: Spec, balls: Vec<Ball<R>>) -> Self {
        Self { spec, store: Store::Full(balls), terms: 1 }
    }

    pub fn from_planes(spec: Spec, planes: Planes) -> Self {
        Self { spec, store: Store::Planes(planes), terms: 1 }
    }

    /// Finite values that an implementation must hold exactly.
    pub fn exact(spec: Spec, values: Vec<f64>) -> Self {
        Self { spec, store: Store::Exact(values), terms: 1 }
    }

    pub fn zeros(spec: Spec) -> Self {
        Self::exact(spec.clone(), vec![0.0; spec.elements()])
    }

    /// An input, as an implementation with this arithmetic sees it.
    pub fn load(tensor: &Tensor, arithmetic: &Arithmetic) -> Self {
        let spec = tensor.spec().clone();
        if !tensor.fits_f64() {
            let ball = |value: i128| Ball::<Wide>::exact(Wide::from_integer(value)).to();
            return Self::new(spec, tensor.to_integers().into_iter().map(ball));
        }
        let (values, is_finite): (Vec<f64>, _) = vectorized(
            #[inline(always)]
            || match tensor.as_slice::<f32>() {
                Some(values) => widened(values),
                None => (tensor.to_vec(), tensor.is_finite()),
            },
        );
        let min_normal = spec.dtype.min_normal();
        let flushed = |value: f64| arithmetic.flushes_subnormals && value != 0.0 && value.abs() < min_normal;
        if is_finite && !(arithmetic.flushes_subnormals && values.iter().any(|&value| flushed(value))) {
            return Self::exact(spec, values);
        }
        let ball = |value: f64| match Ball::<R>::exact(value) {
            ball if flushed(value) => ball.widened(value.abs()),
            ball if !value.is_finite() && !arithmetic.ieee_nonfinite => ball.unknown(),
            ball => ball,
        };
        Self::new(spec, values.into_iter().map(ball))
    }

    pub fn shape(&self) -> &[usize] {
        &self.spec.shape
    }

    pub fn dtype(&self) -> DType {
        self.spec.dtype
    }

    pub fn len(&self) -> usize {
        self.spec.elements()
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Ball<R> {
        match &self.store {
            Store::Exact(values) => Ball { mid: values[at].into(), rad: 0.0, mag: values[at].abs(), tainted: false },
            Store::Plain(plain) => plain.get(at),
            Store::Planes(planes) => planes.get(at),
            Store::Full(balls) => balls[at],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Ball<R>> + '_ {
        (0..self.len()).map(|at| self.get(at))
    }

    /// The same as a loop over [`Balls::iter`], with a loop of its own for each form.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(Ball<R>)) {
        match &self.store {
            Store::Exact(values) => (0..values.len()).for_each(|at| visit(self.get(at))),
            Store::Full(balls) => balls.iter().copied().for_each(visit),
            Store::Planes(planes) => (0..self.len()).for_each(|at| visit(planes.get(at))),
            Store::Plain(_) => self.iter().for_each(visit),
        }
    }

    pub fn is_finite(&self) -> bool {
        match &self.store {
            Store::Full(balls) => balls.iter().all(|ball| ball.is_finite()),
            _ => true,
        }
    }

    #[inline(always)]
    pub fn are_exact_integers(&self) -> bool {
        match &self.store {
            Store::Exact(values) => values.iter().all(|&value| value.is_whole()),
            _ => self.iter().all(Ball::is_exact_integer),
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self.store, Store::Exact(_)) || self.iter().all(Ball::is_exact)
    }

    #[must_use]
    pub fn map(&self, mut change: impl FnMut(Ball<R>) -> Ball<R>) -> Self {
        Self { terms: self.terms, ..Self::from_fn(self.spec.clone(), |at| change(self.get(at))) }
    }

    #[must_use]
    pub fn tainted_if(self, tainted: bool) -> Self {
        if tainted { self.map(|ball| ball.tainted_if(true)) } else { self }
    }
}
