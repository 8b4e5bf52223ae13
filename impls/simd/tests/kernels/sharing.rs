//! What `simd` has in common with `scalar`.

use opdiff_oracle::{DType, Kernels, Op, Tensor};
use opdiff_scalar::Scalar;
use opdiff_simd::{SHARED_WITH_SCALAR, Simd};

use crate::judged::{filled, op};

#[test]
fn only_ops_that_move_or_convert_data_are_named_as_shared() {
    let named: Vec<&str> = SHARED_WITH_SCALAR.iter().copied().filter(|name| Op::named(name).is_ok()).collect();
    assert_eq!(named, ["reshape", "permute", "slice", "flip", "concat", "tile", "pad", "cast"]);
}

#[test]
fn arithmetic_rounds_in_its_own_way() {
    let (x, image) = (filled(DType::F32, &[40, 40]), filled(DType::F32, &[1, 8, 9, 9]));
    let (column, weights) = (filled(DType::F32, &[40]), filled(DType::F32, &[4, 8, 3, 3]));
    let calls = [
        (op!("tanh", {}), vec![&x]),
        (op!("softmax", {}), vec![&x]),
        (op!("matmul", {}), vec![&x, &column]),
        (op!("conv", {}), vec![&image, &weights]),
        (op!("avg_pool", {"kernel_shape": [3, 3]}), vec![&image]),
    ];
    for (op, args) in &calls {
        assert_ne!(Simd::default().forward(op, args).unwrap(), Scalar.forward(op, args).unwrap(), "{op:?}");
    }
}

#[test]
fn bad_operands_get_the_same_refusal() {
    let (x, wide, short) = (filled(DType::F32, &[2, 3]), filled(DType::F64, &[3]), filled(DType::F32, &[2]));
    let whole = Tensor::new(&[3], vec![1i32, 2, 3]);
    for name in Op::NAMES {
        let op = Op::named(name).unwrap();
        for args in
            [&[][..], &[&x], &[&whole], &[&x, &wide], &[&x, &short], &[&x, &whole], &[&x, &short, &wide], &[&x, &x]]
        {
            let right = Scalar.forward(&op, args);
            assert_eq!(Simd::default().forward(&op, args).err(), right.clone().err(), "{name} of {args:?}");
            let Ok(output) = right else { continue };
            for (upstream, arg) in [(&filled(DType::F32, &[7]), 0), (&output, args.len())] {
                let refusal = Scalar.backward(&op, args, &output, upstream, arg).err();
                assert_eq!(
                    Simd::default().backward(&op, args, &output, upstream, arg).err(),
                    refusal,
                    "{name} of {args:?}"
                );
            }
        }
    }
}
