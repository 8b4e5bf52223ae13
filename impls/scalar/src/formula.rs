//! Running any op on an implementation of the primitives.

use std::borrow::Cow;

use opdiff_oracle::internal::{Operator, Primitive, Program};
use opdiff_oracle::{DType, Failure, Op, Spec, Tensor};
use smallvec::SmallVec;

use crate::check::{Result, ensure};

/// A forward and a backward kernel for each primitive.
pub trait Primitives {
    /// The result.
    fn value(&mut self, primitive: &Primitive, args: &[&Tensor]) -> Result<Tensor>;

    /// The gradient of the operand at position `arg`.
    fn gradient(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor>;

    /// The type in which the steps of a formula hand on values of this dtype.
    fn held(&self, dtype: DType) -> DType {
        if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
    }

    /// Every result of a formula from one kernel, if there is one that takes these operands.
    fn fused_results(&mut self, _op: &Op, _args: &[&Tensor]) -> Option<Vec<Tensor>> {
        None
    }

    /// The same for the gradients of the operands that are wanted.
    fn fused_gradients(
        &mut self,
        _op: &Op,
        _args: &[&Tensor],
        _upstreams: &[Option<Tensor>],
        _wanted: &[bool],
    ) -> Option<Vec<Option<Tensor>>> {
        None
    }
}

/// Implements `Kernels` for a type that implements [`Primitives`].
#[doc(hidden)]
#[macro_export]
macro_rules! kernels_from_primitives {
    ($type:ty) => {
        const _: () = {
            use opdiff_oracle::{Failure, Kernels, Op, Tensor};

            impl Kernels for $type {
                fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Result<Tensor, Failure> {
                    $crate::shared::forward(self, op, args)
                }

                fn backward(
                    &mut self,
                    op: &Op,
                    args: &[&Tensor],
                    output: &Tensor,
                    upstream: &Tensor,
                    arg: usize,
                ) -> Result<Tensor, Failure> {
                    $crate::shared::backward(self, op, args, output, upstream, arg)
                }

                fn forward_all(&mut self, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>, Failure> {
                    $crate::shared::forward_all(self, op, args)
                }

                fn backward_all(
                    &mut self,
                    op: &Op,
                    args: &[&Tensor],
                    _: &[Tensor],
                    upstreams: &[Option<Tensor>],
                    wanted: &[bool],
                ) -> Result<Vec<Option<Tensor>>, Failure> {
                    $crate::shared::backward_all(self, op, args, upstreams, wanted)
                }
            }
        };
    };
}

fn primitive(op: &Op, args: &[&Tensor]) -> Result<Option<Primitive>> {
    ensure!(op.arity().contains(&args.len()), "{} cannot take {} operands", op.name(), args.len());
    Ok(op.primitive())
}

/// The first result of an op.
pub fn forward(kernels: &mut impl Primitives, op: &Op, args: &[&Tensor]) -> Result<Tensor> {
    match primitive(op, args)? {
        Some(primitive) => kernels.value(&primitive, args),
        None => Ok(forward_all(kernels, op, args)?.swap_remove(0)),
    }
}

/// The gradient of one operand, from the one that arrives at the first result.
pub fn backward(
    kernels: &mut impl Primitives,
    op: &Op,
    args: &[&Tensor],
    output: &Tensor,
    upstream: &Tensor,
    arg: usize,
) -> Result<Tensor> {
    if let Some(primitive) = primitive(op, args)? {
        return kernels.gradient(&primitive, args, output, upstream, arg);
    }
    ensure!(args.get(arg).is_some_and(|x| x.dtype().is_float()), "operand {arg} has no gradient");
    let wanted: Vec<bool> = (0..args.len()).map(|other| other == arg).collect();
    let grad = backward_all(kernels, op, args, &[Some(upstream.clone())], &wanted)?.swap_remove(arg);
    Ok(grad.unwrap_or_else(|| Tensor::zeros(args[arg].dtype(), args[arg].shape())))
}

/// Every result of an op.
pub fn forward_all(kernels: &mut impl Primitives, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>> {
    match kernels.fused_results(op, args) {
        Some(results) => Ok(results),
        None => Ok(Tape::record(kernels, op, args)?.results(args)),
    }
}

/// The gradient of each operand that is `wanted`, from those that arrive at the results.
pub fn backward_all(
    kernels: &mut impl Primitives,
    op: &Op,
    args: &[&Tensor],
    upstreams: &[Option<Tensor>],
    wanted: &[bool],
) -> Result<Vec<Option<Tensor>>> {
    match kernels.fused_gradients(op, args, upstreams, wanted) {
        Some(grads) => Ok(grads),
        None => Tape::record(kernels, op, args)?.gradients(kernels, args, upstreams, wanted),
    }
}

fn converted(tensor: Cow<Tensor>, dtype: DType) -> Cow<Tensor> {
    if tensor.dtype() == dtype { tensor } else { Cow::Owned(tensor.cast(dtype)) }
}

/// Where a value of a formula is kept.
enum Stored {
    Operand(usize),
    /// It equals an earlier value.
    SameAs(usize),
    Owned(Tensor),
}

/// A formula whose forward pass has run. Each method takes the operands that it ran on.
pub(crate) struct Tape {
    program: Program,
    results: SmallVec<[usize; 2]>,
    values: Vec<Stored>,
}

fn read<'a>(values: &'a [Stored], args: &[&'a Tensor], mut value: usize) -> &'a Tensor {
    loop {
        match &values[value] {
            Stored::Operand(arg) => return args[*arg],
            Stored::SameAs(earlier) => value = *earlier,
            Stored::Owned(tensor) => return tensor,
        }
    }
}

impl Tape {
    pub fn record(kernels: &mut dyn Primitives, op: &Op, args: &[&Tensor]) -> Result<Self> {
        let specs: SmallVec<[&Spec; 6]> = args.iter().map(|arg| arg.spec()).collect();
        let (mut program, results) = op.program(&specs).map_err(Failure::error)?;
        let mut values = Vec::with_capacity(program.specs.len());
        values.extend(args.iter().enumerate().map(|(at, arg)| match kernels.held(arg.dtype()) {
            held if held == arg.dtype() => Stored::Operand(at),
            held => Stored::Owned(arg.cast(held)),
        }));
        for step in &mut program.steps {
            match &mut step.primitive {
                Primitive::Leeway(_) | Primitive::StopGradient => {
                    values.push(Stored::SameAs(step.args[0]));
                    continue;
                }
                Primitive::Constant(attrs) => attrs.dtype = kernels.held(attrs.dtype),
                _ => {}
            }
            let operands: SmallVec<[&Tensor; 3]> = step.args.iter().map(|&arg| read(&values, args, arg)).collect();
            let value = kernels.value(&step.primitive, &operands)?;
            drop(operands);
            let held = kernels.held(value.dtype());
            values.push(Stored::Owned(if held == value.dtype() { value } else { value.cast(held) }));
        }
        Ok(Self { program, results, values })
    }

    pub fn results(&self, args: &[&Tensor]) -> Vec<Tensor> {
        let result = |&value: &usize| read(&self.values, args, value).cast(self.program.specs[value].dtype);
        self.results.iter().map(result).collect()
    }

    pub fn gradients(
        &self,
        kernels: &mut dyn Primitives,
        args: &[&Tensor],
        upstreams: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Tensor>>> {
        let value = |number: usize| read(&self.values, args, number);
        let tracked = self.program.tracked(wanted.iter().copied());
        let mut grads: Vec<Option<Cow<Tensor>>> = self.values.iter().map(|_| None).collect();
        for (&result, upstream) in self.results.iter().zip(upstreams) {
            let Some(upstream) = upstream else { continue };
            let (given, needed) = (upstream.shape(), value(result));
            ensure!(given == needed.shape(), "upstream has shape {given:?}, unlike its result");
            accumulate(kernels, &mut grads[result], converted(Cow::Borrowed(upstream), needed.dtype()))?;
        }
        for (number, step) in (args.len()..grads.len()).zip(&self.program.steps).rev() {
            let Some(upstream) = grads[number].take().filter(|_| tracked[number]) else { continue };
            if matches!(step.primitive, Primitive::Leeway(_)) {
                accumulate(kernels, &mut grads[step.args[0]], upstream)?;
                continue;
            }
            let operands: SmallVec<[&Tensor; 3]> = step.args.iter().map(|&arg| value(arg)).collect();
            for (arg, &operand) in step.args.iter().enumerate().filter(|&(_, &operand)| tracked[operand]) {
                let part = kernels.gradient(&step.primitive, &operands, value(number), &upstream, arg)?;
                accumulate(kernels, &mut grads[operand], converted(Cow::Owned(part), operands[arg].dtype()))?;
            }
        }
        let grad =
            |arg: usize| Some(converted(grads[arg].take().filter(|_| wanted[arg])?, args[arg].dtype()).into_owned());
        Ok((0..args.len()).map(grad).collect())
    }
}

fn accumulate<'a>(
    kernels: &mut dyn Primitives,
    total: &mut Option<Cow<'a, Tensor>>,
    part: Cow<'a, Tensor>,
) -> Result<()> {
    *total = Some(match total.take() {
        Some(earlier) => Cow::Owned(kernels.value(&Primitive::Arithmetic(Operator::Add), &[&earlier, &part])?),
        None => part,
    });
    Ok(())
}
