//! [`BitOp`]: making one bitmap out of several.

use crate::encoding::bits::{self, Logic};
use crate::error::{Error, Result};

/// The result is made a block at a time, so that it stays in the nearest cache while each source
/// is merged into it.
const BLOCK: usize = 16 << 10;

/// Which bits are set in a bitmap that is made from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BitOp {
    /// Those set in every source.
    And,
    /// Those set in any source.
    Or,
    /// Those set in an odd number of sources.
    Xor,
    /// Those clear in the source, of which there is exactly one.
    Not,
    /// Those set in the first source and in no other. It takes at least two sources.
    #[doc(alias = "DIFF")]
    OnlyFirst,
    /// Those clear in the first source and set in another. It takes at least two sources.
    #[doc(alias = "DIFF1")]
    OnlyOthers,
    /// Those set in the first source and in another. It takes at least two sources.
    #[doc(alias = "ANDOR")]
    FirstAndAnother,
    /// Those set in exactly one source.
    #[doc(alias = "ONE")]
    ExactlyOne,
}

impl BitOp {
    /// Checks that the operation makes sense for this many sources.
    pub(crate) fn check(self, sources: usize) -> Result<()> {
        let complaint = match (self, sources) {
            (Self::Not, 0 | 2..) => "this bit operation takes exactly one source",
            (Self::OnlyFirst | Self::OnlyOthers | Self::FirstAndAnother, ..2) => {
                "this bit operation takes at least two sources"
            }
            (_, 0) => "a bit operation takes at least one source",
            _ => return Ok(()),
        };
        Err(Error::InvalidArgument(complaint))
    }

    /// Combines sources that passed [`check`](Self::check). Shorter ones are padded with zeros.
    pub(crate) fn apply(self, sources: &[&[u8]]) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let mut result = Vec::with_capacity(len);
        let (first, others) = (sources[0], &sources[1..]);
        let mut scratch = Vec::new();
        for start in (0..len).step_by(BLOCK) {
            let mut block = Block { result: &mut result, start, len: BLOCK.min(len - start) };
            match self {
                Self::And => block.fold(Logic::And, sources),
                Self::Or => block.fold(Logic::Or, sources),
                Self::Xor => block.fold(Logic::Xor, sources),
                Self::Not => bits::extend_inverted(block.result, block.part_of(first)),
                Self::OnlyFirst => block.fold(Logic::LeftOnly, sources),
                Self::OnlyOthers => block.union_then(others, Logic::LeftOnly, first),
                Self::FirstAndAnother => block.union_then(others, Logic::And, first),
                Self::ExactlyOne => block.exactly_one(sources, &mut scratch),
            }
        }
        result
    }
}

/// The next stretch of the result, which each method appends.
struct Block<'a> {
    result: &'a mut Vec<u8>,
    start: usize,
    len: usize,
}

impl Block<'_> {
    fn part_of<'s>(&self, source: &'s [u8]) -> &'s [u8] {
        &source[self.start.min(source.len())..source.len().min(self.start + self.len)]
    }

    fn merge(&mut self, logic: Logic, source: &[u8]) {
        let part = self.part_of(source);
        bits::merge(&mut self.result[self.start..], logic, part);
    }

    fn fold(&mut self, logic: Logic, sources: &[&[u8]]) {
        let first = self.part_of(sources[0]);
        match sources.get(1).map(|second| self.part_of(second)) {
            Some(second) => bits::extend_merged(self.result, first, logic, second),
            None => self.result.extend_from_slice(first),
        }
        self.result.resize(self.start + self.len, 0);
        sources.iter().skip(2).for_each(|source| self.merge(logic, source));
    }

    fn union_then(&mut self, sources: &[&[u8]], logic: Logic, last: &[u8]) {
        if let [only] = sources {
            return self.fold(logic, &[only, last]);
        }
        self.fold(Logic::Or, sources);
        self.merge(logic, last);
    }

    fn exactly_one(&mut self, sources: &[&[u8]], seen: &mut Vec<u8>) {
        let (pair, rest) = sources.split_at(sources.len().min(2));
        self.fold(Logic::Xor, pair);
        if rest.is_empty() {
            return;
        }
        seen.clear();
        bits::extend_merged(seen, self.part_of(pair[0]), Logic::Or, self.part_of(pair[1]));
        seen.resize(self.len, 0);
        for source in rest {
            let part = self.part_of(source);
            bits::tally(&mut self.result[self.start..], seen, part);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_follows_its_truth_table() {
        use BitOp::*;

        let mut rng = fastrand::Rng::with_seed(1);
        let all =
            [70, BLOCK + 9, 0, 300].map(|len| (0..len).map(|_| rng.u8(..)).collect::<Vec<_>>());
        for op in [And, Or, Xor, Not, OnlyFirst, OnlyOthers, FirstAndAnother, ExactlyOne] {
            for count in (0..=all.len()).filter(|&count| op.check(count).is_ok()) {
                let sources: Vec<&[u8]> = all[..count].iter().map(Vec::as_slice).collect();
                let result = op.apply(&sources);
                assert_eq!(Some(result.len()), sources.iter().map(|source| source.len()).max());
                for at in (0..result.len() as u64 * 8).filter(|at| at < &2500 || at % 61 == 0) {
                    let get = |bytes| super::super::get(bytes, at);
                    let (first, ones) =
                        (get(sources[0]), sources.iter().filter(|s| get(s)).count());
                    let want = match op {
                        And => ones == count,
                        Or => ones > 0,
                        Xor => ones % 2 == 1,
                        Not => !first,
                        OnlyFirst => first && ones == 1,
                        OnlyOthers => !first && ones > 0,
                        FirstAndAnother => first && ones > 1,
                        ExactlyOne => ones == 1,
                    };
                    assert_eq!(get(&result), want, "{op:?} of {count}, bit {at}");
                }
            }
        }
    }
}
