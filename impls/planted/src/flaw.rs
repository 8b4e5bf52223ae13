//! The ways in which a fault changes a right kernel.

use opdiff_oracle::ops::Resize;
use opdiff_oracle::{Op, Tensor};

use crate::call::{Call, Outcome};
use crate::kernel::{Axis, Group, Row, Windows};
use crate::{Kind, Planted};

/// What goes wrong.
#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    /// Changes the attributes, the operands or the upstream gradient before a right kernel runs.
    Before(fn(&mut Call)),
    /// Changes each element of a right float result, given its index.
    After(fn(&Call, &[usize], f64) -> f64),
    /// Computes a function of one operand by a formula of its own, in f32. In the backward pass, its derivative.
    Formula(fn(&Call, f32) -> f32),
    /// Changes the results after the first.
    Further(fn(&Call, &mut [Tensor])),
    /// Gives a result of its own, or `None` to give the right one.
    Instead(fn(&Call) -> Option<Outcome>),
    /// Panics with this message where the condition holds.
    Panics(&'static str, fn(&Call) -> bool),
    /// Gives a result for operands that are invalid.
    Accepts(fn(&Op, &[&Tensor]) -> Option<Tensor>),
    /// Misreads this operand where a view made it: changes the positions that it has in the view's storage.
    Layout(usize, fn(&Op, &mut [usize])),
    /// Keeps only the last gradient of a value that has several users.
    Overwrites,
    /// Reuses the attributes of a recent resize of the same shape. The function blanks what the key leaves out.
    Cache(fn(&mut Resize)),
    /// Changes the lengths and scales of a resize.
    Axes(fn(&Resize, &mut [Axis])),
    /// Gives its own coordinate for an output of a resize.
    Coordinate(fn(&Resize, &Axis, f64) -> Option<f64>),
    /// Changes the taps of one output of a resize.
    Taps(fn(&Resize, &Axis, &mut Row)),
    /// Changes the windows of a pooling or a convolution, once their number is fixed.
    Window(fn(&Call, &mut [Windows])),
    /// Changes the elements behind one result of a pooling or a reduction.
    Members(fn(&Call, &mut Group)),
}

impl Flaw {
    /// Whether it changes a step inside the parametric kernel.
    pub fn is_step(&self) -> bool {
        matches!(self, Flaw::Axes(_) | Flaw::Coordinate(_) | Flaw::Taps(_) | Flaw::Window(_) | Flaw::Members(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    Forward,
    Backward,
    Both,
}

/// A flaw, and where it acts.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// The names of the ops, with spaces between. Their families are supported.
    pub ops: &'static str,
    pub pass: Pass,
    /// It strikes in one call of this many.
    pub one_in: u64,
    /// It strikes only in calls that pass this test, as a kernel for large operands is chosen by their size.
    pub threshold: Option<fn(&Call) -> bool>,
    pub flaw: Flaw,
}

impl Fault {
    pub fn acts_on(&self, op: &Op, pass: Pass) -> bool {
        (self.pass == Pass::Both || self.pass == pass) && self.ops.split(' ').any(|name| name == op.name())
    }
}

impl Pass {
    /// A kernel whose `ops` have `flaw` in this pass.
    pub fn of(self, ops: &'static str, name: &'static str, description: &'static str, flaw: Flaw) -> Planted {
        let first = Op::named(ops.split(' ').next().unwrap_or(ops)).expect("the tables name only ops that exist");
        let kind = Kind::Faulty(Fault { ops, pass: self, one_in: 1, threshold: None, flaw });
        Planted { name, family: first.family(), description, kind }
    }
}

impl Planted {
    pub(crate) fn when(mut self, threshold: fn(&Call) -> bool) -> Self {
        if let Kind::Faulty(fault) = &mut self.kind {
            fault.threshold = Some(threshold);
        }
        self
    }

    pub(crate) fn one_time_in(mut self, calls: u64) -> Self {
        if let Kind::Faulty(fault) = &mut self.kind {
            fault.one_in = calls;
        }
        self
    }
}
