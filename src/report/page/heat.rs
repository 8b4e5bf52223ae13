//! The expected tensor, the actual one and their difference as heat maps.
//!
//! Cells hold their numbers and wrong ones are marked, so nothing rests on colour. A tensor that is
//! too large for that is drawn whole in blocks, above the cells around its worst element.

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};

use super::grouped;
use super::layout::Layout;
use crate::internal::{number, unravel};
use crate::report::comparison::Comparison;
use crate::report::escape::plain;
use crate::{DType, Finding, Tensor};

/// The most rows and columns of cells, and of blocks.
const CELLS: (usize, usize) = (8, 6);
const BLOCKS: (usize, usize) = (24, 48);
/// The shades on each side of zero.
const SHADES: f64 = 4.0;
/// A number with more characters is cut short in its cell. The cell's tooltip has it whole.
const WIDEST: usize = 9;

struct Map<'a> {
    title: &'static str,
    caption: String,
    tensor: &'a Tensor,
    /// The dtype whose digits are shown.
    dtype: DType,
    /// The magnitude that gets the strongest shade.
    scale: f64,
    /// For each element, whether to mark it. Empty for none.
    wrong: &'a [bool],
}

pub(super) fn maps(finding: &Finding, comparison: &Comparison) -> Markup {
    let Comparison { name, dtype, right, actual } = comparison;
    let pair = right.as_ref().zip(actual.as_ref()).filter(|((right, _), actual)| right.shape() == actual.shape());
    let (difference, wrong) = pair.map(|((right, bounds), actual)| compare(right, bounds, actual)).unzip();
    let (right, wrong) = (right.as_ref().map(|(right, _)| right), wrong.unwrap_or_default());
    // One outlier in the answer must not wash out the rest.
    let scale = right.into_iter().chain(actual).map(largest).find(|&scale| scale > 0.0).unwrap_or(1.0);
    let spec = |tensor: &Tensor| format!("{dtype}{:?}", tensor.shape());
    let maps = [
        right.map(|tensor| Map { title: "Expected", caption: spec(tensor), tensor, dtype: *dtype, scale, wrong: &[] }),
        actual.as_ref().map(|tensor| Map {
            title: "Actual",
            caption: spec(tensor),
            tensor,
            dtype: *dtype,
            scale,
            wrong: &wrong,
        }),
        difference.as_ref().map(|tensor| {
            let dtype = if *dtype == DType::F64 || !dtype.is_float() { DType::F64 } else { DType::F32 };
            Map {
                title: "Difference",
                caption: "actual − expected".into(),
                tensor,
                dtype,
                scale: largest(tensor),
                wrong: &wrong,
            }
        }),
    ];
    let maps: Vec<Map> = maps.into_iter().flatten().collect();
    let worst = right.and_then(|right| finding.worst_position(right.shape()));
    let centre = worst.or(wrong.iter().position(|&is_wrong| is_wrong)).unwrap_or(0);
    let marked = wrong.iter().filter(|&&is_wrong| is_wrong).count();
    let has_choices = finding.fault.mismatch.as_ref().is_some_and(|mismatch| mismatch.wrong < marked);
    html! {
        h4 { (plain(name)) }
        div.maps { @for map in &maps { (map.figure(centre)) } }
        p.quiet.legend {
            @if actual.is_none() && finding.fault.mismatch.is_some() { "The actual tensor was not kept. " }
            @if marked > 0 {
                "✗ marks " (grouped(marked as u64)) " of " (grouped(wrong.len() as u64)) " as outside the bound. "
            }
            @if has_choices { "The case has several right answers, so some of those may be right too. " }
            @if maps.iter().any(Map::is_large) {
                "Each picture is the whole tensor, with dots on wrong parts and a frame around the cells below it."
            }
        }
    }
}

/// Actual minus expected, and where that is outside the bound.
fn compare(right: &Tensor, bounds: &Tensor, actual: &Tensor) -> (Tensor, Vec<bool>) {
    let integers = right.as_slice::<i64>().zip(actual.as_slice::<i64>());
    let difference = |at: usize| match (integers, right.get(at), actual.get(at)) {
        (Some((right, actual)), ..) => (i128::from(actual[at]) - i128::from(right[at])) as f64,
        (None, right, actual) if right == actual || (right.is_nan() && actual.is_nan()) => 0.0,
        (None, right, actual) => actual - right,
    };
    let values: Vec<f64> = (0..right.len()).map(difference).collect();
    let is_wrong =
        |(at, value): (usize, &f64)| bounds.get(at).is_finite() && (value.is_nan() || value.abs() > bounds.get(at));
    let wrong = values.iter().enumerate().map(is_wrong).collect();
    (Tensor::new(right.shape(), values), wrong)
}

fn largest(tensor: &Tensor) -> f64 {
    (0..tensor.len()).map(|at| tensor.get(at).abs()).filter(|size| size.is_finite()).fold(0.0, f64::max)
}

/// The first digits of a long number, with its exponent.
fn shortened(value: f64, text: &str) -> String {
    if text.len() <= WIDEST {
        return text.to_owned();
    }
    let text = if (0.01..1e5).contains(&value.abs()) { text.to_owned() } else { format!("{value:e}") };
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let kept = WIDEST - 1 - exponent.len().min(3);
    if digits.len() <= kept { text.clone() } else { format!("{}…{exponent}", &digits[..kept]) }
}

impl Map<'_> {
    fn is_large(&self) -> bool {
        let layout = Layout::of(self.tensor.shape());
        !self.tensor.is_empty() && (layout.rows > CELLS.0 || layout.columns > CELLS.1)
    }

    fn is_wrong(&self, at: usize) -> bool {
        self.wrong.get(at) == Some(&true)
    }

    /// The class of a value's shade.
    fn shade(&self, value: f64) -> String {
        // Only what is under a hundredth of the scale looks like zero.
        let step = ((value.abs() / self.scale - 0.01) * SHADES).ceil().clamp(0.0, SHADES);
        match value {
            _ if !value.is_finite() => "odd".to_owned(),
            _ if value == 0.0 || step == 0.0 => "zero".to_owned(),
            ..0.0 => format!("n{step}"),
            _ => format!("p{step}"),
        }
    }

    fn text(&self, at: usize) -> String {
        if self.tensor.dtype().is_float() { number(self.tensor.get(at), self.dtype) } else { self.tensor.show(at) }
    }

    fn figure(&self, centre: usize) -> Markup {
        let layout = Layout::of(self.tensor.shape());
        html! {
            figure {
                figcaption { b { (self.title) } " " span.quiet { (self.caption) } }
                @if self.tensor.is_empty() { p.empty { "no elements" } } @else {
                    @let centre = centre.min(self.tensor.len() - 1);
                    @if self.is_large() { (self.blocks(&layout, centre)) }
                    (self.cells(&layout, centre))
                }
            }
        }
    }

    fn cells(&self, layout: &Layout, centre: usize) -> Markup {
        let (rows, columns) = layout.window(centre, CELLS);
        let has_labels = layout.shape.len() > 1;
        html! {
            div.scroll {
                table.heat {
                    @if !layout.shape.is_empty() {
                        tr { @if has_labels { th {} } @for column in columns.clone() { th scope="col" { (column) } } }
                    }
                    @for row in rows {
                        tr {
                            @if has_labels { th scope="row" { (layout.row_label(row)) } }
                            @for column in columns.clone() { (self.cell(row * layout.columns + column)) }
                        }
                    }
                }
            }
        }
    }

    fn cell(&self, at: usize) -> Markup {
        let (value, text) = (self.tensor.get(at), self.text(at));
        let short = if self.tensor.dtype().is_float() { shortened(value, &text) } else { text.clone() };
        let title = format!("{:?} = {text}", &unravel(at, self.tensor.shape())[..]);
        html! { td.(self.shade(value)).wrong[self.is_wrong(at)] title=(title) { (short) } }
    }

    /// The whole tensor. A block has the shade of its largest element, and a dot if any in it is wrong.
    fn blocks(&self, layout: &Layout, centre: usize) -> Markup {
        let (tall, wide) = (layout.rows.div_ceil(BLOCKS.0), layout.columns.div_ceil(BLOCKS.1));
        let (height, width) = (layout.rows.div_ceil(tall), layout.columns.div_ceil(wide));
        let mut blocks = vec![(0.0f64, false); height * width];
        for at in 0..self.tensor.len() {
            let block = &mut blocks[at / layout.columns / tall * width + at % layout.columns / wide];
            let value = self.tensor.get(at);
            // NaN is the largest in this order.
            block.0 = if value.abs().total_cmp(&block.0.abs()).is_gt() { value } else { block.0 };
            block.1 |= self.is_wrong(at);
        }
        let (mut shades, mut dots) = (BTreeMap::<String, String>::new(), String::new());
        for (at, &(value, is_wrong)) in blocks.iter().enumerate() {
            let (x, y) = (at % width, at / width);
            _ = write!(shades.entry(self.shade(value)).or_default(), "M{x} {y}h1v1h-1z");
            if is_wrong {
                _ = write!(dots, "M{x}.5 {y}.5h0");
            }
        }
        let (rows, columns) = layout.window(centre, CELLS);
        let (top, bottom) = (rows.start / tall, rows.end.div_ceil(tall));
        let (left, right) = (columns.start / wide, columns.end.div_ceil(wide));
        // Few rows or columns are stretched, so that the picture is no hairline.
        let size = format!("width:{}px;height:{}px", (width * 24).min(288), (height * 6).max(18));
        html! {
            svg.blocks viewBox={ "0 0 " (width) " " (height) } preserveAspectRatio="none" style=(size) role="img"
                aria-label={ (self.title) ", " (layout.rows) " rows of " (layout.columns) } {
                @for (shade, path) in &shades { path class=(shade) d=(path) {} }
                path.dots d=(dots) {}
                path.frame d={ "M" (left) " " (top) "H" (right) "V" (bottom) "H" (left) "z" } {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_number_keeps_its_size() {
        let short = |value: f64| shortened(value, &number(value, DType::F64));
        let values = [0.25, -1.0 / 3.0, 1.0 / 3e4, 1e12, -2e200 / 3.0];
        assert_eq!(values.map(short), ["0.25", "-0.33333…", "3.333…e-5", "1e12", "-6.66…e199"]);
    }

    #[test]
    fn only_what_is_outside_its_bound_is_marked() {
        let (nan, inf) = (f64::NAN, f64::INFINITY);
        let rows = [
            (1.0, 0.1, 1.05, false),
            (1.0, 0.1, 1.2, true),
            (nan, 0.0, nan, false),
            (inf, 0.0, inf, false),
            (inf, 0.0, -inf, true),
            (1.0, 0.1, nan, true),
            (nan, 0.0, 1.0, true),
            (1.0, inf, 7.0, false),
        ];
        for (right, bound, actual, is_wrong) in rows {
            let [right, bound, actual] = [right, bound, actual].map(|value| Tensor::new(&[], vec![value]));
            assert_eq!(compare(&right, &bound, &actual).1, [is_wrong], "{right:?} {actual:?}");
        }
        let [right, actual] = [i64::MAX - 1, i64::MAX].map(|value| Tensor::new(&[], vec![value]));
        assert_eq!(compare(&right, &Tensor::new(&[], vec![0.0]), &actual).0.get(0), 1.0);
    }
}
