//! What the verdict makes of kernels that are right.

use opdiff::generate::{Generator, Options};
use opdiff::{CaseFile, Class, Family, Info, Judge, Tally, Verdict, Width};
use opdiff_planted::Planted;

/// The families whose ops are generated.
pub fn families() -> impl Iterator<Item = Family> {
    Family::ALL.iter().copied().filter(|&family| family != Family::Formula)
}

/// The verdicts on one variant in one family.
#[derive(Clone, Default)]
pub struct Soundness {
    /// Each with its case, as the text of a case file.
    pub false_alarms: Vec<String>,
    /// Ties, which f32 coordinates may lose.
    pub ties: u64,
    pub tally: Tally,
}

impl Soundness {
    /// Runs `cases` case numbers of `family`, in every dtype; none if the variant is about other ops.
    pub fn measure(variant: &Planted, family: Family, seed: u64, cases: u64) -> Self {
        let mut options = Options::default();
        let is_own = |op: &&str| variant.ops().is_empty() || variant.ops().contains(op);
        options.ops = family.ops().filter(is_own).map(String::from).collect();
        if options.ops.is_empty() { Self::default() } else { Self::of(variant, &options, seed, cases) }
    }

    /// The same with all families mixed in graphs, and with invalid cases.
    pub fn measure_mixed(variant: &Planted, seed: u64, cases: u64) -> Self {
        let mut options = Options::default();
        options.invalid = true;
        Self::of(variant, &options, seed, cases)
    }

    fn of(variant: &Planted, options: &Options, seed: u64, cases: u64) -> Self {
        let (mut backend, mut total) = (variant.backend(), Self::default());
        let Info { mut support, arithmetic, .. } = backend.info();
        support.has_wide_sums = arithmetic.sums != Width::Tensor;
        let generator = Generator::new(&support, options).expect("the variant has some of these ops");
        for case in (0..cases).flat_map(|number| generator.cases(seed, number)) {
            match Judge::new(&case, &arithmetic).verdict(&backend.run(&case)) {
                Verdict::Pass(tally) => total.count(tally),
                Verdict::Fail(fault) if fault.class == Class::Tie && variant.name == "f32-coordinates" => {
                    total.ties += 1
                }
                verdict => total.false_alarms.push(format!("{}: {verdict:?}\n{}", variant.name, CaseFile::new(case))),
            }
        }
        total
    }

    fn count(&mut self, tally: Tally) {
        self.tally.elements += tally.elements;
        self.tally.not_judged += tally.not_judged;
        self.tally.worst = self.tally.worst.max(tally.worst);
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.count(other.tally);
        self.ties += other.ties;
        self.false_alarms.extend(other.false_alarms);
        self
    }

    pub fn share_not_judged(&self) -> f64 {
        self.tally.not_judged as f64 / self.tally.elements.max(1) as f64
    }
}
