//! Products of matrices with a bias, and `einsum`.

use super::expr::Expr;
use super::record::{Dice, Operand, Record, Role, Takes};
use crate::primitive::Fold;
use crate::tensor::attrs::{NoAttrs, attrs};
use crate::tensor::require;
use crate::{Invalid, MAX_RANK, Shape, Spec};

type Plain = Record<NoAttrs>;

/// `product + bias`, where `left` is the product's first factor.
fn biased<'a>(product: Expr<'a>, bias: Option<Expr<'a>>, left: Expr<'a>) -> Result<Vec<Expr<'a>>, Invalid> {
    // A library may write the product to a tensor first, or else start its sum from the bias.
    let terms = left.shape().last().copied().unwrap_or(0);
    let y = bias.map_or(product, |bias| product.may_round() + bias.rounded(terms));
    require!(y.shape() == product.shape(), "the bias must broadcast to {:?}", product.shape());
    Ok(vec![y])
}

attrs! {
    /// The attributes of `gemm`.
    pub struct Gemm {
        /// The factor of the product.
        alpha: f32 = 1.0 => Domain::Among(&[1.0, 0.5, -2.0, 0.3]),
        /// The factor of `c`.
        beta: f32 = 1.0 => Domain::Among(&[1.0, 0.5, -1.0, 0.7]),
        /// Whether `a` is transposed first.
        trans_a: bool = false,
        /// Whether `b` is transposed first.
        trans_b: bool = false,
    }
}

pub(super) const GEMM: Record<Gemm> = Record::<Gemm>::formula("gemm", "a b c?", |attrs, args| {
    require!(args[0].rank() == 2 && args[1].rank() == 2, "it takes two matrices");
    let [a, b] = [(args[0], attrs.trans_a), (args[1], attrs.trans_b)]
        .map(|(x, turned)| if turned { x.permute(&[1, 0]) } else { x });
    // A kernel may scale an operand in place of the sum, and so round each term. Powers of two round nothing.
    let digits = f64::from_bits(f64::from(attrs.alpha).to_bits() << 12 >> 12 | 1f64.to_bits());
    let a = if digits == 1.0 { a } else { a * digits };
    biased(a.matmul(b) * (f64::from(attrs.alpha) / digits), args.get(2).map(|&c| c * f64::from(attrs.beta)), a)
})
.onnx("Gemm")
.on(Role::Dividend)
.ranks(2, 2)
.summing()
.drawn(|attrs, dice, a| {
    let (rows, depth) = (a.shape[usize::from(attrs.trans_a)], a.shape[usize::from(!attrs.trans_a)]);
    let columns = dice.length(rows.max(depth));
    let b = Operand::new(&if attrs.trans_b { [columns, depth] } else { [depth, columns] }, Role::Weight);
    Some(
        [b].into_iter()
            .chain(dice.chance(70).then(|| Operand::new(&dice.narrowed(&[rows, columns]), Role::Weight)))
            .collect(),
    )
});

pub(super) const LINEAR: Plain = Plain::formula("linear", "x weight bias?", |_, args| {
    require!(args[1].rank() == 2, "the weight must be a matrix");
    biased(args[0].matmul(args[1].permute(&[1, 0])), args.get(2).copied(), args[0])
})
.on(Role::Dividend)
.ranks(1, 5)
.summing()
.drawn(|_, dice, x| {
    let depth = x.shape[x.rank() - 1];
    let outputs = dice.length(depth.max(x.elements() / depth.max(1)));
    let bias = dice.chance(70).then(|| Operand::new(&[outputs], Role::Weight));
    Some([Operand::new(&[outputs, depth], Role::Weight)].into_iter().chain(bias).collect())
});

attrs! {
    /// The attributes of `einsum`.
    pub struct Einsum {
        /// The labels of each operand's axes, and after `->` those of the result, as in NumPy.
        equation: String = String::new() => Domain::Fixed,
    } requires equation
}

/// One label for each axis. The axes of an ellipsis get the first codes, counted from the back.
fn labels(term: &str, rank: usize) -> Result<Vec<u8>, Invalid> {
    let (front, back) = term.split_once("...").unwrap_or((term, ""));
    require!(
        front.bytes().chain(back.bytes()).all(|label| label.is_ascii_alphabetic()),
        "the equation has labels that are no letters"
    );
    let unnamed = rank.checked_sub(front.len() + back.len()).filter(|&count| count == 0 || term.contains("..."));
    let unnamed = unnamed.ok_or_else(|| {
        Invalid::new(format!("a term of {} labels does not fit rank {rank}", front.len() + back.len()))
    })?;
    Ok(front.bytes().chain((MAX_RANK - unnamed..MAX_RANK).map(|axis| axis as u8)).chain(back.bytes()).collect())
}

/// The operand with one axis for each of `all`: of length 1 where it lacks the label, and its diagonal where it repeats it.
fn aligned<'a>(mut x: Expr<'a>, own: &[u8], all: &[u8]) -> Result<Expr<'a>, Invalid> {
    let (shape, axes) = (x.shape(), |label: u8| (0..own.len()).filter(move |&axis| own[axis] == label));
    x = x.permute(&all.iter().flat_map(|&label| axes(label)).collect::<Shape>());
    x = x.reshape(&all.iter().map(|&label| axes(label).map(|axis| shape[axis]).product()).collect::<Shape>());
    for (at, lens) in all.iter().map(|&label| axes(label).map(|axis| shape[axis]).collect::<Shape>()).enumerate() {
        require!(lens.iter().all(|&len| len == lens[0]), "a label that repeats has the lengths {lens:?}");
        if lens.len() > 1 {
            x = x.slice(at, 0..lens.iter().product(), lens[1..].iter().fold(1, |step, len| step * len + 1));
        }
    }
    Ok(x)
}

impl Einsum {
    fn formula<'a>(&self, args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>, Invalid> {
        let equation = self.equation.replace(' ', "");
        let (terms, result) =
            equation.split_once("->").map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
        require!(terms.split(',').count() == args.len(), "the equation does not name {} operands", args.len());
        let terms: Vec<Vec<u8>> =
            terms.split(',').zip(args).map(|(term, x)| labels(term, x.rank())).collect::<Result<_, _>>()?;
        let mut used = terms.concat();
        used.sort_unstable();
        let is_unnamed = |label: u8| usize::from(label) < MAX_RANK;
        let groups = || used.chunk_by(u8::eq);
        let unnamed = groups().filter(|same| is_unnamed(same[0])).count();
        let mut all = match result {
            Some(result) => {
                labels(result, result.replace("...", "").len() + if result.contains("...") { unnamed } else { 0 })?
            }
            None => groups().filter(|same| same.len() == 1 || is_unnamed(same[0])).map(|same| same[0]).collect(),
        };
        let kept = all.len();
        require!(
            (0..kept).all(|at| used.contains(&all[at]) && !all[..at].contains(&all[at])),
            "the result has a new or repeated label"
        );
        all.extend(groups().map(|same| same[0]).filter(|label| !all.contains(label)).collect::<Vec<_>>());
        let mut product = aligned(args[0], &terms[0], &all)?;
        for (&x, term) in args.iter().zip(&terms).skip(1) {
            // Operands are joined two at a time, by way of a tensor.
            product =
                if args.len() > 2 { product.may_round() } else { product }.factor() * aligned(x, term, &all)?.factor();
        }
        let total = product.fold(Fold::Sum, kept..all.len());
        Ok(vec![total.reshape(&total.shape().into_iter().take(kept).collect::<Shape>())])
    }

    fn draw(&mut self, dice: &mut dyn Dice, x: &Spec) -> Option<Vec<Operand>> {
        let mut terms: Vec<Vec<(char, usize)>> = vec![('a'..).zip(x.shape.iter().copied()).collect()];
        if let [.., one, other] = &mut terms[0][..]
            && one.1 == other.1
            && dice.chance(30)
        {
            *other = *one;
        }
        if dice.chance(85) {
            let mut second: Vec<_> = ('a'..)
                .zip(x.shape.iter().copied())
                .filter(|axis| terms[0].contains(axis) && dice.chance(60))
                .collect();
            second.extend(dice.chance(70).then(|| ('z', 1 + dice.below(4))));
            let turn = dice.below(second.len());
            second.rotate_left(turn);
            terms.push(second);
        }
        let mut result: Vec<char> =
            ('a'..='z').filter(|label| terms.concat().iter().any(|axis| axis.0 == *label) && dice.chance(60)).collect();
        let turn = dice.below(result.len());
        result.rotate_left(turn);
        let written: Vec<String> = terms.iter().map(|term| term.iter().map(|axis| axis.0).collect()).collect();
        self.equation = format!("{}->{}", written.join(","), String::from_iter(result));
        Some(
            terms[1..]
                .iter()
                .map(|term| Operand::new(&term.iter().map(|axis| axis.1).collect::<Shape>(), Role::Weight))
                .collect(),
        )
    }
}

pub(super) const EINSUM: Record<Einsum> = Record::<Einsum>::formula("einsum", "x*", Einsum::formula)
    .onnx("Einsum")
    .takes(Takes::Numbers)
    .on(Role::Dividend)
    .ranks(0, 5)
    .summing()
    .drawn(Einsum::draw);
