//! Implementations whose findings are hard to draw.

use opdiff::{Answer, Arithmetic, Backend, Case, DType, Failure, Implementation, Info, Input, Judge, Node, Op};
use opdiff::{CaseFile, Support, Tensor};

pub const HOSTILE: &str = "</pre></title><img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;\u{1b}\u{202e}";

type Damage = fn(&mut Vec<usize>, &mut [f64]);

/// A name, the only shape that `flip` gets wrong, so that it cannot shrink, and how.
pub const AWKWARD: [(&str, &[usize], Damage); 5] = [
    ("nan", &[2, 3], |_, values| (values[1], values[5]) = (f64::NAN, f64::NEG_INFINITY)),
    ("scalar-for-vector", &[1], |shape, _| shape.clear()),
    ("empty", &[0, 3], |shape, _| shape.reverse()),
    ("high-rank", &[2, 1, 2, 2, 3, 2, 1], |_, values| values[40] -= 1.0 / 3.0),
    ("large", &[9, 52], |_, values| values.chunks_mut(52).for_each(|row| row[48..].fill(-1.0))),
];

type Run = dyn Fn(&Case) -> Result<Answer, Failure>;

struct Subject(Info, Box<Run>);

impl Backend for Subject {
    fn info(&self) -> Info {
        self.0.clone()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        (self.1)(case)
    }
}

pub fn right(case: &Case) -> Result<Answer, Failure> {
    let exact = Judge::new(case, &Arithmetic::default()).answer().map_err(Failure::error)?;
    Ok(Answer::new(exact.output.cast(DType::F32), exact.grads))
}

pub fn subject(
    info: Info,
    run: impl Fn(&Case) -> Result<Answer, Failure> + Copy + Send + Sync + 'static,
) -> Implementation {
    Implementation::new(move || Subject(info.clone(), Box::new(run)))
}

pub fn flips(name: &str, version: &str) -> Info {
    Info::new(name, version, Support::of(&["flip"], &[DType::F32], false))
}

pub fn awkward((name, only, damage): (&str, &'static [usize], Damage)) -> Implementation {
    subject(flips(name, "1.0"), move |case| {
        let output = right(case)?.output;
        let (mut shape, mut values) = (output.shape().to_vec(), output.to_vec::<f64>());
        if shape == only {
            damage(&mut shape, &mut values);
        }
        Ok(Answer::new(Tensor::from_f64(DType::F32, &shape, &values), Vec::new()))
    })
}

pub fn flip_of(shape: &[usize]) -> CaseFile {
    let values = (1..=shape.iter().product()).map(|value: usize| value as f32).collect();
    let mut flip = Op::named("flip").unwrap();
    flip.set_attr("axes", &opdiff::json!([0])).unwrap();
    let input = Input::new("x", Tensor::new(shape, values), false);
    CaseFile::new(Case::new(vec![input], vec![Node::new("y", flip, &[0])], None))
}
