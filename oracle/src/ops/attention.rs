//! Attention, and rotary position embedding.

use super::expr::Expr;
use super::record::{Dice, Operand, Record, Role};
use crate::bound::Extreme;
use crate::primitive::{Fold, Function, Gather, Leeway, Primitive, Relation, Softmax};
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};
use crate::{DType, Invalid, Spec};

/// `[batch, heads, length, size]`, from that or from `[batch, length, heads · size]`.
fn by_head(x: Expr, heads: Option<i64>) -> Result<(Expr, [usize; 4]), Invalid> {
    match (&x.shape()[..], heads) {
        (&[batch, heads, len, size], _) => Ok((x, [batch, heads, len, size])),
        (&[batch, len, width], Some(heads)) => {
            let heads = shapes::count("the number of heads", heads, 1)?;
            require!(width.is_multiple_of(heads), "a width of {width} does not fall into {heads} heads");
            Ok((
                x.reshape(&[batch, len, heads, width / heads]).permute(&[0, 2, 1, 3]),
                [batch, heads, len, width / heads],
            ))
        }
        (shape, _) => {
            Err(Invalid::new(format!("it takes rank 4, or rank 3 with a number of heads, not shape {shape:?}")))
        }
    }
}

/// The inverse of [`by_head`], for an operand of this rank.
fn joined(y: Expr, [batch, heads, len, size]: [usize; 4], rank: usize) -> Expr {
    if rank == 4 { y } else { y.permute(&[0, 2, 1, 3]).reshape(&[batch, len, heads * size]) }
}

attrs! {
    /// The attributes of `attention`.
    pub struct Attention {
        /// The factor of the scores. Left out, one over the root of the head size.
        scale: Option<f32> = None => Domain::Among(&[1.0, 0.5, 0.125, 0.3]),
        /// Whether query `i` sees only the keys up to `i` and those of the past.
        is_causal: bool = false,
        /// If above 0, a score `s` becomes `softcap·tanh(s/softcap)` before the mask is added.
        softcap: f32 = 0.0 => Domain::Among(&[0.0, 0.0, 2.0, 30.0]),
        /// For operands of rank 3, the heads of the queries.
        q_num_heads: Option<i64> = None,
        /// The same for the keys and values.
        kv_num_heads: Option<i64> = None,
        /// How many keys before its own place a query sees; −1 for all.
        left_window_size: i64 = -1 => Domain::Among(&[-1.0, -1.0, -1.0, 1.0, 4.0]),
        /// How many keys after its own place a query sees; −1 for all.
        right_window_size: i64 = -1 => Domain::Among(&[-1.0, -1.0, -1.0, 0.0, 2.0]),
        /// The fourth result: the scores (0), after the soft cap (1), with the mask (2), or the weights (3).
        qk_matmul_output_mode: i64 = 0,
    }
}

impl Attention {
    /// Whether several query heads share their keys.
    pub(super) fn is_grouped(&self, args: &[&crate::Spec]) -> bool {
        match args {
            [q, k, ..] if q.rank() == 4 => q.shape.get(1) != k.shape.get(1),
            _ => self.q_num_heads != self.kv_num_heads,
        }
    }

    /// What is added to the scores: 0 or the mask's value where a query sees a key, and −∞ elsewhere.
    fn bias<'a>(&self, q: Expr<'a>, mask: Option<Expr<'a>>, [len, past, keys]: [usize; 3]) -> Option<Expr<'a>> {
        let zero = || q.constant(q.dtype(), &[], vec![0.0]);
        let mut bias = mask.map(|mask| {
            let mask = if mask.dtype() == DType::Bool { zero().unless(mask.not(), f64::NEG_INFINITY) } else { mask };
            // A mask that is too short hides the keys after it.
            let mut rest = mask.shape();
            let Some(missing) = rest.last_mut().filter(|width| (2..keys).contains(width)) else { return mask };
            *missing = keys - *missing;
            mask.concat(rest.len() - 1, q.constant(q.dtype(), &rest, vec![f64::NEG_INFINITY]))
        });
        let ahead = if self.is_causal { 0 } else { self.right_window_size };
        for (reach, sign) in [(ahead, 1.0), (self.left_window_size, -1.0)].into_iter().filter(|&(reach, _)| reach >= 0)
        {
            let distance = q.counting(DType::I32, &[keys]) - (q.counting(DType::I32, &[len, 1]) + past as f64);
            let is_seen = (distance * sign).is(Relation::LessEqual, reach.min(i32::MAX.into()) as f64);
            let hidden = zero().unless(is_seen.not(), f64::NEG_INFINITY);
            bias = Some(bias.map_or(hidden, |bias| (bias + hidden).with_leeway(Leeway::Nan)));
        }
        bias
    }

    fn formula<'a>(&self, args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>, Invalid> {
        require!(self.left_window_size.min(self.right_window_size) >= -1, "a window's size must be -1 or more");
        require!(args.len() != 5, "past keys need past values");
        let (q, [batch, heads, len, size]) = by_head(args[0], self.q_num_heads)?;
        let (mut k, [_, groups, new, _]) = by_head(args[1], self.kv_num_heads)?;
        let (mut v, [.., value_size]) = by_head(args[2], self.kv_num_heads)?;
        require!(groups > 0 && heads.is_multiple_of(groups), "{heads} heads do not fall into {groups} groups");
        let past = args.get(4).and_then(|keys| keys.shape().get(2).copied()).unwrap_or(0);
        if let [.., past_keys, past_values] = args[4.min(args.len())..] {
            (k, v) = (past_keys.concat(2, k), past_values.concat(2, v));
        }
        let keys = past + new;
        let fits = k.shape()[..] == [batch, groups, keys, size] && v.shape()[..] == [batch, groups, keys, value_size];
        require!(fits, "keys of shape {:?} and values of shape {:?} do not fit the queries", k.shape(), v.shape());
        let for_each_head = |x: Expr<'a>, size: usize| match heads / groups {
            1 => x,
            shared => x
                .reshape(&[batch, groups, 1, keys, size])
                .expand(&[shared, keys, size])
                .reshape(&[batch, heads, keys, size]),
        };
        // As in ONNX and PyTorch, each side may take the root of the scale before the product.
        let scale = self.scale.map_or((size as f64).sqrt().recip(), f64::from);
        let root = scale.abs().sqrt();
        let scores = (q * root.copysign(scale)).matmul((for_each_head(k, size) * root).permute(&[0, 1, 3, 2]));
        let cap = f64::from(self.softcap);
        let capped = if cap > 0.0 { (scores / cap).function(Function::Tanh) * cap } else { scores };
        let softmax = |logits: Expr<'a>| logits.apply(Primitive::Softmax(false, Softmax { axis: -1 }));
        let bias = self.bias(q, args.get(3).copied(), [len, past, keys]);
        let weights = bias.map_or_else(
            || softmax(capped),
            |bias| {
                // A query that sees no key has no weights.
                let top = bias.fold(Fold::Extreme(Extreme::Max), bias.rank().checked_sub(1));
                let is_blind = top.is(Relation::Equal, f64::NEG_INFINITY);
                let logits = (capped + bias.unless(is_blind, 0.0)).with_leeway(Leeway::Nan);
                softmax(logits).with_leeway(Leeway::Nan) * is_blind.not().cast(q.dtype())
            },
        );
        require!(weights.shape() == scores.shape(), "the mask must broadcast to {:?}", scores.shape());
        let shown = match self.qk_matmul_output_mode {
            0 => scores,
            1 => capped,
            2 => bias.map_or(capped, |bias| capped + bias),
            3 => weights,
            other => return Err(Invalid::new(format!("qk_matmul_output_mode is {other}, and must be 0 to 3"))),
        };
        let y = joined(weights.matmul(for_each_head(v, value_size)), [batch, heads, len, value_size], args[0].rank());
        Ok([vec![y], [k, v, shown].map(Expr::stop_gradient).to_vec()].concat())
    }

    fn draw(&mut self, dice: &mut dyn Dice, q: &Spec) -> Option<Vec<Operand>> {
        let (batch, heads, len, size) = match q.shape[..] {
            [batch, heads, len, size] => (batch, heads, len, size),
            [batch, len, width] => {
                let heads = dice.divisor(width);
                (batch, heads, len, width / heads)
            }
            _ => return None,
        };
        // Scores far apart put all weight on one key, which leaves no gradient to check.
        self.scale = self.scale.map(|scale| scale / (size as f32 / 4.0).sqrt().max(1.0));
        let groups = if dice.chance(50) { heads } else { dice.divisor(heads) };
        let rows = batch * heads * len.max(size);
        // Keys beyond the last query are all hidden from one that does not look ahead.
        let looks_ahead = !self.is_causal && self.right_window_size < 0;
        let new = if dice.chance(if looks_ahead { 30 } else { 60 }) {
            len
        } else {
            dice.length(rows) + 2 * usize::from(len < 16)
        };
        let value_size = if dice.chance(70) { size } else { 1 + dice.below(5) };
        (self.q_num_heads, self.kv_num_heads) = (q.rank() == 3).then_some((heads as i64, groups as i64)).unzip();
        let operand = |size: usize| match q.rank() {
            3 => Operand::new(&[batch, new, groups * size], Role::Weight),
            _ => Operand::new(&[batch, groups, new, size], Role::Weight),
        };
        let mut operands = vec![operand(size), operand(value_size)];
        let past = dice.chance(20).then(|| dice.length(rows));
        if past.is_some() || dice.chance(45) {
            let mut shape = dice.narrowed(&[batch, heads]);
            shape.extend([len, new + past.unwrap_or(0)]);
            let mask = Operand::new(&shape, Role::Mask);
            operands.push(if dice.chance(50) { mask.of(DType::Bool) } else { mask });
        }
        operands.extend(
            past.iter().flat_map(|&past| {
                [size, value_size].map(|size| Operand::new(&[batch, groups, past, size], Role::Weight))
            }),
        );
        let seen = past.unwrap_or(0) + if looks_ahead { new } else { new.min(len) };
        (size > 0 && dice.is_telling(seen)).then_some(operands)
    }
}

pub(super) const ATTENTION: Record<Attention> =
    Record::<Attention>::formula("attention", "q k v mask? past_key? past_value?", Attention::formula)
        .onnx("Attention")
        .on(Role::Weight)
        .ranks(3, 4)
        .summing()
        .optional_results()
        .gradient_if(|_, result| result == 0)
        .drawn(Attention::draw);

attrs! {
    /// The attributes of `rotary_embedding`.
    pub struct Rotary {
        /// Whether neighbouring elements are a pair, and not those half the rotated size apart.
        interleaved: bool = false,
        /// How many elements of each head are rotated; 0 for all.
        rotary_embedding_dim: i64 = 0,
        /// For an operand of rank 3, its heads.
        num_heads: Option<i64> = None,
    }
}

pub(super) const ROTARY_EMBEDDING: Record<Rotary> =
    Record::<Rotary>::formula("rotary_embedding", "x cos sin positions?", |attrs, args| {
        let (x, shape @ [batch, heads, len, size]) = by_head(args[0], attrs.num_heads)?;
        let rotated = Some(shapes::count("rotary_embedding_dim", attrs.rotary_embedding_dim, 0)?)
            .filter(|&dim| dim > 0)
            .unwrap_or(size);
        require!(rotated <= size && rotated.is_multiple_of(2), "{rotated} of {size} elements do not fall into pairs");
        require!(args[1].shape() == args[2].shape(), "cos and sin must have one shape");
        let half = rotated / 2;
        let [cos, sin] = [args[1], args[2]]
            .map(|table| args.get(3).map_or(table, |&at| table.with(Primitive::Gather(false, Gather { axis: 0 }), at)));
        require!(
            [cos, sin].iter().all(|table| table.shape()[..] == [batch, len, half]),
            "cos and sin must give shape {:?}",
            [batch, len, half]
        );
        let [cos, sin] = [cos, sin].map(|table| table.reshape(&[batch, 1, len, half]));
        let (pairs, step) =
            if attrs.interleaved { ([0..rotated, 1..rotated], 2) } else { ([0..half, half..rotated], 1) };
        let [a, b] = pairs.map(|range| x.slice(3, range, step));
        let parts = [(cos * a).may_round() - (sin * b).may_round(), (sin * a).may_round() + (cos * b).may_round()];
        let [first, second] =
            if attrs.interleaved { parts.map(|part| part.reshape(&[batch, heads, len, half, 1])) } else { parts };
        let turned = first.concat(3 + usize::from(attrs.interleaved), second).reshape(&[batch, heads, len, rotated]);
        Ok(vec![joined(turned.concat(3, x.slice(3, rotated..size, 1)), shape, args[0].rank())])
    })
    .onnx("RotaryEmbedding")
    .on(Role::Dividend)
    .ranks(3, 4)
    .summing()
    .drawn(|attrs, dice, x| {
        let (batch, len, width) = (x.shape[0], x.shape[x.rank() - 2], x.shape[x.rank() - 1]);
        attrs.num_heads = (x.rank() == 3).then(|| dice.divisor(width) as i64);
        let size = width / attrs.num_heads.unwrap_or(1) as usize;
        let half = if size.is_multiple_of(2) && dice.chance(65) { size / 2 } else { 1 + dice.below(size / 2) };
        attrs.rotary_embedding_dim = if 2 * half == size { 0 } else { 2 * half as i64 };
        if dice.chance(50) {
            return Some(vec![Operand::new(&[batch, len, half], Role::WithinOne); 2]);
        }
        let (table, places) = (|places: usize| Operand::new(&[places, half], Role::WithinOne), len + 1 + dice.below(3));
        Some(vec![table(places), table(places), dice.indices(&[batch, len], places)])
    });
