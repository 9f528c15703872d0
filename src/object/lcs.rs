//! The longest common subsequence of two strings.
//!
//! The classic table of lengths rises by 0 or 1 from each cell to the next in its row. So a row is
//! kept as one bit a cell, clear where it rises, and 64 cells are computed by one addition (the
//! method of Allison and Dix, in Hyyrö's form).

/// A stretch that both strings share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub a_start: usize,
    pub b_start: usize,
    pub len: usize,
}

/// Returns the length of the longest common subsequence.
pub(crate) fn len(a: &[u8], b: &[u8]) -> usize {
    let last_row = for_each_row(a, b, |_| {});
    last_row.iter().map(|word| word.count_zeros() as usize).sum()
}

/// Returns the stretches of the subsequence that Redis picks among equally long ones, last first.
pub(crate) fn runs(a: &[u8], b: &[u8]) -> Vec<Run> {
    let words = b.len().div_ceil(64);
    let mut table = Vec::with_capacity(a.len() * words);
    for_each_row(a, b, |row| table.extend_from_slice(row));

    let mut runs = Vec::new();
    let (mut i, mut j) = (a.len(), b.len());
    while i > 0 && j > 0 {
        let len = a[..i].iter().rev().zip(b[..j].iter().rev()).take_while(|(x, y)| x == y).count();
        if len > 0 {
            (i, j) = (i - len, j - len);
            runs.push(Run { a_start: i, b_start: j, len });
        } else if table[(i - 1) * words + (j - 1) / 64] >> ((j - 1) % 64) & 1 == 0 {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    runs
}

/// Computes the row for each byte of `a`, and returns the last.
fn for_each_row(a: &[u8], b: &[u8], mut visit: impl FnMut(&[u64])) -> Vec<u64> {
    let words = b.len().div_ceil(64);

    // Each distinct byte of `a` gets a mask of where `b` has it. Mask 0 takes all other bytes.
    let (mut mask_of, mut mask_count) = ([0_u16; 256], 1);
    for &byte in a {
        if mask_of[usize::from(byte)] == 0 {
            mask_of[usize::from(byte)] = mask_count;
            mask_count += 1;
        }
    }
    let mask_start = |byte: u8| usize::from(mask_of[usize::from(byte)]) * words;
    let mut masks = vec![0_u64; usize::from(mask_count) * words];
    for (at, &byte) in b.iter().enumerate() {
        masks[mask_start(byte) + at / 64] |= 1 << (at % 64);
    }

    let mut row = vec![u64::MAX; words];
    for &byte in a {
        let mut carry = 0;
        for (word, mask) in row.iter_mut().zip(&masks[mask_start(byte)..]) {
            let sum = u128::from(*word) + u128::from(*word & mask) + carry;
            (*word, carry) = (sum as u64 | (*word & !mask), sum >> 64);
        }
        visit(&row);
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    fn len_by_table(a: &[u8], b: &[u8]) -> usize {
        let mut row = vec![0; b.len() + 1];
        for x in a {
            let above = row.clone();
            for (j, y) in b.iter().enumerate() {
                row[j + 1] = if x == y { above[j] + 1 } else { row[j].max(above[j + 1]) };
            }
        }
        row[b.len()]
    }

    #[test]
    fn the_runs_are_common_and_as_long_as_can_be() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let [a, b] =
                [(); 2].map(|()| (0..rng.u8(..200)).map(|_| rng.u8(..4)).collect::<Vec<_>>());
            let (want, runs) = (len_by_table(&a, &b), runs(&a, &b));
            assert_eq!(len(&a, &b), want);
            assert_eq!(runs.iter().map(|run| run.len).sum::<usize>(), want);
            for run in runs {
                assert_eq!(a[run.a_start..][..run.len], b[run.b_start..][..run.len]);
            }
        }
    }

    #[test]
    fn a_tie_keeps_the_later_byte_of_the_first_string() {
        assert_eq!(runs(b"ab", b"ba"), [Run { a_start: 1, b_start: 0, len: 1 }]);
    }
}
