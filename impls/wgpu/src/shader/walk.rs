//! Where one element lies in each of several strided views of one shape.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{record, word};

record! {
    /// An address in each of three operands and in the result. Negative strides wrap around.
    Addresses, read_addresses {
        a,
        b,
        c,
        out,
    }
}

/// The words of an [`Addresses`].
const ADDRESSES: u32 = 4;

/// The addresses of element `unit`.
///
/// At `walk` stand the addresses of the first element and the rank. Then comes each axis, from the
/// last to the first, as its length and its strides.
#[cube]
pub(crate) fn locate(memory: &[u32], walk: u32, unit: u32) -> Addresses {
    let first = read_addresses(memory, walk);
    let mut a = first.a;
    let mut b = first.b;
    let mut c = first.c;
    let mut out = first.out;
    let mut rest = unit;
    for axis in 0..word(memory, walk + ADDRESSES) {
        let entry = walk + (axis + 1) * (ADDRESSES + 1);
        let len = word(memory, entry);
        let strides = read_addresses(memory, entry + 1);
        let above = rest / len;
        let index = rest - above * len;
        a += index * strides.a;
        b += index * strides.b;
        c += index * strides.c;
        out += index * strides.out;
        rest = above;
    }
    Addresses { a, b, c, out }
}
