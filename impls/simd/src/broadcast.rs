//! `add`, `sub`, `mul` and `div`, in rows along which each operand either advances or stays.

use opdiff_oracle::internal::{self, Primitive};
use opdiff_oracle::{DType, Failure, Shape, Tensor};
use opdiff_scalar::shared::{broadcast, floats};
use pulp::{Arch, Simd, WithSimd};

use crate::lane::{Lane, elements, lanes, load, load_padded, store};

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
}

impl Operator {
    pub fn of(primitive: &Primitive) -> Option<Self> {
        match primitive {
            Primitive::Arithmetic(internal::Operator::Add) => Some(Self::Add),
            Primitive::Arithmetic(internal::Operator::Sub) => Some(Self::Sub),
            Primitive::Arithmetic(internal::Operator::Mul) => Some(Self::Mul),
            Primitive::Arithmetic(internal::Operator::Div) => Some(Self::Div),
            _ => None,
        }
    }

    #[inline(always)]
    fn apply<R: Lane, S: Simd>(self, simd: S, [a, b]: [R::Vector<S>; 2]) -> R::Vector<S> {
        match self {
            Self::Add => R::add(simd, a, b),
            Self::Sub => R::sub(simd, a, b),
            Self::Mul => R::mul(simd, a, b),
            Self::Div => R::div(simd, a, b),
        }
    }

    /// The part of `upstream` that goes to operand `arg`.
    #[inline(always)]
    fn derive<R: Lane, S: Simd>(
        self,
        simd: S,
        [a, b]: [R::Vector<S>; 2],
        upstream: R::Vector<S>,
        arg: usize,
    ) -> R::Vector<S> {
        let negated = R::sub(simd, R::splat(simd, R::default()), upstream);
        match (self, arg) {
            (Self::Add, _) | (Self::Sub, 0) => upstream,
            (Self::Sub, _) => negated,
            (Self::Mul, 0) => R::mul(simd, upstream, b),
            (Self::Mul, _) => R::mul(simd, upstream, a),
            (Self::Div, 0) => R::div(simd, upstream, b),
            (Self::Div, _) => R::mul(simd, R::div(simd, negated, b), R::div(simd, a, b)),
        }
    }
}

pub(crate) struct Binary<'a> {
    operator: Operator,
    args: [&'a Tensor; 2],
    pub shape: Shape,
    /// The length of a row: as many of the last axes as step alike.
    width: usize,
    /// Whether each operand advances along a row.
    advances: [bool; 2],
    /// Where each row starts in the operands.
    starts: Vec<[usize; 2]>,
}

impl<'a> Binary<'a> {
    pub fn new(operator: Operator, args: &[&'a Tensor]) -> Result<Self, Failure> {
        floats(args)?;
        let (args, shape) = ([args[0], args[1]], broadcast(args[0].shape(), args[1].shape())?);
        let (mut width, mut advances, mut starts, mut strides) = (1, [true; 2], vec![[0; 2]], [1; 2]);
        for (from_end, &len) in shape.iter().rev().enumerate().filter(|&(_, &len)| len != 1) {
            let moves = args.map(|arg| arg.shape().iter().rev().nth(from_end) == Some(&len));
            if starts.len() == 1 && (width == 1 || moves == advances) {
                (width, advances) = (width * len, moves);
            } else {
                let steps = [0, 1].map(|arg| if moves[arg] { strides[arg] } else { 0 });
                let shifted = |step| starts.iter().map(move |[a, b]| [a + step * steps[0], b + step * steps[1]]);
                starts = (0..len).flat_map(shifted).collect();
            }
            strides = [0, 1].map(|arg| if moves[arg] { strides[arg] * len } else { strides[arg] });
        }
        if width == 0 {
            starts.clear();
        }
        Ok(Self { operator, args, shape, width, advances, starts })
    }

    pub fn forward(&self, arch: Arch) -> Tensor {
        self.run(arch, None)
    }

    pub fn backward(&self, arch: Arch, upstream: &Tensor, arg: usize) -> Tensor {
        self.run(arch, Some((upstream, arg)))
    }

    fn run(&self, arch: Arch, backward: Option<(&Tensor, usize)>) -> Tensor {
        match self.args[0].dtype() {
            DType::F64 => self.run_in::<f64>(arch, backward),
            _ => self.run_in::<f32>(arch, backward),
        }
    }

    fn run_in<R: Lane>(&self, arch: Arch, backward: Option<(&Tensor, usize)>) -> Tensor {
        let ([a, b], dtype) = (self.args.map(R::widened), self.args[0].dtype());
        let rows = Rows { binary: self, args: [&a, &b] };
        match backward {
            None => R::rounded(arch.dispatch(rows), dtype, &self.shape),
            Some((upstream, arg)) => {
                let grad = arch.dispatch(Gradient { rows, upstream: &R::widened(upstream), arg });
                R::rounded(grad, dtype, self.args[arg].shape())
            }
        }
    }
}

struct Rows<'a, R> {
    binary: &'a Binary<'a>,
    args: [&'a [R]; 2],
}

impl<R: Lane> Rows<'_, R> {
    /// The operands at `at` in a row. Lanes past the end of the row hold anything.
    #[inline(always)]
    fn operands<S: Simd>(&self, simd: S, starts: [usize; 2], at: usize) -> [R::Vector<S>; 2] {
        [self.operand(simd, 0, starts[0], at), self.operand(simd, 1, starts[1], at)]
    }

    #[inline(always)]
    fn operand<S: Simd>(&self, simd: S, arg: usize, start: usize, at: usize) -> R::Vector<S> {
        if self.binary.advances[arg] {
            load_padded(simd, self.args[arg], start + at)
        } else {
            R::splat(simd, self.args[arg][start])
        }
    }
}

impl<R: Lane> WithSimd for Rows<'_, R> {
    type Output = Vec<R>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<R> {
        let (Binary { operator, width, starts, .. }, lanes) = (self.binary, lanes::<R, S>());
        // The tail of a row spills into the next row, which is written later, or into the spare vector.
        let mut out = vec![R::default(); starts.len() * width + lanes];
        for (row, &starts) in starts.iter().enumerate() {
            for at in (0..*width).step_by(lanes) {
                let result = operator.apply::<R, S>(simd, self.operands(simd, starts, at));
                store::<R, S>(&mut out, row * width + at, result);
            }
        }
        out.truncate(starts.len() * width);
        out
    }
}

struct Gradient<'a, R> {
    rows: Rows<'a, R>,
    upstream: &'a [R],
    arg: usize,
}

impl<R: Lane> WithSimd for Gradient<'_, R> {
    type Output = Vec<R>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<R> {
        let Self { rows, upstream, arg } = self;
        let (&Binary { operator, width, advances, .. }, lanes) = (rows.binary, lanes::<R, S>());
        let mut grad = vec![R::default(); rows.args[arg].len()];
        for (row, &starts) in rows.binary.starts.iter().enumerate() {
            let (grad, mut total) = (&mut grad[starts[arg]..], R::splat(simd, R::default()));
            for at in (0..width).step_by(lanes) {
                let arriving = load_padded(simd, upstream, row * width + at);
                let term = operator.derive::<R, S>(simd, rows.operands(simd, starts, at), arriving, arg);
                if at + lanes > width {
                    for (step, &term) in (at..width).zip(elements::<R, S>(&term)) {
                        grad[if advances[arg] { step } else { 0 }] += term;
                    }
                } else if advances[arg] {
                    let sum = R::add(simd, load::<R, S>(grad, at), term);
                    store::<R, S>(grad, at, sum);
                } else {
                    total = R::add(simd, total, term);
                }
            }
            if !advances[arg] && width >= lanes {
                elements::<R, S>(&total).iter().for_each(|&part| grad[0] += part);
            }
        }
        grad
    }
}
