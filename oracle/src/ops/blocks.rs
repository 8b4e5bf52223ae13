//! Ops that move blocks of an image into its channels, or out of them.

use super::expr::signed;
use super::record::{Record, Role, Takes};
use crate::primitive::{ConvTranspose, Placement, Primitive, Relation};
use crate::tensor::attrs::attrs;
use crate::tensor::names::keywords;
use crate::tensor::{elements, require, shapes};
use crate::{DType, Invalid, Shape};

keywords! {
    /// How a channel and a place in a block are numbered together.
    pub enum BlockOrder {
        /// The place changes slowest.
        Dcr = "dcr",
        /// The channel changes slowest, as in a pixel shuffle.
        Crd = "crd",
    }
}

attrs! {
    /// The attributes of `depth_to_space` and `space_to_depth`.
    pub struct Blocks {
        /// The side of a block.
        blocksize: i64 = 1,
        /// The order of the channels on the side that has more.
        mode: BlockOrder = BlockOrder::Dcr,
    } requires blocksize
}

impl Blocks {
    fn side_and_image(&self, shape: &[usize]) -> Result<(usize, [usize; 4]), Invalid> {
        let image =
            shape.try_into().map_err(|_| Invalid::new(format!("it takes images of rank 4, not shape {shape:?}")))?;
        Ok((shapes::count("blocksize", self.blocksize, 1)?, image))
    }
}

pub(super) const DEPTH_TO_SPACE: Record<Blocks> = Record::<Blocks>::formula("depth_to_space", "x", |attrs, args| {
    let (side, [batch, depth, height, width]) = attrs.side_and_image(&args[0].shape())?;
    require!(depth.is_multiple_of(side * side), "{depth} channels do not fall into blocks of {side} × {side}");
    let channels = depth / (side * side);
    let blocks = match attrs.mode {
        BlockOrder::Dcr => args[0].reshape(&[batch, side, side, channels, height, width]).permute(&[0, 3, 4, 1, 5, 2]),
        BlockOrder::Crd => args[0].reshape(&[batch, channels, side, side, height, width]).permute(&[0, 1, 4, 2, 5, 3]),
    };
    Ok(vec![blocks.reshape(&[batch, channels, height * side, width * side])])
})
.onnx("DepthToSpace")
.takes(Takes::Anything)
.ranks(4, 4)
.drawn(|attrs, dice, x| {
    attrs.blocksize = if dice.chance(1) { 1 } else { dice.pick(&[2, 2, 3]) };
    x.shape[1].is_multiple_of(attrs.blocksize.pow(2) as usize).then(Vec::new)
});

pub(super) const SPACE_TO_DEPTH: Record<Blocks> = Record::<Blocks>::formula("space_to_depth", "x", |attrs, args| {
    let (side, [batch, channels, height, width]) = attrs.side_and_image(&args[0].shape())?;
    require!(
        height.is_multiple_of(side) && width.is_multiple_of(side),
        "{height} × {width} does not fall into blocks of {side}"
    );
    let order = if attrs.mode == BlockOrder::Dcr { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let blocks = args[0].reshape(&[batch, channels, height / side, side, width / side, side]).permute(&order);
    Ok(vec![blocks.reshape(&[batch, channels.saturating_mul(side * side), height / side, width / side])])
})
.onnx("SpaceToDepth")
.takes(Takes::Anything)
.ranks(4, 4)
.drawn(|attrs, dice, _| {
    attrs.blocksize = if dice.chance(1) { 1 } else { dice.pick(&[2, 2, 3]) };
    Some(Vec::new())
});

attrs! {
    /// The attributes of `col2im`.
    pub struct Col2Im {
        /// The spatial lengths of the result.
        image_shape: Vec<i64> = Vec::new(),
        /// The spatial lengths of a block.
        block_shape: Vec<i64> = Vec::new(),
        /// The steps between blocks. Left out, 1.
        strides: Option<Vec<i64>> = None,
        /// The padding before each spatial axis, then after each. Left out, none.
        pads: Option<Vec<i64>> = None,
        /// The steps between the elements of a block. Left out, 1.
        dilations: Option<Vec<i64>> = None,
    } requires image_shape, block_shape
}

pub(super) const COL2IM: Record<Col2Im> = Record::<Col2Im>::formula("col2im", "x", |attrs, args| {
    let Col2Im { image_shape, block_shape, strides, pads, dilations } = attrs.clone();
    let (image, block) =
        (shapes::counts("image_shape", &image_shape, 1)?, shapes::counts("block_shape", &block_shape, 1)?);
    let windows = Placement { strides: &strides, dilations: &dilations, pads: &pads, auto_pad: Default::default() }
        .sliding(&image, &block, false)?;
    let (counts, taps): (Shape, _) = (windows.iter().map(|windows| windows.count).collect(), elements(&block));
    let [batch, rows, columns] = args[0].shape()[..] else { return Err(Invalid::new("it takes rank 3")) };
    require!(
        rows.is_multiple_of(taps) && columns == elements(&counts),
        "it takes {} columns of blocks of {taps}",
        elements(&counts)
    );
    require!(taps <= 1 << 12, "a block of {taps} elements is over the limit of 4096");
    // A transposed convolution does that, if each of its filters is a block with a single 1.
    let places = [[taps, 1], [1, taps]].map(|shape| args[0].counting(DType::I32, &shape));
    let filters =
        places[0].is(Relation::Equal, places[1]).cast(args[0].dtype()).reshape(&[&[taps, 1], &block[..]].concat());
    let unreached: Shape =
        windows.iter().map(|windows| windows.before + windows.len + windows.after - windows.span()).collect();
    let spread = ConvTranspose {
        strides,
        pads,
        dilations,
        output_padding: Some(signed(&unreached)),
        ..ConvTranspose::default()
    };
    let planes = args[0]
        .reshape(&[&[batch * (rows / taps), taps], &counts[..]].concat())
        .with(Primitive::ConvTranspose(spread), filters);
    Ok(vec![planes.reshape(&[&[batch, rows / taps], &image[..]].concat())])
})
.onnx("Col2Im")
.on(Role::Dividend)
.ranks(3, 3)
.summing()
.drawn(|attrs, dice, x| {
    let taps = dice.divisor(x.shape[1]);
    let (tall, high) = (dice.divisor(taps), dice.divisor(x.shape[2]));
    let (block, counts) = ([tall, taps / tall], [high, x.shape[2] / high]);
    let [strides, dilations, pads] =
        [&[1, 1, 2, 3][..], &[1, 1, 2], &[0, 0, 1]].map(|among| [dice.pick(among), dice.pick(among)]);
    let image = [0, 1].map(|axis| {
        let padded = counts[axis].saturating_sub(1) * strides[axis]
            + (block[axis] - 1) * dilations[axis]
            + 1
            + dice.below(strides[axis]);
        padded.saturating_sub(2 * pads[axis])
    });
    (attrs.image_shape, attrs.block_shape, attrs.pads) =
        (signed(&image), signed(&block), Some(signed(&pads.repeat(2))));
    (attrs.strides, attrs.dilations) = (Some(signed(&strides)), Some(signed(&dilations)));
    Some(Vec::new())
});
