//! Which lengths are tried, and in what order.

use super::plan::{LEADING, Lengths, Plan};
use super::session::Session;
use crate::generate::formula::Choices;
use crate::{DType, Error};

/// The work that a case may take: an ordinary one, one with a length in the thousands, and one with two.
pub(super) const ORDINARY: usize = 150_000;
const LONG: usize = 1_500_000;
const GIANT: usize = 30_000_000;
/// The pairs of lengths that reach the thousands at once. Each costs as much as all other shapes together.
const GIANT_PAIRS: usize = 2;
const SMALL_AND_DISTINCT: [usize; 8] = [3, 5, 7, 2, 6, 4, 9, 11];

/// Lengths that the search would like, before the formula and the work have had their say.
#[derive(Clone, Debug)]
pub(super) struct Wish {
    pub lengths: Lengths,
    pub most_work: usize,
    /// Whether it is tried even on a kernel that compiles for each shape.
    pub is_essential: bool,
}

impl Wish {
    pub fn is_giant(&self) -> bool {
        self.most_work == GIANT
    }
}

fn choices(plan: &Plan, number: usize) -> Choices {
    Choices::new(plan.seed.unwrap_or_default(), &[number as u64])
}

/// The names that can be long, the innermost first, since kernels split those into blocks.
fn lengthy(plan: &Plan) -> Vec<String> {
    let mut names = plan.names();
    names.retain(|name| plan.allowed(name).nearest(0) < plan.allowed(name).nearest(usize::MAX) && name != "...0");
    names.reverse();
    names
}

/// Two names that no operand has both of are the outer axes of a product, whose tiles are the likeliest to go wrong.
fn pairs(plan: &Plan) -> Vec<[String; 2]> {
    let names = lengthy(plan);
    let later = |(at, one): (usize, &String)| {
        names[at + 1..].iter().map(|other| [one.clone(), other.clone()]).collect::<Vec<_>>()
    };
    let mut pairs: Vec<_> = names.iter().enumerate().flat_map(later).collect();
    pairs.sort_by_key(|[one, other]| plan.operands.iter().any(|operand| operand.has(one) && operand.has(other)));
    pairs
}

pub(super) fn small_and_distinct(plan: &Plan) -> Lengths {
    plan.lengths(|at, _| SMALL_AND_DISTINCT[at % SMALL_AND_DISTINCT.len()])
}

/// The shapes that every check tries, the most telling first.
pub(super) fn opening(plan: &Plan) -> Vec<Wish> {
    let choices = &mut choices(plan, usize::MAX);
    let wish = |lengths, most_work, is_essential| Wish { lengths, most_work, is_essential };
    let only = |long: &[String], len: usize, rest: usize| {
        plan.lengths(|at, name| match name {
            _ if long.iter().any(|long| long == name) => len + 2 * at,
            "...0" => 0,
            _ => rest + at % rest,
        })
    };
    let mut wishes = vec![wish(small_and_distinct(plan), ORDINARY, true)];
    wishes.extend(lengthy(plan).into_iter().map(|name| wish(only(&[name], 1025, 2), LONG, true)));
    wishes.push(wish(plan.lengths(|at, _| 131 + 2 * at), LONG, true));
    wishes.push(wish(plan.lengths(|_, _| 0), ORDINARY, true));
    wishes.extend((!plan.example.is_empty()).then(|| wish(plan.example.clone(), GIANT / 2, true)));
    wishes.push(wish(plan.lengths(|_, _| 128), ORDINARY, false));
    for name in lengthy(plan) {
        let longest = plan.allowed(&name).nearest(usize::MAX);
        for len in [choices.pick(&[1024, 2048, 4096]), longest - choices.below(100).min(longest / 64)] {
            wishes.push(wish(plan.lengths(|at, other| if other == name { len } else { 1 + at % 2 }), LONG, false));
        }
    }
    let (giants, others): (Vec<_>, Vec<_>) = pairs(plan).into_iter().enumerate().partition(|(at, _)| *at < GIANT_PAIRS);
    wishes.extend(others.iter().take(4).map(|(_, pair)| wish(only(pair, 257, 1), LONG, false)));
    wishes.extend(giants.iter().map(|(at, pair)| wish(only(pair, 1025, 1), GIANT, *at == 0)));
    wishes
}

/// The shape with this number, among those that come after the opening.
pub(super) fn later(plan: &Plan, number: usize) -> Wish {
    let (choices, names) = (&mut choices(plan, number), lengthy(plan));
    let long: Vec<_> =
        (0..choices.pick(&[0, 1, 1, 1, 2, 2, 3])).filter_map(|_| names.get(choices.below(names.len()))).collect();
    let (equal, is_thousands) = (choices.chance(10).then(|| 2 + choices.below(7)), choices.chance(10));
    let lengths = plan.lengths(|_, name| match long.iter().position(|long| *long == name) {
        Some(0) if is_thousands => choices.pick(&[1024, 1536, 2048, 3072, 4096]) + choices.pick(&[0, 1, 2, 3, 38]) - 1,
        Some(_) => choices.long(),
        None if name.starts_with(LEADING) && choices.chance(40) => 0,
        // Each listed value gets its turn, however long the shortest is.
        None if plan.dims.contains_key(name) && choices.chance(50) => choices.long(),
        None => equal.unwrap_or_else(|| choices.short()),
    });
    Wish { lengths, most_work: if is_thousands { LONG } else { ORDINARY }, is_essential: false }
}

/// Small lengths that the formula takes.
pub(super) fn base(session: &mut Session, dtype: DType) -> Result<Lengths, Error> {
    let (plan, choices) = (session.plan, &mut choices(session.plan, usize::MAX - 1));
    let first = small_and_distinct(plan);
    let Err(complaint) = session.trace(dtype, &first)? else { return Ok(first) };
    // A module's weights tell which lengths it is made for.
    let fixed = plan.operands.iter().flat_map(|operand| &operand.axes).filter(|axis| axis.name.is_none());
    let likely: Vec<usize> = fixed.map(|axis| axis.factor).chain([4, 16, 12, 64, 1, 96]).collect();
    let examples = (!plan.example.is_empty()).then(|| plan.example.clone());
    let uniform = likely.iter().map(|&len| plan.lengths(|_, _| len));
    let mixed = (0..300).map(|_| plan.lengths(|_, _| choices.pick(&likely)));
    for mut lengths in examples.into_iter().chain(uniform).chain(mixed) {
        let elements: usize =
            plan.specs(dtype, &lengths).iter().fold(0, |sum, spec| spec.elements().saturating_add(sum));
        if (elements > LONG && lengths != plan.example) || session.trace(dtype, &lengths)?.is_err() {
            continue;
        }
        for name in plan.names() {
            let shorter = [first[&name], 4, 8, 16, 32, 64].into_iter().filter(|&len| len < lengths[&name]).collect();
            lengths = first_taken(session, dtype, &lengths, &name, shorter)?;
        }
        return Ok(lengths);
    }
    Err(Error::CouldNotRun(format!(
        "the formula raises an error at all lengths that were tried; if it needs special ones, give them in dims. At {}:\n{complaint}",
        plan.show(&first)
    )))
}

/// `lengths` with the first of the candidates for one name that the formula takes, or else as they are.
fn first_taken(
    session: &mut Session,
    dtype: DType,
    lengths: &Lengths,
    name: &str,
    candidates: Vec<usize>,
) -> Result<Lengths, Error> {
    for len in candidates {
        let mut changed = lengths.clone();
        changed.insert(name.to_owned(), session.plan.allowed(name).nearest(len));
        if session.trace(dtype, &changed)?.is_ok() {
            return Ok(changed);
        }
    }
    Ok(lengths.clone())
}

/// The lengths nearest to `wanted` that the formula takes. They are changed one by one from `base`.
fn taken(session: &mut Session, dtype: DType, wanted: &Lengths, base: &Lengths) -> Result<Lengths, Error> {
    if session.trace(dtype, wanted)?.is_ok() {
        return Ok(wanted.clone());
    }
    let mut lengths = base.clone();
    for (name, &len) in wanted {
        let multiples = [1, 2, 8, base[name].max(1)].map(|factor| len.next_multiple_of(factor));
        lengths = first_taken(session, dtype, &lengths, name, multiples.to_vec())?;
    }
    Ok(lengths)
}

/// The lengths nearest to a wish that the formula takes, and that stay within its work as far as they can.
pub(super) fn fit(session: &mut Session, dtype: DType, wish: &Wish, base: &Lengths) -> Result<Lengths, Error> {
    let plan = session.plan;
    // Halving keeps a length that is just past a power of two so.
    let capped = |cap: usize| {
        let halved = |len: usize| {
            std::iter::successors(Some(len), |len| Some(len.div_ceil(2))).find(|&len| len <= cap + cap / 8)
        };
        plan.lengths(|_, name| halved(wish.lengths[name]).unwrap_or(1))
    };
    let work = |session: &mut Session, lengths: &Lengths| {
        Ok::<_, Error>(session.trace(dtype, lengths)?.map_or(0, |traced| traced.work))
    };
    // A trace runs the formula, so one that is far too large must be foreseen from smaller ones.
    let (mut cap, longest) = (16, wish.lengths.values().copied().max().unwrap_or(1));
    let mut lengths = taken(session, dtype, &capped(cap), base)?;
    let mut last_work = work(session, &lengths)?;
    while last_work > wish.most_work && cap > 2 {
        cap /= 2;
        lengths = taken(session, dtype, &capped(cap), base)?;
        last_work = work(session, &lengths)?;
        if last_work <= wish.most_work || cap == 2 {
            return Ok(lengths);
        }
    }
    // The factor by which the work grows when the cap doubles, once that has been seen.
    let mut growth = None;
    while cap + cap / 8 < longest {
        let fits = |doublings: &u32| {
            growth.is_some_and(|by: f64| last_work as f64 * by.powi(*doublings as i32) <= wish.most_work as f64)
        };
        let Some(doublings) = (1..=3).rev().find(fits).or(growth.is_none().then_some(1)) else { break };
        let longer = taken(session, dtype, &capped(cap << doublings), base)?;
        let more_work = work(session, &longer)?;
        if more_work > wish.most_work {
            break;
        }
        growth = Some((more_work as f64 / last_work.max(1) as f64).powf(1.0 / f64::from(doublings)));
        (cap, lengths, last_work) = (cap << doublings, longer, more_work);
    }
    Ok(lengths)
}
