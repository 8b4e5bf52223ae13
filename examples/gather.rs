//! Your own kernel in Rust: a gather along the first axis, as a test and as a worker.
//!
//! `cargo test --example gather` checks it in process.
//! `opdiff run --worker 'target/debug/examples/gather'` checks it as a worker.

use opdiff::{Failure, OneOp, Op, Tensor, json};

/// The rows that the indices name, and the length of a row.
fn rows(table: &Tensor, indices: &Tensor) -> Result<(Vec<usize>, usize), Failure> {
    let count = *table.shape().first().ok_or_else(|| Failure::error("a scalar has no rows"))? as i64;
    let row = |index: i64| {
        if (-count..count).contains(&index) {
            Ok(index.rem_euclid(count) as usize)
        } else {
            Err(Failure::error("index out of range"))
        }
    };
    Ok((indices.to_vec().into_iter().map(row).collect::<Result<_, _>>()?, table.shape()[1..].iter().product()))
}

fn forward(_: &Op, args: &[&Tensor]) -> Result<Tensor, Failure> {
    let (table, (rows, width)) = (args[0].to_vec::<f32>(), rows(args[0], args[1])?);
    let values = rows.iter().flat_map(|row| &table[row * width..][..width]).copied().collect();
    Ok(Tensor::new(&[args[1].shape(), &args[0].shape()[1..]].concat(), values))
}

fn backward(_: &Op, args: &[&Tensor], upstream: &Tensor, _: usize) -> Result<Tensor, Failure> {
    let (upstream, (rows, width)) = (upstream.to_vec::<f32>(), rows(args[0], args[1])?);
    let mut grad = vec![0.0; args[0].len()];
    for (at, row) in rows.iter().enumerate() {
        for column in 0..width {
            // Write `=` here to see a finding.
            grad[row * width + column] += upstream[at * width + column];
        }
    }
    Ok(Tensor::new(args[0].shape(), grad))
}

fn kernel() -> OneOp {
    OneOp::new("gather", forward).with_backward(backward).only(json!({"axis": [0]}))
}

fn main() -> std::io::Result<()> {
    opdiff::serve(kernel())
}

#[cfg(test)]
mod tests {
    use opdiff::generate::Options;

    use super::kernel;

    #[test]
    fn generated_cases_pass() {
        opdiff::test(kernel);
    }

    #[test]
    fn the_cases_and_the_seed_can_be_set_in_code() {
        use std::sync::Mutex;

        static SEEN: Mutex<Vec<opdiff::Tensor>> = Mutex::new(Vec::new());
        let tables = |seed| {
            opdiff::Test::new().cases(40).seed(seed).run(|| {
                let noting = |op: &opdiff::Op, args: &[&opdiff::Tensor]| {
                    SEEN.lock().unwrap().push(args[0].clone());
                    super::forward(op, args)
                };
                opdiff::OneOp::new("gather", noting).only(opdiff::json!({"axis": [0]}))
            });
            std::mem::take(&mut *SEEN.lock().unwrap())
        };
        assert!((40..200).contains(&tables(1).len()) && tables(1) == tables(1) && tables(1) != tables(2));
    }

    #[test]
    fn stored_cases_pass() {
        opdiff::test_corpus("corpus/edges", kernel);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..Default::default() })]
        #[test]
        fn drawn_cases_pass(case in opdiff::strategy::cases(&kernel().info.support, &Options::default())) {
            opdiff::check(&case, kernel).unwrap_or_else(|finding| panic!("{finding}"));
        }
    }
}
