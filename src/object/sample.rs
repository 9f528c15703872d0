//! Picking several of a collection's elements at random.

use super::Limits;
use crate::encoding::rng::Rng;
use crate::encoding::table::{Entry, Table};
use crate::error::{Error, Result};

/// What a pick counts for at least. That allows about a million, which hold a lock for tens of
/// milliseconds; a caller's number alone must not hold it for seconds.
const LEAST_PICK_BYTES: usize = 512;

/// Refuses so many picks with repeats that the result would pass the size limit.
pub(crate) fn check_repeats(limits: &Limits, count: usize) -> Result<()> {
    check_bytes(limits, count.saturating_mul(LEAST_PICK_BYTES))
}

/// Refuses picks with repeats once their bytes pass 512 MiB, or the string limit if that is more.
pub(crate) fn check_bytes(limits: &Limits, bytes: usize) -> Result<()> {
    let limit = limits.max_string_bytes.max(512 << 20);
    if bytes > limit { Err(Error::TooLarge { limit }) } else { Ok(()) }
}

/// Collects up to `count` picks, unless they would pass the size limit.
pub(crate) fn repeating<T>(
    limits: &Limits,
    count: usize,
    pick: impl FnMut() -> Option<T>,
    bytes_of: impl Fn(&T) -> usize,
) -> Result<Vec<T>> {
    check_repeats(limits, count)?;
    let (mut picks, mut bytes) = (Vec::with_capacity(count), 0);
    for pick in std::iter::from_fn(pick).take(count) {
        bytes += bytes_of(&pick);
        check_bytes(limits, bytes)?;
        picks.push(pick);
    }
    Ok(picks)
}

/// Picks `count` of `items`, or all if there are fewer, and keeps their order. Takes O(N) time.
pub(crate) fn among<T>(
    items: impl Iterator<Item = T>,
    len: usize,
    count: usize,
    rng: &mut Rng,
) -> impl Iterator<Item = T> {
    let (mut left, mut wanted) = (len, count.min(len));
    let picks = items.filter(move |_| {
        let is_picked = wanted == left || rng.below(left) < wanted;
        (left, wanted) = (left - 1, wanted - usize::from(is_picked));
        is_picked
    });
    picks.take(count)
}

/// Picks `count` different entries, or all if there are fewer. Takes O(`count`) expected time.
pub(crate) fn distinct<'a, T>(
    table: &'a Table<T>,
    count: usize,
    rng: &mut Rng,
) -> Vec<Entry<'a, T>> {
    let mut picks = Vec::with_capacity(count.min(table.len()));
    if count >= table.len() / 8 {
        picks.extend(among(table.iter(), table.len(), count, rng));
        return picks;
    }
    // No two entries have their keys at one address.
    let mut seen = ahash::AHashSet::with_capacity(count);
    while picks.len() < count {
        let pick = table.random(rng).map(|(_, entry)| entry);
        picks.extend(pick.filter(|entry| seen.insert(entry.key().as_ptr())));
    }
    picks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_has_the_same_chance() {
        let (mut rng, mut times) = (Rng::new(Some(1)), [0; 10]);
        for _ in 0..10_000 {
            among(0..10, 10, 3, &mut rng).for_each(|item| times[item] += 1);
        }
        assert_eq!(times.iter().sum::<u32>(), 30_000);
        assert!(times.iter().all(|times| (2800..3200).contains(times)), "{times:?}");
    }
}
