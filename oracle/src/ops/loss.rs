//! Losses.

use super::expr::Expr;
use super::record::{Dice, Operand, Record, Role};
use crate::primitive::{Fold, Function, Gather, Primitive, Reduce, Relation, Softmax};
use crate::tensor::attrs::attrs;
use crate::tensor::names::keywords;
use crate::tensor::require;
use crate::{Invalid, Shape, Spec};

keywords! {
    /// How the losses of the elements are joined.
    pub enum LossReduction {
        /// Their mean. With weights, their sum over that of the weights.
        Mean = "mean",
        /// Their sum.
        Sum = "sum",
        /// They are the result.
        None = "none",
    }
}

fn total(x: Expr, fold: Fold) -> Expr {
    x.reduce(fold, &Reduce { axes: None, keepdims: false })
}

attrs! {
    /// The attributes of `nll_loss` and `cross_entropy`.
    pub struct ClassLoss {
        /// How the losses are joined.
        reduction: LossReduction = LossReduction::Mean,
        /// A target that counts for nothing. It need not be a class.
        ignore_index: Option<i64> = None,
    }
}

impl ClassLoss {
    /// From log-probabilities of shape `[batch, classes, …]`.
    fn of<'a>(&self, logs: Expr<'a>, args: &[Expr<'a>]) -> Result<Expr<'a>, Invalid> {
        let (targets, mut shape) = (args[1], logs.shape());
        require!(shape.len() >= 2, "it takes a batch and classes, not shape {shape:?}");
        let classes = shape.remove(1);
        require!(targets.shape() == shape, "the targets must have shape {shape:?}");
        require!(
            args.get(2).is_none_or(|weight| weight.shape()[..] == [classes]),
            "the weight must have shape [{classes}]"
        );
        let ignored = self.ignore_index.map(|index| targets.is(Relation::Equal, index as f64));
        let counted = |x: Expr<'a>| ignored.map_or(x, |ignored| x.unless(ignored, 0.0));
        // A class is not counted from the back, so one below zero is put out of range.
        let targets = counted(targets).unless(counted(targets).is(Relation::Less, 0.0), classes as f64);
        let column: Shape = [&shape[..1], &[1], &shape[1..]].concat().into();
        let weights = args.get(2).map_or_else(
            || logs.constant(logs.dtype(), &shape, vec![1.0]),
            |weight| weight.with(Primitive::Gather(false, Gather { axis: 0 }), targets),
        );
        let losses = counted(-logs.along(1, targets.reshape(&column)).reshape(&shape) * weights);
        Ok(match self.reduction {
            LossReduction::Mean => {
                total(losses, Fold::Sum).may_round() / total(counted(weights), Fold::Sum).may_round()
            }
            LossReduction::Sum => total(losses, Fold::Sum),
            LossReduction::None => losses,
        })
    }

    fn draw(&mut self, dice: &mut dyn Dice, x: &Spec) -> Option<Vec<Operand>> {
        let (classes, shape) = (x.shape[1], [&x.shape[..1], &x.shape[2..]].concat());
        let mut targets = dice.indices(&shape, classes);
        self.ignore_index = dice.chance(50).then(|| dice.pick(&[-100, -1, 0, classes as i64 - 1, classes as i64]));
        for target in targets.values.iter_mut().flatten().skip(1) {
            *target = self.ignore_index.filter(|_| dice.chance(30)).map_or(*target, |index| index as f64);
        }
        let weight = dice.chance(50).then(|| Operand::new(&[classes], Role::Fraction));
        (classes > 0 && dice.is_telling(classes + 1)).then(|| [targets].into_iter().chain(weight).collect())
    }
}

pub(super) const NLL_LOSS: Record<ClassLoss> =
    Record::<ClassLoss>::formula("nll_loss", "x targets weight?", |attrs, args| Ok(vec![attrs.of(args[0], args)?]))
        .onnx("NegativeLogLikelihoodLoss")
        .on(Role::Dividend)
        .ranks(2, 5)
        .summing()
        .drawn(ClassLoss::draw);

pub(super) const CROSS_ENTROPY: Record<ClassLoss> =
    Record::<ClassLoss>::formula("cross_entropy", "scores targets weight?", |attrs, args| {
        let logs = args[0].apply(Primitive::Softmax(true, Softmax { axis: 1 })).may_round();
        Ok(vec![attrs.of(logs, args)?, logs])
    })
    .onnx("SoftmaxCrossEntropyLoss")
    .on(Role::Logit)
    .ranks(2, 5)
    .summing()
    .optional_results()
    .drawn(ClassLoss::draw);

attrs! {
    /// The attributes of a loss between two tensors of one shape.
    pub struct Loss {
        /// How the losses are joined.
        reduction: LossReduction = LossReduction::Mean,
    }
}

impl Loss {
    fn of<'a>(&self, args: &[Expr<'a>], loss: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Result<Vec<Expr<'a>>, Invalid> {
        require!(args[0].shape() == args[1].shape(), "the target must have shape {:?}", args[0].shape());
        let losses = loss(args[0], args[1]).may_round();
        Ok(vec![match self.reduction {
            LossReduction::Mean => total(losses, Fold::Mean),
            LossReduction::Sum => total(losses, Fold::Sum),
            LossReduction::None => losses,
        }])
    }
}

fn probabilities(_: &mut Loss, _: &mut dyn Dice, x: &Spec) -> Option<Vec<Operand>> {
    Some(vec![Operand::new(&x.shape, Role::Fraction)])
}

pub(super) const MSE_LOSS: Record<Loss> = Record::<Loss>::formula("mse_loss", "x target", |attrs, args| {
    attrs.of(args, |x, target| {
        let difference = x - target;
        difference * difference
    })
})
.on(Role::Dividend)
.summing()
.drawn(|_, _, x| Some(vec![Operand::new(&x.shape, Role::Dividend)]));

pub(super) const BINARY_CROSS_ENTROPY: Record<Loss> =
    Record::<Loss>::formula("binary_cross_entropy", "x target", |attrs, args| {
        attrs.of(args, |x, target| {
            let [hit, miss] = [x, 1.0 - x]
                .map(|chance| chance.function(Function::Log))
                .map(|log| log.unless(log.below(-100.0, 0.0), -100.0));
            -(target * hit + (1.0 - target) * miss)
        })
    })
    .on(Role::Fraction)
    .summing()
    .drawn(probabilities);

pub(super) const BINARY_CROSS_ENTROPY_WITH_LOGITS: Record<Loss> =
    Record::<Loss>::formula("binary_cross_entropy_with_logits", "x target", |attrs, args| {
        attrs.of(args, |x, target| (1.0 - target) * x + (-x).function(Function::Softplus))
    })
    .on(Role::Argument)
    .summing()
    .drawn(probabilities);

pub(super) const KL_DIV: Record<Loss> = Record::<Loss>::formula("kl_div", "x target", |attrs, args| {
    attrs.of(args, |x, target| {
        target * (target.unless(target.is(Relation::Equal, 0.0), 1.0).function(Function::Log) - x)
    })
})
.on(Role::Weight)
.summing()
.drawn(probabilities);
