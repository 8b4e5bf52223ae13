//! An implementation made of plain functions for one op.

use crate::{Answer, Backend, Case, DType, Failure, Info, Kernels, Op, Support, Tensor, run_graph};

type Forward = fn(&Op, &[&Tensor]) -> Result<Tensor, Failure>;
type Backward = fn(&Op, &[&Tensor], &Tensor, usize) -> Result<Tensor, Failure>;

/// A [`Backend`] from a forward function, and perhaps a backward one, for one op.
///
/// ```
/// use opdiff::{OneOp, Tensor};
/// let reshape = OneOp::new("reshape", |op, args| {
///     let opdiff::Op::Reshape(attrs) = op else { unreachable!() };
///     let shape: Vec<usize> = attrs.shape.iter().map(|&len| len as usize).collect();
///     Ok(Tensor::new(&shape, args[0].to_vec::<f32>()))
/// });
/// opdiff::test(move || reshape.clone());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OneOp {
    /// What it says of itself: at first the op's name, and the whole op in `f32`. Narrow or widen it here.
    pub info: Info,
    forward: Forward,
    backward: Option<Backward>,
}

impl OneOp {
    /// `forward` gets the op with its attributes, and the operands.
    ///
    /// # Panics
    /// If there is no op of that name.
    pub fn new(op: &str, forward: Forward) -> Self {
        let name = Op::named(op).unwrap_or_else(|error| panic!("{error}")).name();
        let mut support = Support::of(&[], &[DType::F32], false);
        support.ops.insert(name.to_owned(), Default::default());
        Self { info: Info::new(name, "", support), forward, backward: None }
    }

    /// `backward` also gets the upstream gradient and an operand's position, and gives that operand's gradient.
    pub fn with_backward(mut self, backward: Backward) -> Self {
        (self.info.support.backward, self.backward) = (true, Some(backward));
        self
    }

    /// Narrows the op as a worker's first line would, such as by `json!({"axis": [0]})`.
    ///
    /// # Panics
    /// If the op has no such attribute or value.
    pub fn only(mut self, narrowed: serde_json::Value) -> Self {
        let ops: serde_json::Map<_, _> =
            self.info.support.ops.keys().map(|op| (op.clone(), narrowed.clone())).collect();
        self.info.support.ops =
            Support::from_json(crate::json!({"dtypes": [], "ops": ops})).unwrap_or_else(|error| panic!("{error}")).ops;
        self
    }
}

impl Kernels for OneOp {
    fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Result<Tensor, Failure> {
        (self.forward)(op, args)
    }

    fn backward(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        _: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor, Failure> {
        self.backward.ok_or_else(|| Failure::unsupported("the backward pass"))?(op, args, upstream, arg)
    }
}

impl Backend for OneOp {
    fn info(&self) -> Info {
        self.info.clone()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        run_graph(self, case)
    }
}
