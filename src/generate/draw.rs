//! Choices, read from bytes.

use fastrand::Rng;

use crate::Shape;

/// The source of every choice.
pub(super) struct Draw<'a> {
    bytes: &'a [u8],
    /// Seeded from the bytes. It gives tensor data, and the choices after the bytes have run out.
    pub bulk: Rng,
    /// Where cases are to differ only in their data, this gives those choices in the place of `bulk`.
    structure: Option<Rng>,
    /// For how a case is run and whether it is a chain, so that neither changes any other choice.
    pub aside: Rng,
}

impl<'a> Draw<'a> {
    /// The first eight bytes are the seed.
    pub fn new(bytes: &'a [u8]) -> Self {
        let (seed, bytes) = bytes.split_first_chunk().unwrap_or((&[0; 8], &[]));
        Self { bytes, ..Self::seeded(u64::from_le_bytes(*seed)) }
    }

    pub fn seeded(seed: u64) -> Self {
        Self { bytes: &[], bulk: Rng::with_seed(seed), structure: None, aside: Rng::with_seed(!seed) }
    }

    /// The same choices with the data of this number.
    pub fn with_data_set(self, number: u64) -> Self {
        let bulk = Rng::with_seed(super::mix(self.bulk.get_seed(), number));
        Self { structure: Some(self.bulk), bulk, ..self }
    }

    /// Until [`Draw::resume`], choices are part of the data.
    pub fn pause(&mut self) -> Option<(&'a [u8], Rng)> {
        self.structure.take().map(|structure| (std::mem::take(&mut self.bytes), structure))
    }

    pub fn resume(&mut self, paused: Option<(&'a [u8], Rng)>) {
        if let Some((bytes, structure)) = paused {
            (self.bytes, self.structure) = (bytes, Some(structure));
        }
    }

    #[inline]
    fn spare(&mut self) -> &mut Rng {
        self.structure.as_mut().unwrap_or(&mut self.bulk)
    }

    /// A number in `0..count`; 0 if there is none.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        if count <= 1 {
            return 0;
        }
        if let Some((pair, rest)) = self.bytes.split_first_chunk() {
            self.bytes = rest;
            if count <= 1 << 12 {
                return (usize::from(u16::from_be_bytes(*pair)) * count) >> 16;
            }
        }
        self.spare().u64(..count as u64) as usize
    }

    /// A number in `low..=high`; `low` if there is none.
    #[inline]
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below((high + 1).saturating_sub(low))
    }

    pub fn signed(&mut self, low: i64, high: i64) -> i64 {
        low + self.below((high - low + 1).max(0) as usize) as i64
    }

    pub fn real(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.below(1 << 12) as f64 + self.spare().f64()) / 4096.0
    }

    /// True this many times in a hundred. Zero bytes give false, and so a plain case.
    #[inline]
    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) + percent >= 100
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Any one of the items, if there is one.
    pub fn among<T>(&mut self, mut items: impl Iterator<Item = T> + Clone) -> Option<T> {
        let at = self.below(items.clone().count());
        items.nth(at)
    }

    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let mut left = self.below(items.iter().map(|item| item.0).sum());
        for &(weight, item) in items {
            if left < weight {
                return item;
            }
            left -= weight;
        }
        items[0].1
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for at in 0..items.len() {
            items.swap(at, self.between(at, items.len() - 1));
        }
    }

    /// `count` of the axes below `rank`, in order.
    pub fn subset(&mut self, rank: usize, count: usize) -> Shape {
        let mut axes: Shape = (0..rank).collect();
        while axes.len() > count {
            axes.remove(self.below(axes.len()));
        }
        axes
    }

    /// The value, or one of its two neighbours.
    pub fn beside(&mut self, value: f32) -> f32 {
        // The neighbours of zero are subnormal, which says nothing about rounding.
        if value == 0.0 { value } else { self.pick(&[value, value.next_up(), value.next_down()]) }
    }
}
