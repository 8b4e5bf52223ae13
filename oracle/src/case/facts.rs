//! The facts of the nodes of a case.

use smallvec::SmallVec;

use crate::feature::Site;
use crate::ops::lower::calls;
use crate::{Case, Facts, Feature, Op, Spec, Tensor};

impl Facts {
    /// The facts of the node at `position`, given the specs of the case's values.
    ///
    /// Of the data, only whether it is finite is looked at; see [`Facts::with_data`]. `specs` may stop
    /// short of an invalid node, which then has only the facts that need no shapes.
    pub fn of(case: &Case, specs: &[Spec], position: usize) -> Self {
        let mut facts = Self::NONE;
        let node = &case.nodes[position];
        facts.graph(case, specs, position);
        let Some(args) = node.args.iter().map(|&arg| specs.get(arg)).collect::<Option<SmallVec<[_; 3]>>>() else {
            return facts;
        };
        if let Some(data) = args.get(node.op.about().data) {
            facts.set(Feature::DType, data.dtype as usize);
        }
        let Some(out) = specs.get(case.inputs.len() + position) else { return facts };
        let roots: SmallVec<[_; 3]> = node.args.iter().map(|&arg| root(case, arg)).collect();
        let site = Site { args: &args, out, roots: &roots };
        facts.shapes(&site);
        facts.flag(Feature::Nonfinite, case.inputs.iter().any(|input| !input.tensor.is_finite()));
        node.op.facts(&site, &mut facts);
        facts
    }

    /// Adds the facts that take a closer look at the values of the case's float inputs.
    #[must_use]
    pub fn with_data(mut self, case: &Case) -> Self {
        let floats = case.inputs.iter().filter(|input| input.tensor.dtype().is_float());
        let mut values: Vec<f64> =
            floats.flat_map(|input| input.tensor.to_vec::<f64>()).filter(|v| v.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        self.flag(Feature::Zeros, values.contains(&0.0));
        self.flag(Feature::Negatives, values.first().is_some_and(|&least| least < 0.0));
        self.flag(Feature::EqualValues, values.windows(2).any(|pair| pair[0] == pair[1]));
        self.flag(Feature::LargeValues, values.iter().any(|v| v.abs() >= 64.0));
        self.flag(Feature::TinyValues, values.iter().any(|&v| v != 0.0 && v.abs() < 1e-4));
        self
    }

    fn graph(&mut self, case: &Case, specs: &[Spec], position: usize) {
        use Feature::{Computed, Expanded, Flipped, Permuted, Reshaped, Sliced};
        let node = &case.nodes[position];
        let callers = || calls(&case.nodes).map(|call| &case.nodes[call.start]);
        let users = |value: usize| callers().flat_map(|node| &node.args).filter(|&&arg| arg == value).count();
        for flag in [Permuted, Sliced, Flipped, Expanded, Reshaped, Computed, Feature::FanOut] {
            self.flag(flag, false);
        }
        for mut value in node.args.iter().copied() {
            // Each step goes to an earlier value, unless the graph is malformed; the count ends that.
            for _ in 0..=case.nodes.len() {
                if users(value) > 1 {
                    self.flag(Feature::FanOut, true);
                }
                let Some(producer) = case.producer(value) else { break };
                let layout = match producer.op {
                    Op::Permute(_) => Permuted,
                    Op::Slice(_) => Sliced,
                    Op::Flip(_) => Flipped,
                    Op::Expand(_) => Expanded,
                    Op::Reshape(_) => Reshaped,
                    _ => Computed,
                };
                self.flag(layout, true);
                match producer.args.first() {
                    Some(&source) if layout != Computed => value = source,
                    _ => break,
                }
            }
        }
        let is_inner = position < case.last_call();
        self.flag(Feature::Consumed, is_inner);
        self.opt_in(Feature::InnerOutput, is_inner && node.is_output);
        self.opt_in(Feature::Constant, case.inputs.iter().any(|input| input.constant));
        let tracked = case.tracked();
        let is_float = |arg: usize| specs.get(arg).is_some_and(|spec| spec.dtype.is_float());
        let backward = tracked[case.inputs.len() + position];
        self.flag(Feature::Backward, backward);
        if node.args.iter().filter(|&&arg| is_float(arg)).count() > 1 {
            self.flag(Feature::Untracked, backward && node.args.iter().any(|&arg| is_float(arg) && !tracked[arg]));
        }
    }
}

fn root(case: &Case, value: usize) -> Option<&Tensor> {
    match case.producer(value) {
        None => case.inputs.get(value).map(|input| &input.tensor),
        Some(node) if node.op.is_view() => root(case, node.args[0]),
        Some(_) => None,
    }
}
