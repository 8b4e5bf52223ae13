//! Offsets past 2^31. The implementation itself repeats a small case until it is that large, and gives back the last
//! repeat, whose right answer is that of the small case.

use crate::{
    Answer, Backend, Case, DType, Failure, Family, Feature, Info, MAX_ELEMENTS, Node, Op, Spec, Support, Tensor, json,
};

const OFFSET: usize = 1 << 31;
const LOOKUPS: [&str; 2] = ["gather", "index_select"];
const PAIRWISE: [&str; 6] = ["add", "sub", "mul", "div", "maximum", "minimum"];
/// How allocators, and opdiff's own limit, say that memory ran out. An "illegal memory access" is a fault.
const SHORTAGES: [&str; 5] = ["out of memory", "mib of memory", "allocat", "bad_alloc", "memoryerror"];

/// An implementation that is given each case at the far end of huge tensors.
pub(crate) struct Far {
    inner: Box<dyn Backend>,
    own: Support,
    /// The bytes that the huge tensors of one case may take.
    room: usize,
    offset: usize,
}

impl Far {
    pub fn new(inner: Box<dyn Backend>, memory: u64) -> Result<Self, String> {
        let Info { name, support: own, .. } = inner.info();
        let can_repeat = ["tile", "slice"].iter().all(|op| own.ops.contains_key(*op));
        if !can_repeat || own.max_len.or(own.max_elements).is_some_and(|most| most <= OFFSET) {
            return Err(format!(
                "--offsets needs `tile`, `slice` and tensors of any size, which {name} does not declare"
            ));
        }
        // The rest is for the framework itself and its temporaries.
        let room = usize::try_from(memory / 4 * 3).unwrap_or(usize::MAX);
        Ok(Self { inner, own, room, offset: OFFSET })
    }

    fn narrowed(&self) -> Support {
        let mut support = self.own.clone();
        let is_pointwise = |op: Op| {
            matches!(op.family(), Family::Elementwise | Family::Activation) && !op.attr_names().contains(&"axis")
        };
        support.ops.retain(|name, narrowed| match name.as_str() {
            "matmul" => {
                narrowed.ranks.get_or_insert_with(|| vec![3, 4]).retain(|&rank| rank >= 3);
                true
            }
            name if LOOKUPS.contains(&name) => {
                let takes_rows = narrowed.allows("axis", &json!(0));
                narrowed.attrs.insert("axis".into(), vec![json!(0)]);
                takes_rows
            }
            name => PAIRWISE.contains(&name) || Op::named(name).is_ok_and(is_pointwise),
        });
        let fits = |dtype: &DType| dtype.size().saturating_mul(self.offset) < self.room;
        support.dtypes.retain(fits);
        support.integer_dtypes.iter_mut().for_each(|dtypes| dtypes.retain(fits));
        support.without.push(Feature::Empty);
        (support.backward, support.valid_only) = (false, true);
        (support.max_nodes, support.max_work, support.max_len) = (Some(1), Some(0), Some(16));
        support
    }
}

impl Backend for Far {
    fn info(&self) -> Info {
        let mut info = self.inner.info();
        // Under a name of its own, since its findings pass at their small size.
        info.name += "-offsets";
        (info.support, info.writes_tests) = (self.narrowed(), false);
        info
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let plan = Repeats::of(case).map_err(Failure::unsupported)?;
        self.own.check(&plan.case(2)?).map_err(Failure::Unsupported)?;
        let side = plan.side_past(self.offset);
        if plan.bytes.saturating_mul(side * side) > self.room {
            return Err(Failure::unsupported("a case that needs more memory than --offsets allows"));
        }
        match self.inner.run(&plan.case(side)?) {
            Err(Failure::Error(text) | Failure::Crash(text))
                if SHORTAGES.iter().any(|words| text.to_lowercase().contains(words)) =>
            {
                Err(Failure::unsupported("a case for which memory ran out"))
            }
            // A worker may refuse all that is over opdiff's own limits, which says nothing about its offsets.
            Err(Failure::Error(text)) => {
                match self.inner.run(&plan.case(plan.side_past(self.offset / (OFFSET / MAX_ELEMENTS)))?) {
                    Ok(_) => Err(Failure::Error(text)),
                    Err(_) => Err(Failure::unsupported("a case that fails below 2^31 elements too")),
                }
            }
            outcome => outcome,
        }
    }
}

/// How a case of one node is repeated along its first axis.
struct Repeats<'a> {
    small: &'a Case,
    /// The inputs that are repeated. The others are broadcast, or are indices.
    inputs: Vec<usize>,
    /// The length of the first axis.
    rows: usize,
    is_lookup: bool,
    /// The elements in one repeat of the largest tensor.
    period: usize,
    /// The bytes in one repeat of all of them.
    bytes: usize,
}

impl<'a> Repeats<'a> {
    fn of(small: &'a Case) -> Result<Self, &'static str> {
        let specs = small.specs().map_err(|_| "invalid cases")?;
        let ([node], Some(output)) = (&small.nodes[..], specs.last()) else { return Err("several nodes") };
        let is_lookup = LOOKUPS.contains(&node.op.name());
        let leader = if is_lookup { &specs[node.args[0]] } else { output };
        let least_rank = if node.op.name() == "matmul" { 3 } else { 1 };
        let is_repeated = |&input: &usize| match is_lookup {
            true => input == node.args[0],
            false => specs[input].rank() == leader.rank() && specs[input].shape.first() == leader.shape.first(),
        };
        let inputs: Vec<usize> = (0..small.inputs.len()).filter(is_repeated).collect();
        if leader.rank() < least_rank || inputs.is_empty() {
            return Err("a case with no axis to repeat");
        }
        let huge = || inputs.iter().map(|&input| &specs[input]).chain((!is_lookup).then_some(output));
        let period = huge().map(Spec::elements).max().unwrap_or_default();
        if period == 0 || period.is_power_of_two() {
            return Err("a size at which a wrapped offset finds the same data");
        }
        let bytes = huge().map(|spec| spec.elements() * spec.dtype.size()).sum();
        Ok(Self { small, inputs, rows: leader.shape[0], is_lookup, period, bytes })
    }

    /// The number whose square is enough repeats for the last to lie wholly past `offset`.
    fn side_past(&self, offset: usize) -> usize {
        (offset / self.period + 2).isqrt() + 1
    }

    /// The case with `side²` repeats. They are made in two steps, so that most copies are long ones.
    fn case(&self, side: usize) -> Result<Case, Failure> {
        let (mut huge, mut node) = (self.small.with_nodes(Vec::new(), None), self.small.nodes[0].clone());
        let last = (side * side - 1) * self.rows;
        for &input in &self.inputs {
            let mut repeats = vec![1; huge.inputs[input].tensor.rank()];
            repeats[0] = side;
            let tile = op("tile", &[("repeats", json!(repeats))]);
            let repeated = (0..2).fold(input, |value, step| {
                push(&mut huge, Node::new(format!("repeated_{input}_{step}"), tile.clone(), &[value]))
            });
            node.args.iter_mut().filter(|arg| **arg == input).for_each(|arg| *arg = repeated);
        }
        if self.is_lookup {
            let indices =
                huge.inputs.get_mut(node.args[1]).ok_or_else(|| Failure::unsupported("a table of its own indices"))?;
            indices.tensor = shifted(&indices.tensor, last)?;
            push(&mut huge, node);
        } else {
            let name = std::mem::replace(&mut node.name, "repeated_result".into());
            let (whole, ends) = (push(&mut huge, node), json!([last + self.rows]));
            let slice = op("slice", &[("starts", json!([last])), ("ends", ends), ("axes", json!([0]))]);
            push(&mut huge, Node::new(name, slice, &[whole]));
        }
        Ok(huge)
    }
}

fn op(name: &str, attrs: &[(&str, serde_json::Value)]) -> Op {
    let mut op = Op::named(name).expect("the op exists");
    attrs.iter().for_each(|(name, value)| op.set_attr(name, value).expect("it has the attribute"));
    op
}

/// Adds a node, and gives the number of its value.
fn push(case: &mut Case, node: Node) -> usize {
    case.nodes.push(node);
    case.inputs.len() + case.nodes.len() - 1
}

/// Indices into the last repeat. Negative ones point there already.
fn shifted(indices: &Tensor, by: usize) -> Result<Tensor, Failure> {
    let values: Vec<i128> = indices.to_integers().iter().map(|&at| if at < 0 { at } else { at + by as i128 }).collect();
    if values.iter().any(|&at| at as f64 > indices.dtype().max_value()) {
        return Err(Failure::unsupported("more rows than the indices can count"));
    }
    Ok(Tensor::from_integers(indices.dtype(), indices.shape(), &values))
}

#[cfg(test)]
mod tests {
    use opdiff_scalar::Scalar;

    use super::*;
    use crate::{Campaign, Implementation, Report};

    /// Stands for 2^31.
    const SMALL_OFFSET: usize = 1 << 12;

    /// `scalar`, but for what it does once a tensor has more elements than this.
    struct Past(usize, fn(&Case) -> Result<Answer, Failure>);

    impl Backend for Past {
        fn info(&self) -> Info {
            Scalar.info()
        }

        fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
            let is_past = case.specs().unwrap().iter().any(|spec| spec.elements() > self.0);
            if is_past { self.1(case) } else { Scalar.run(case) }
        }
    }

    /// The last value that is huge is read at offsets that wrap round.
    fn wrapping(case: &Case) -> Result<Answer, Failure> {
        let specs = case.specs().unwrap();
        let (mut last, value) = (case.nodes.last().unwrap().clone(), case.nodes.last().unwrap().args[0]);
        let whole = Scalar.run(&case.with_nodes(case.nodes[..=value - case.inputs.len()].to_vec(), None))?.output;
        let positions: Vec<usize> = (0..whole.len()).map(|at| at % SMALL_OFFSET).collect();
        let mut rest = case.with_nodes(Vec::new(), None);
        last.args[0] = rest.inputs.len();
        rest.inputs.push(crate::Input::new("wrapped", whole.take(&specs[value].shape, &positions), false));
        rest.nodes.push(last);
        Scalar.run(&rest)
    }

    fn campaign(ops: &[&str], cases: u64, past: usize, then: fn(&Case) -> Result<Answer, Failure>) -> Report {
        let far = move || Far { offset: SMALL_OFFSET, ..Far::new(Box::new(Past(past, then)), 1 << 30).unwrap() };
        let options = crate::generate::Options { ops: ops.iter().map(|&op| op.into()).collect(), ..Default::default() };
        Campaign::new()
            .implementation(Implementation::new(far))
            .options(options)
            .seed(1)
            .cases(cases)
            .shrink(false)
            .run()
            .unwrap()
    }

    #[test]
    fn the_last_repeat_of_a_right_kernel_is_the_small_answer() {
        let report = campaign(&[], 3000, 0, |case| Scalar.run(case));
        assert!(report.findings.is_empty() && report.problems.is_empty(), "{report}");
    }

    #[test]
    fn offsets_that_wrap_are_found_in_lookups_elementwise_ops_and_products() {
        for op in ["gather", "index_select", "mul", "tanh", "matmul"] {
            let report = campaign(&[op], 40, SMALL_OFFSET, wrapping);
            assert!(report.findings.iter().any(|finding| finding.op == op), "{report}");
        }
    }

    #[test]
    fn an_error_is_a_finding_only_if_the_offsets_cause_it() {
        let illegal = |_: &Case| Err(Failure::error("an illegal memory access"));
        assert!(!campaign(&["tanh"], 40, SMALL_OFFSET, illegal).findings.is_empty());
        let shortage = |_: &Case| Err(Failure::error("CUDA out of memory"));
        for report in [campaign(&["tanh"], 40, 0, illegal), campaign(&["tanh"], 40, SMALL_OFFSET, shortage)] {
            assert!(report.findings.is_empty() && !report.problems.is_empty(), "{report}");
        }
    }
}
