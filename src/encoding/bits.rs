//! Counting, searching and combining long runs of bits.
//!
//! These are plain loops. Each is compiled for several generations of vector instructions, and the
//! best that the CPU has is chosen at run time.

/// Compiles a function once for each generation of vector instructions.
macro_rules! vectorized {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512vl+avx512vbmi+avx512vbmi2+avx512vpopcntdq+popcnt",
            "x86_64+avx2+popcnt",
            "x86_64+ssse3+popcnt",
        ))]
        $function
    )*};
}
pub(crate) use vectorized;

/// The bytes of the widest vector, and of a cache line.
const LINE: usize = 64;

/// How to merge one run of bits into another.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Logic {
    And,
    Or,
    Xor,
    /// Set in the left and not in the right.
    LeftOnly,
}

/// Evaluates `$body` with `$apply` bound to a closure, so that each logic gets a loop of its own.
macro_rules! with_logic {
    ($logic:expr, |$apply:ident| $body:expr) => {
        match $logic {
            Logic::And => with_logic!(let $apply = |a, b| a & b; $body),
            Logic::Or => with_logic!(let $apply = |a, b| a | b; $body),
            Logic::Xor => with_logic!(let $apply = |a, b| a ^ b; $body),
            Logic::LeftOnly => with_logic!(let $apply = |a, b| a & !b; $body),
        }
    };
    (let $apply:ident = |$a:ident, $b:ident| $bits:expr; $body:expr) => {{
        let $apply = |$a: u8, $b: u8| $bits;
        $body
    }};
}

vectorized! {
    pub(crate) fn count_ones(bytes: &[u8]) -> u64 {
        // A load that straddles two cache lines costs double.
        let (head, body) = bytes.split_at(bytes.as_ptr().align_offset(LINE).min(bytes.len()));
        let mut count = 0;
        for part in [head, body] {
            let (words, tail) = part.as_chunks::<8>();
            for word in words {
                count += u64::from(u64::from_ne_bytes(*word).count_ones());
            }
            let tail = tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            count += u64::from(tail.count_ones());
        }
        count
    }

    /// Returns the index of the first byte that is not `skipped`.
    pub(crate) fn find_other(bytes: &[u8], skipped: u8) -> Option<usize> {
        // The answer is often at the very start, and the rest is best read on cache lines.
        let mut at = (bytes.as_ptr().align_offset(LINE) % LINE).min(bytes.len());
        if let Some(found) = bytes[..at].iter().position(|&byte| byte != skipped) {
            return Some(found);
        }
        for block in bytes[at..].as_chunks::<{ 8 * LINE }>().0 {
            if block.iter().fold(0, |seen, byte| seen | (byte ^ skipped)) != 0 {
                break;
            }
            at += block.len();
        }
        at += 8 * bytes[at..].as_chunks().0.iter().take_while(|&&word| word == [skipped; 8]).count();
        Some(at + bytes[at..].iter().position(|&byte| byte != skipped)?)
    }

    /// Merges `right` into `left`. Where `right` is shorter, it counts as zeros.
    pub(crate) fn merge(left: &mut [u8], logic: Logic, right: &[u8]) {
        let (shared, rest) = left.split_at_mut(right.len().min(left.len()));
        with_logic!(logic, |apply| {
            shared.iter_mut().zip(right).for_each(|(a, &b)| *a = apply(*a, b));
            rest.iter_mut().for_each(|a| *a = apply(*a, 0));
        });
    }

    /// Appends the merge of `left` and `right`, in one pass. The shorter is padded with zeros.
    pub(crate) fn extend_merged(target: &mut Vec<u8>, left: &[u8], logic: Logic, right: &[u8]) {
        let shared = left.len().min(right.len());
        with_logic!(logic, |apply| {
            target.extend(left.iter().zip(right).map(|(&a, &b)| apply(a, b)));
            target.extend(left[shared..].iter().map(|&a| apply(a, 0)));
            target.extend(right[shared..].iter().map(|&b| apply(0, b)));
        });
    }

    /// Takes in one more source, where `once` has the bits met exactly once and `seen` all met.
    pub(crate) fn tally(once: &mut [u8], seen: &mut [u8], source: &[u8]) {
        for ((once, seen), byte) in once.iter_mut().zip(seen).zip(source) {
            *once = (*once & !byte) | (byte & !*seen);
            *seen |= byte;
        }
    }

    pub(crate) fn extend_inverted(target: &mut Vec<u8>, bytes: &[u8]) {
        target.extend(bytes.iter().map(|byte| !byte));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_do_not_depend_on_alignment() {
        let mut bytes = [0; 700];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        for start in 0..70 {
            for len in [0, 1, 7, 8, 63, 64, 65, 600] {
                let part = &bytes[start..][..len];
                let want: u32 = part.iter().map(|byte| byte.count_ones()).sum();
                assert_eq!(count_ones(part), u64::from(want), "{len} from {start}");
            }
        }
    }

    #[test]
    fn the_odd_byte_is_found_anywhere() {
        for skipped in [0, 0xff] {
            let mut bytes = [skipped; 1200];
            assert_eq!(find_other(&bytes, skipped), None);
            for at in (0..bytes.len()).rev() {
                bytes[at] ^= 4;
                assert_eq!(find_other(&bytes, skipped), Some(at));
            }
        }
    }
}
