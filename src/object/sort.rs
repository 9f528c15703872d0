//! The order that `SORT` puts elements in, and its patterns.
//!
//! Each element gets a 64-bit rank that orders as it does, or else ties. So most comparisons are of
//! two integers, in an array that is compact enough to stay in the cache.

use std::cmp::Ordering;
use std::ops::Range;

use crate::c_string::until_nul;
use crate::error::{Error, Result};
use crate::number;
use crate::value::Value;

/// What a pattern names for an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pattern<'a> {
    Element,
    Nothing,
    /// The string at `before + element + after`, or a field of the hash there.
    Key {
        before: &'a [u8],
        after: &'a [u8],
        field: Option<&'a [u8]>,
    },
}

impl<'a> Pattern<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        // Redis: the marks are looked for only up to the first zero byte.
        let visible = until_nul(text);
        let Some(star) = memchr::memchr(b'*', visible) else {
            return if visible == b"#" { Self::Element } else { Self::Nothing };
        };
        let (before, after) = (&text[..star], &text[star + 1..]);
        match visible[star + 1..].windows(3).position(|three| three.starts_with(b"->")) {
            Some(arrow) => {
                Self::Key { before, after: &after[..arrow], field: Some(&after[arrow + 2..]) }
            }
            None => Self::Key { before, after, field: None },
        }
    }

    pub(crate) fn names_keys(&self) -> bool {
        matches!(self, Self::Key { .. })
    }
}

/// A rank, and the index of its element.
type Ranked = (u64, usize);

/// Returns a window of the elements, in the order of their weights as numbers, then of their bytes.
pub(crate) fn by_number<'a>(
    elements: &[Value],
    weight: impl Fn(usize) -> Option<&'a [u8]>,
    window: Range<usize>,
    descending: bool,
) -> Result<Vec<Value>> {
    let mut ranked = Vec::with_capacity(elements.len());
    for index in 0..elements.len() {
        let number =
            weight(index).map_or(Some(0.0), number::parse_f64).ok_or_else(|| Error::NotAFloat)?;
        // Adding zero turns -0 into 0.
        let bits = (number + 0.0).to_bits();
        ranked.push((if number < 0.0 { !bits } else { bits | 1 << 63 }, index));
    }
    Ok(pick(elements, ranked, &|a, b| elements[a].cmp(&elements[b]), window, descending))
}

/// Returns a window of the elements, in the order of their weights' bytes. Ties keep their order.
pub(crate) fn by_bytes<'a>(
    elements: &[Value],
    weight: impl Fn(usize) -> Option<&'a [u8]>,
    window: Range<usize>,
    descending: bool,
) -> Vec<Value> {
    // Bytes that all weights start with say nothing about their order.
    let mut weights = (0..elements.len()).filter_map(&weight);
    let first = weights.next().unwrap_or_default();
    let shared = weights.fold(first.len(), |shared, other| {
        first[..shared].iter().zip(other).take_while(|(a, b)| a == b).count()
    });
    let rank = |bytes: &[u8]| {
        let (mut prefix, rest) = ([0; 8], &bytes[shared..bytes.len().min(shared + 8)]);
        crate::bytes::copy(&mut prefix[..rest.len()], rest);
        u64::from_be_bytes(prefix)
    };
    let ranked = (0..elements.len()).map(|index| (weight(index).map_or(0, rank), index)).collect();
    pick(elements, ranked, &|a, b| weight(a).cmp(&weight(b)), window, descending)
}

/// Sorts no more than it takes to know the window. `break_tie` compares two indexes of one rank.
fn pick(
    elements: &[Value],
    mut ranked: Vec<Ranked>,
    break_tie: &dyn Fn(usize, usize) -> Ordering,
    window: Range<usize>,
    descending: bool,
) -> Vec<Value> {
    if window.is_empty() {
        return Vec::new();
    }
    if descending {
        ranked.iter_mut().for_each(|(rank, _)| *rank = !*rank);
    }
    let compare = |&(rank_a, a): &Ranked, &(rank_b, b): &Ranked| {
        let tie = || if descending { break_tie(b, a) } else { break_tie(a, b) }.then(a.cmp(&b));
        rank_a.cmp(&rank_b).then_with(tie)
    };
    if window.end < ranked.len() {
        ranked.select_nth_unstable_by(window.end, compare);
    }
    if window.start > 0 {
        ranked[..window.end].select_nth_unstable_by(window.start, compare);
    }
    let wanted = &mut ranked[window];
    wanted.sort_unstable_by_key(|&(rank, _)| rank);
    wanted.chunk_by_mut(|a, b| a.0 == b.0).for_each(|tied| tied.sort_unstable_by(compare));
    wanted.iter().map(|&(_, index)| elements[index].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrow_needs_a_star_before_it_and_a_field_after() {
        let key = |before, after, field| Pattern::Key { before, after, field };
        assert_eq!(Pattern::new(b"a*b*->c->d"), key(b"a", b"b*", Some(b"c->d")));
        assert_eq!(Pattern::new(b"a->*->"), key(b"a->", b"->", None));
        assert_eq!(Pattern::new(b"a\0*"), Pattern::Nothing);
    }

    #[test]
    fn every_window_is_a_slice_of_the_whole_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        let elements: Vec<Value> =
            (0..24).map(|_| format!("{}.0000000{}", rng.i8(-2..3), rng.u8(..3)).into()).collect();
        let weight = |index: usize| Some(&*elements[index]);
        let (mut as_bytes, mut as_numbers) = (elements.clone(), elements.clone());
        as_bytes.sort();
        as_numbers.sort_by(|a, b| a.parse::<f64>().unwrap().total_cmp(&b.parse().unwrap()));
        for descending in [false, true] {
            for window in (0..=24).flat_map(|end| (0..=end).map(move |start| start..end)) {
                let sorted = by_bytes(&elements, weight, window.clone(), descending);
                assert_eq!(sorted, as_bytes[window.clone()]);
                let sorted = by_number(&elements, weight, window.clone(), descending).unwrap();
                assert_eq!(sorted, as_numbers[window]);
            }
            as_bytes.reverse();
            as_numbers.reverse();
        }
    }
}
