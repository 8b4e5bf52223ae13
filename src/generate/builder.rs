//! A case under construction.

use std::mem::take;

use smallvec::SmallVec;

use super::Generator;
use super::data::{self, Role, Style};
use super::draw::Draw;
use super::drawn::Drawn;
use super::large::Plan;
use super::lengths::Scale;
use super::rules::Rules;
use super::switches::Swarm;
use crate::{Case, DType, Family, Feature, Input, Node, Op, Shape, Spec, Tensor};

/// A value, numbered in the order of its making.
pub(super) type Value = usize;

/// What a new operand holds.
pub(super) enum Content {
    Drawn(Role),
    /// These values. A view in front may repeat some in place of others.
    Given(Tensor),
    /// The same, but each element keeps its place along the last axis.
    Tuples(Tensor),
}

const INPUT_NAMES: [&str; 16] = ["x", "a", "b", "c", "d", "e", "f", "g", "h", "k", "m", "n", "p", "q", "r", "s"];
const NODE_NAMES: [&str; 13] = ["t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t9", "t10", "t11", "t12", "t13"];
/// The most nodes in a random graph, and in a chain.
pub(super) const MOST_NODES: usize = 6;
pub(super) const MOST_CHAIN_NODES: usize = NODE_NAMES.len() + 1;

struct Entry<'a> {
    spec: Spec,
    /// The position among the inputs, or among the nodes.
    position: usize,
    /// The rules of its node; `None` for an input.
    rules: Option<&'a Rules>,
}

/// How far a builder had come.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize, usize);

pub(super) struct Builder<'a, 'b> {
    pub draw: &'a mut Draw<'b>,
    pub generator: &'a Generator,
    /// Those of the op that is being drawn.
    pub rules: &'a Rules,
    pub swarm: Swarm,
    pub scale: Scale,
    pub plan: Plan,
    /// Whether the case is to have several ops, beside views.
    pub is_graph: bool,
    /// The number of elements that a tensor should stay near.
    pub budget: usize,
    /// The nodes that views and further ops may still take.
    pub spare_nodes: usize,
    pub most_nodes: usize,
    /// How often, in percent, an operand gets a view, and how often it is a value that exists.
    pub view_rate: usize,
    pub reuse_rate: usize,
    /// A value that the next op with two operands must use.
    pub partner: Option<Value>,
    has_nonfinite: bool,
    entries: SmallVec<[Entry<'a>; 4]>,
    inputs: Vec<Input>,
    nodes: Vec<Node>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(draw: &'a mut Draw<'b>, generator: &'a Generator, rules: &'a Rules, swarm: Swarm) -> Self {
        Self {
            draw,
            generator,
            rules,
            swarm,
            scale: Scale::Small,
            plan: Plan::default(),
            is_graph: false,
            budget: 0,
            spare_nodes: 0,
            most_nodes: MOST_NODES,
            view_rate: 0,
            reuse_rate: 6,
            partner: None,
            has_nonfinite: false,
            entries: SmallVec::new(),
            inputs: Vec::with_capacity(2),
            nodes: Vec::with_capacity(1),
        }
    }

    pub fn spec(&self, value: Value) -> &Spec {
        &self.entries[value].spec
    }

    pub fn shape(&self, value: Value) -> Shape {
        Shape::from_slice(&self.spec(value).shape)
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.spec(value).dtype
    }

    /// The data of a value that is an input.
    pub fn input_data(&self, value: Value) -> Option<&Tensor> {
        let Entry { position, rules, .. } = self.entries[value];
        rules.is_none().then(|| &self.inputs[position].tensor)
    }

    pub fn values(&self) -> usize {
        self.entries.len()
    }

    pub fn mark(&self) -> Mark {
        Mark(self.inputs.len(), self.nodes.len())
    }

    pub fn roll_back(&mut self, Mark(inputs, nodes): Mark) {
        self.inputs.truncate(inputs);
        self.nodes.truncate(nodes);
        self.entries.truncate(inputs + nodes);
    }

    fn fits(&self, spec: &Spec) -> bool {
        let span = spec.shape.iter().fold(1usize, |span, &len| span.saturating_mul(len.max(1)));
        span <= self.most_elements() && self.generator.holds(spec)
    }

    fn drawn(&mut self, spec: &Spec, role: Role) -> Tensor {
        let paused = self.draw.pause();
        let tensor = match self.is_large() {
            true => self.large_data(spec, role, self.inputs.is_empty()),
            false => self.small_data(spec, role),
        };
        self.draw.resume(paused);
        tensor
    }

    fn small_data(&mut self, spec: &Spec, role: Role) -> Tensor {
        // What a non-finite value may reach is not judged, so it goes into small tensors.
        let (rate, most) = match role {
            _ if self.scale == Scale::Uniform => (3, 200),
            // Even a small operand would reach all of a giant result.
            _ if self.scale == Scale::Giant => (0, 0),
            Role::Fraction if self.rules.op.family() == Family::Quantized => (0, 0),
            _ if self.is_graph || self.rules.op.family() == Family::Attention => (2, 40),
            Role::Any if self.rules.recipe.image => (14, 200),
            Role::Any => (9, 200),
            Role::Weight => (7, 100),
            Role::Compared if self.rules.op.family() != Family::Reduce => (12, 100),
            Role::Compared | Role::Logit => (9, 24),
            Role::Argument => (9, 200),
            _ => (2, 60),
        };
        let is_nonfinite = spec.dtype.is_float()
            && role != Role::Count
            && spec.elements() <= most
            && self.wants(Feature::Nonfinite, rate);
        let odd = is_nonfinite.then(|| self.draw.pick(&[f64::NAN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]));
        let style = match role {
            // A shortcut for a factor of zero loses a non-finite one.
            Role::Weight if self.has_nonfinite && self.draw.chance(60) => Style::Sparse,
            Role::Any if self.scale == Scale::Giant => data::style(Role::Weight, self.draw),
            // These cases are there for their size, and one that cannot be judged wastes the time of hundreds.
            Role::Argument | Role::Positive | Role::WithinOne | Role::AboveOne if self.scale == Scale::Giant => {
                data::ordinary_style(role)
            }
            Role::Mask if !self.may(Feature::Nonfinite) => Style::Normal,
            Role::Divisor if !spec.dtype.is_float() => Style::Divisors,
            _ => data::style(role, self.draw),
        };
        self.has_nonfinite |= is_nonfinite;
        data::fill(spec, style, odd, &mut self.draw.bulk)
    }

    /// A new input.
    pub fn input(&mut self, spec: Spec, content: Content) -> Option<Value> {
        let name = *INPUT_NAMES.get(self.inputs.len()).filter(|_| self.fits(&spec))?;
        let tensor = match content {
            Content::Drawn(role) => self.drawn(&spec, role),
            Content::Given(tensor) | Content::Tuples(tensor) => tensor,
        };
        self.entries.push(Entry { spec, position: self.inputs.len(), rules: None });
        self.inputs.push(Input::new(name, tensor, false));
        Some(self.entries.len() - 1)
    }

    /// Now and then, a value that exists and passes the test.
    pub fn reused(&mut self, test: impl Fn(&Spec) -> bool) -> Option<Value> {
        if self.entries.is_empty() || !self.wants(Feature::FanOut, self.reuse_rate) {
            return None;
        }
        let entries = &self.entries;
        self.draw.among((0..entries.len()).filter(|&value| test(&entries[value].spec)))
    }

    /// An operand of this type and shape: a value that exists, or a new input, perhaps behind views.
    pub fn operand(&mut self, dtype: DType, shape: &[usize], role: Role) -> Option<Value> {
        let spec = Spec::new(dtype, shape);
        self.reused(|other| *other == spec).or_else(|| self.viewed(spec, Content::Drawn(role)))
    }

    /// An operand that holds these values.
    pub fn given(&mut self, tensor: Tensor) -> Option<Value> {
        self.viewed(tensor.spec().clone(), Content::Given(tensor))
    }

    /// Adds a node, unless it is invalid or too large.
    pub fn push(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let spec = op.infer(&args.iter().map(|&arg| self.spec(arg)).collect::<SmallVec<[_; 4]>>()).ok()?;
        if !self.fits(&spec) || self.nodes.len() == self.most_nodes {
            return None;
        }
        self.entries.push(Entry { spec, position: self.nodes.len(), rules: Some(self.rules) });
        self.nodes.push(Node::new(*NODE_NAMES.get(self.nodes.len()).unwrap_or(&"y"), op, args));
        Some(self.entries.len() - 1)
    }

    /// Asks for the gradients of some of the inputs that can have one, and says whether there are any.
    fn track(&mut self) -> bool {
        let mut barred = 0u32;
        for (value, entry) in self.entries.iter().enumerate().rev() {
            let Some(rules) = entry.rules else { continue };
            for (position, &arg) in self.nodes[entry.position].args.iter().enumerate() {
                barred |= u32::from(barred >> value & 1 == 1 || !rules.differentiates(position)) << arg;
            }
        }
        let free = |&(value, entry): &(Value, &Entry)| {
            entry.rules.is_none() && DType::FLOATS.contains(&entry.spec.dtype) && barred >> value & 1 == 0
        };
        let free: Shape = self.entries.iter().enumerate().filter(free).map(|(_, entry)| entry.position).collect();
        let (sure, some) = (self.draw.below(free.len()), free.len() > 1 && self.wants(Feature::Untracked, 35));
        for (at, &input) in free.iter().enumerate() {
            self.inputs[input].grad = at == sure || !some || self.draw.chance(35);
        }
        !free.is_empty()
    }

    /// The case whose output is the last node.
    pub fn finish(&mut self, backward: bool) -> Option<Drawn> {
        let output = &self.entries.last()?.spec;
        let output = Spec::new(output.dtype, &output.shape);
        let backward = backward && DType::FLOATS.contains(&output.dtype) && self.track();
        let upstream = backward.then(|| self.drawn(&output, Role::Upstream));
        for arg in self.nodes.iter_mut().flat_map(|node| &mut node.args) {
            let entry = &self.entries[*arg];
            *arg = entry.position + if entry.rules.is_some() { self.inputs.len() } else { 0 };
        }
        self.nodes.last_mut()?.name = "y".into();
        let mut specs = Vec::with_capacity(self.entries.len());
        for is_node in [false, true] {
            specs.extend(
                self.entries.iter().filter(|entry| entry.rules.is_some() == is_node).map(|entry| entry.spec.clone()),
            );
        }
        self.add_outputs(&mut specs, backward)?;
        Some(Drawn::new(Case::new(take(&mut self.inputs), take(&mut self.nodes), upstream), specs))
    }

    /// Adds the other results of the last op, and now and then makes an earlier node an output too.
    fn add_outputs(&mut self, specs: &mut Vec<Spec>, backward: bool) -> Option<()> {
        let last = self.nodes.len() - 1;
        let mut outputs = Vec::new();
        if last > 0 && self.wants(Feature::InnerOutput, 12) {
            outputs.push(self.draw.below(last));
            self.nodes[outputs[0]].is_output = true;
        }
        let op = &self.nodes[last].op;
        let (is_primitive, is_optional) = (op.is_primitive(), op.about().has_optional_results);
        if !is_primitive && (!is_optional || (self.may(Feature::InnerOutput) && self.draw.chance(30))) {
            let node = self.nodes[last].clone();
            let results = node.op.infer_all(&node.args.iter().map(|&arg| &specs[arg]).collect::<Vec<_>>()).ok()?;
            let room = self.generator.max_nodes - self.nodes.len();
            for (result, spec) in results.into_iter().enumerate().skip(1).take(room) {
                let mut other = Node::new(format!("y{result}"), node.op.clone(), &node.args);
                other.result = result;
                outputs.push(last + result - 1);
                self.nodes.insert(last, other);
                specs.insert(self.inputs.len() + last, Some(spec).filter(|spec| self.fits(spec))?);
            }
        }
        for position in outputs {
            let spec = &specs[self.inputs.len() + position];
            if backward && DType::FLOATS.contains(&spec.dtype) && !self.draw.chance(25) {
                self.nodes[position].upstream = Some(Box::new(self.drawn(spec, Role::Upstream)));
            }
        }
        Some(())
    }
}
