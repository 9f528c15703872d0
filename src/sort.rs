//! Sorting by a number, with one copy of the sorting code for all types.
//!
//! The standard library's sorts are compiled again for each type and comparison, at about 15 kB
//! and a third of a second of build time each.

use smallvec::SmallVec;

/// Sorts `items` by `key`. Those with equal keys keep their order.
pub(crate) fn by_key<T: Clone>(items: &mut [T], key: impl Fn(&T) -> u64) {
    if items.is_sorted_by_key(&key) {
        return;
    }
    if let [first, second] = items {
        return std::mem::swap(first, second);
    }
    let mut order = SmallVec::<[u128; 16]>::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        order.push(u128::from(key(item)) << 64 | index as u128);
    }
    order.sort_unstable();
    let unsorted = items.to_vec();
    for (item, &keyed) in items.iter_mut().zip(&order) {
        *item = unsorted[keyed as u64 as usize].clone();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_a_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut items: Vec<_> = (0..len).map(|at| (rng.u64(..9) << 60, at)).collect();
            let mut want = items.clone();
            want.sort_by_key(|item| item.0);
            super::by_key(&mut items, |item| item.0);
            assert_eq!(items, want);
        }
    }
}
