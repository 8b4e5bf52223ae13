//! Random cases inside what an implementation supports.
//!
//! ```
//! use opdiff::Support;
//! use opdiff::generate::{Generator, Options};
//!
//! let generator = Generator::new(&Support::everything(), &Options::default())?;
//! assert_eq!(generator.cases(7, 112), generator.cases(7, 112));
//! # Ok::<(), String>(())
//! ```

mod admit;
mod builder;
mod chains;
mod data;
mod draw;
pub(crate) mod drawn;
pub(crate) mod formula;
mod graph;
mod invalid;
mod large;
mod layout;
mod lengths;
mod mutate;
mod ops;
#[cfg(feature = "cli")]
mod refill;
mod rules;
mod switches;
mod twin;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use self::builder::Builder;
use self::chains::{PATTERNS, Pattern};
use self::draw::Draw;
use self::drawn::Drawn;
use self::graph::Form;
use self::large::Bulk;
pub(crate) use self::mutate::next_bytes;
#[cfg(feature = "cli")]
pub(crate) use self::refill::refill;
use self::rules::Rules;
use self::switches::Swarm;
use crate::{Case, DType, Family, MAX_RANK, Op, OpSupport, Spec, Support, variants};

/// Limits on the cases, beyond those of the [`Support`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The ops and families that a case may hold, apart from views in front of their operands. Empty, all.
    pub ops: Vec<String>,
    /// The dtypes of the data and of all float tensors. Empty, all.
    pub dtypes: Vec<DType>,
    /// The rank of the data.
    pub rank: Option<usize>,
    /// The longest axis of any tensor.
    pub max_len: Option<usize>,
    /// The most nodes in a case.
    pub max_nodes: Option<usize>,
    /// Whether to add cases that must be rejected.
    pub invalid: bool,
    /// The most work in a model-sized case, in products. With 0, none is drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_work: Option<usize>,
}

/// Turns a seed and a number, or a fuzzer's bytes, into cases.
#[derive(Clone, Debug)]
pub struct Generator {
    support: Support,
    options: Options,
    /// For each op that was asked for and can be drawn, its allowed combinations.
    ops: Vec<Vec<Rules>>,
    /// Positions in `ops`, each as often as its weight says.
    lottery: Vec<usize>,
    /// The same as `ops`, for the views that may stand in front of operands.
    views: Vec<Vec<Rules>>,
    /// The chains whose ops a case may hold.
    patterns: Vec<&'static Pattern>,
    max_len: usize,
    max_elements: usize,
    max_nodes: usize,
    max_work: usize,
    /// Of 1,000 cases of an op that has model-sized ones, how many are such.
    large_share: usize,
    /// Whether the support narrows any op, so that a finished case has to be checked against it.
    narrows: bool,
}

/// The case numbers that share one set of swarm switches.
const BATCH: u64 = 64;
/// The tries for one combination of one op, before another is picked.
const TRIES: usize = 200;
/// Of those, the tries that keep the swarm's switches and the form of the graph.
const FAITHFUL_TRIES: usize = 24;

/// The model-sized cases in 1,000 of an op that has them: in a run of few ops, and in others.
const LARGE_SHARES: (usize, usize) = (70, 20);
const FEW_OPS: usize = 12;
/// The tries for such a case, before a small one takes its place.
const LARGE_TRIES: usize = 6;

/// A case with no larger tensor is not worth the time that it takes to count its work.
const SURELY_AFFORDABLE: usize = 256;

/// The chains in 100 cases: for an implementation that takes constants, which is to optimize with them, and for others.
const CHAIN_SHARES: (u8, u8) = (25, 4);

fn mix(seed: u64, number: u64) -> u64 {
    Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!number).u64(..).rotate_left(29)).u64(..)
}

impl Generator {
    /// A generator of the cases that lie inside both the support and the options.
    ///
    /// # Errors
    /// If an option names an unknown op, or no case lies inside both.
    pub fn new(support: &Support, options: &Options) -> Result<Self, String> {
        let mut support = support.clone();
        support.normalize()?;
        let asked = options.ops.iter().map(|name| Family::expand(name)).collect::<Result<Vec<_>, _>>()?.concat();
        let least = |a: Option<usize>, b: Option<usize>| a.into_iter().chain(b).min().unwrap_or(usize::MAX);
        let is_view = |name: &&&str| Op::named(name).is_ok_and(|op| op.is_view());
        let rules = |name: &&str| Some(Rules::of(name, &support, options)).filter(|options| !options.is_empty());
        let original = Support::everything().ops;
        let has_later_ops = support.ops.keys().any(|op| !original.contains_key(op));
        let mut all = Support::latest();
        (all.max_work, all.has_wide_sums) = (support.max_work, support.has_wide_sums);
        let takes_all = support == all;
        let mut generator = Self {
            ops: Vec::new(),
            lottery: Vec::new(),
            patterns: Vec::new(),
            views: Op::NAMES.iter().filter(is_view).filter_map(rules).collect(),
            max_len: least(support.max_len, options.max_len),
            max_elements: least(support.max_elements, None),
            max_nodes: least(support.max_nodes, options.max_nodes),
            max_work: least(support.max_work, options.max_work.or(Some(large::MOST_WORK))),
            large_share: 0,
            // A later op may give a result in a dtype that the implementation lacks.
            narrows: !support.without.is_empty()
                || (has_later_ops && !takes_all)
                || support.index_dtypes.is_some()
                || support.ops.values().any(|op| *op != OpSupport::default()),
            support: support.clone(),
            options: options.clone(),
        };
        if generator.max_len.min(generator.max_elements).min(generator.max_nodes) == 0 {
            return Err("a limit of 0 on lengths, elements or nodes leaves no case".into());
        }
        for mut options in Op::NAMES.iter().filter(|name| asked.is_empty() || asked.contains(name)).filter_map(rules) {
            options.retain(|rules| generator.can_draw(rules));
            if let Some(first) = options.first() {
                generator.lottery.extend(std::iter::repeat_n(generator.ops.len(), first.recipe.weight));
                generator.ops.push(options);
            }
        }
        let has_one = |names: &&[&str]| names.iter().any(|name| generator.rules_of(name).is_some());
        let patterns = PATTERNS.iter().filter(|pattern| generator.max_nodes > 1 && pattern.needs.iter().all(has_one));
        generator.patterns = patterns.collect();
        if generator.max_work > 0 && !generator.is_uniform() {
            // One costs as much as hundreds of small ones, so a run of all ops can afford fewer than one that looks at some.
            generator.large_share = if generator.ops.len() <= FEW_OPS { LARGE_SHARES.0 } else { LARGE_SHARES.1 };
        }
        if generator.ops.is_empty() { Err(nothing_fits(&support, options)) } else { Ok(generator) }
    }

    /// The cases with this number: mostly one, now and then followed by a twin that differs in one
    /// attribute or in its dtype. Run them in order and in one process, so that a stale cache shows.
    ///
    /// The list is empty only if many tries gave nothing that is supported.
    pub fn cases(&self, seed: u64, number: u64) -> Vec<Case> {
        let mut cases = Vec::new();
        self.draw_numbered(seed, number, &mut cases);
        cases.into_iter().map(|drawn| drawn.case).collect()
    }

    /// Appends the cases with this number.
    pub(crate) fn draw_numbered(&self, seed: u64, number: u64, cases: &mut Vec<Drawn>) {
        let (mut bytes, sets) = ([0; 160], self.support.data_sets.map_or(1, |sets| u64::from(sets.max(1))));
        let (number, set) = (number / sets, number % sets);
        Rng::with_seed(mix(seed, number)).fill(&mut bytes);
        let (swarm, bytes, first) = (Swarm::new(mix(!seed, number / BATCH) as u32), &bytes[4..], cases.len());
        self.draw(swarm, bytes, (sets > 1).then_some(set), cases);
        if set > 0 && cases[first..].iter().flat_map(|drawn| &drawn.case.inputs).any(|input| input.constant) {
            self.keep_constants(swarm, bytes, &mut cases[first]);
        }
    }

    /// Constants are part of what is compiled, so each data set has those of the first.
    fn keep_constants(&self, swarm: Swarm, bytes: &[u8], later: &mut Drawn) {
        let mut first = Vec::new();
        self.draw(swarm, bytes, Some(0), &mut first);
        let Some(first) =
            first.pop().filter(|first| first.case.nodes == later.case.nodes && first.specs == later.specs)
        else {
            return;
        };
        for (own, kept) in later.case.inputs.iter_mut().zip(first.case.inputs).filter(|(_, kept)| kept.constant) {
            *own = kept;
        }
        later.facts = drawn::facts(&later.case, &later.specs);
    }

    fn draw(&self, swarm: Swarm, bytes: &[u8], data_set: Option<u64>, cases: &mut Vec<Drawn>) {
        let draw = &mut data_set.into_iter().fold(Draw::new(bytes), Draw::with_data_set);
        if self.options.invalid
            && !self.support.valid_only
            && draw.chance(15)
            && let Some(mut case) = self.invalid_case(draw)
        {
            variants::draw_settings(&mut case, &self.support, &mut draw.aside);
            return cases.push(Drawn::of(case));
        }
        let twins = self.push_chain(draw, swarm, cases);
        let Some(twins) = twins.or_else(|| (0..8).find_map(|_| self.push_valid_case(draw, swarm, cases))) else {
            return;
        };
        let Some(drawn) = cases.last_mut() else { return };
        variants::draw_settings(&mut drawn.case, &self.support, &mut draw.aside);
        if self.support.constants {
            variants::draw_constants(&mut drawn.case, &mut draw.aside);
            drawn.facts = drawn::facts(&drawn.case, &drawn.specs);
        }
        // A twin would be compiled anew for each data set.
        if data_set.is_none() && draw.chance(twins) {
            let twin = self.twin(&drawn.case, draw);
            cases.extend(twin.map(Drawn::of));
        }
    }

    /// Now and then appends a chain, and then says how often it should get a twin.
    fn push_chain(&self, draw: &mut Draw, swarm: Swarm, cases: &mut Vec<Drawn>) -> Option<usize> {
        let share = if self.support.constants { CHAIN_SHARES.0 } else { CHAIN_SHARES.1 };
        if self.patterns.is_empty() || self.options.rank.is_some() || draw.aside.u8(..100) >= share {
            return None;
        }
        let (pattern, backward) = (draw.pick(&self.patterns), self.support.backward && draw.chance(60));
        let attempt = |_| {
            let options = draw.among(pattern.needs[0].iter().filter_map(|name| self.rules_of(name)))?;
            let rules = &options[draw.below(options.len())];
            Builder::new(draw, self, rules, swarm).chain(pattern, backward).filter(|drawn| self.takes(drawn))
        };
        cases.push((0..FAITHFUL_TRIES).find_map(attempt)?);
        Some(0)
    }

    /// The allowed combinations of an op that a case may hold.
    fn rules_of(&self, name: &str) -> Option<&[Rules]> {
        self.ops.iter().find(|options| options[0].op.name() == name).map(Vec::as_slice)
    }

    /// Appends a case, and says how often in a hundred it should get a twin.
    ///
    /// The op is picked once, so that one whose cases are often rejected is as common as any other.
    fn push_valid_case(&self, draw: &mut Draw, swarm: Swarm, cases: &mut Vec<Drawn>) -> Option<usize> {
        let options = &self.ops[draw.pick(&self.lottery)];
        let rules = &options[draw.below(options.len())];
        // A chain of one op shows little that the op alone does not.
        let graphs = if self.ops.len() > 1 { 14 } else { 3 };
        let form = draw.weighted(&[(65, Form::Single), (rules.recipe.viewed, Form::Viewed), (graphs, Form::Graph)]);
        let backward = self.support.backward && (!draw.chance(20) || rules.with.has(crate::Feature::Backward));
        if let Some(bulk) =
            Bulk::of(rules).filter(|_| self.large_share > 0 && draw.below(1000) + self.large_share >= 1000)
        {
            // The backward pass trebles the cost.
            let backward = backward && (draw.chance(40) || rules.with.has(crate::Feature::Backward));
            let attempt =
                |_| Builder::new(draw, self, rules, swarm).large_case(bulk, backward).filter(|drawn| self.takes(drawn));
            if let Some(drawn) = (0..LARGE_TRIES).find_map(attempt) {
                cases.push(drawn);
                return Some(0);
            }
        }
        for tries in 0..TRIES {
            let (swarm, form, backward) = match tries {
                ..FAITHFUL_TRIES => (swarm, form, backward),
                _ => (Swarm::default(), Form::Single, backward && tries % 4 > 0),
            };
            if let Some(drawn) = self.attempt(draw, rules, swarm, form, backward) {
                cases.push(drawn);
                return Some(if self.is_uniform() { 2 } else { rules.recipe.twins });
            }
        }
        None
    }

    #[inline]
    fn attempt(&self, draw: &mut Draw, rules: &Rules, swarm: Swarm, form: Form, backward: bool) -> Option<Drawn> {
        // Small operands can hide a large step, such as the scores of a long attention.
        let is_affordable = |Drawn { case, specs, .. }: &Drawn| {
            specs.iter().all(|spec| spec.elements() <= SURELY_AFFORDABLE) || case.work() <= large::MOST_WORK
        };
        Builder::new(draw, self, rules, swarm)
            .case(form, backward)
            .filter(|drawn| self.takes(drawn) && is_affordable(drawn))
    }

    #[inline]
    fn takes(&self, Drawn { case, specs, facts }: &Drawn) -> bool {
        !self.narrows || self.support.check_with(case, specs, facts).is_ok()
    }

    fn can_draw(&self, rules: &Rules) -> bool {
        let draw = &mut Draw::seeded(0);
        let backward = |tries: usize| self.support.backward && tries % 2 == 1;
        (0..10 * TRIES)
            .any(|tries| self.attempt(draw, rules, Swarm::default(), Form::Single, backward(tries)).is_some())
    }

    /// Whether the cap on lengths is so small that they are drawn uniformly below it.
    fn is_uniform(&self) -> bool {
        self.max_len <= 16
    }

    fn has_rank(&self, rank: usize) -> bool {
        rank <= MAX_RANK && self.support.ranks.as_ref().is_none_or(|ranks| ranks.contains(&rank))
    }

    /// Whether a tensor is inside the limits that hold for all.
    fn holds(&self, spec: &Spec) -> bool {
        self.has_rank(spec.rank())
            && spec.shape.iter().all(|&len| len <= self.max_len)
            && spec.elements() <= self.max_elements
    }

    /// The float dtypes that a case may hold.
    fn floats(&self) -> impl Iterator<Item = DType> + Clone {
        let asked = |dtype: &DType| self.options.dtypes.is_empty() || self.options.dtypes.contains(dtype);
        self.support.dtypes.iter().copied().filter(move |dtype| DType::FLOATS.contains(dtype) && asked(dtype))
    }

    /// Whether an operand beside the data may have this dtype.
    fn has_dtype(&self, dtype: DType) -> bool {
        match dtype {
            _ if DType::FLOATS.contains(&dtype) => self.floats().any(|float| float == dtype),
            _ => self
                .support
                .dtypes
                .iter()
                .chain(self.support.integer_dtypes.iter().flatten())
                .any(|&named| named == dtype),
        }
    }
}

fn nothing_fits(support: &Support, options: &Options) -> String {
    let names = |dtypes: &[DType]| dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(", ");
    let asked = [
        (!options.ops.is_empty()).then(|| format!(" of {}", options.ops.join(", "))),
        (!options.dtypes.is_empty()).then(|| format!(" in {}", names(&options.dtypes))),
        options.rank.map(|rank| format!(" at rank {rank}")),
        options.max_len.map(|len| format!(" with lengths up to {len}")),
    ];
    let ops: Vec<&str> = support.ops.keys().map(String::as_str).collect();
    format!(
        "no case{} is supported; the ops are [{}] and the dtypes [{}]",
        asked.into_iter().flatten().collect::<String>(),
        ops.join(", "),
        names(&support.dtypes)
    )
}
