//! Spoils well-formed commands, and keeps back those that Redis would not survive.

use super::Generator;
use crate::grammar::Command;
use crate::support::words::{self, Words, listed, number, position};

impl Generator<'_> {
    /// Drops, repeats, reorders or replaces arguments.
    pub(super) fn spoil(&mut self, command: &Command, mut words: Words) -> Words {
        if listed("DEBUG CONFIG|SET CONFIG|GET COMMAND COMMAND|INFO", &command.name)
            || command.name.contains("GETKEYS")
        {
            // Their arguments name further commands and settings, of which keyloft has only some.
            return words;
        }
        let first = command.name.split(' ').count();
        for _ in 0..self.pick(&[1, 1, 1, 2, 3]) {
            if words.len() == first {
                words.push(self.odd());
                continue;
            }
            let [here, there] = [0; 2].map(|_| self.rng.usize(first..words.len()));
            match self.rng.u8(..100) {
                0 => words[first - 1] = b"no-such".into(),
                1..12 => drop(words.remove(here)),
                12..20 => words.truncate(here),
                20..28 => words.insert(here, words[there].clone()),
                28..34 => words.swap(here, there),
                34..42 => words[here.min(there)..].rotate_left(here.abs_diff(there)),
                42..46 => words.push(self.odd()),
                46..72 => words[here] = self.odd(),
                _ => {
                    // The options of a second spelling: repeated, conflicting or out of place.
                    let other = self.spell(command);
                    let from = self.rng.usize(first..=other.len());
                    let to = if self.rng.bool() { other.len() } else { other.len().min(from + 2) };
                    let at = if self.rng.bool() { words.len() } else { here };
                    words.splice(at..at, other[from..to].iter().cloned());
                }
            }
        }
        words
    }
}

/// Whether Redis answers this promptly, and by nothing but its data and the frozen clock.
pub fn is_safe(words: &Words, now_ms: u64) -> bool {
    let after = |option| {
        let rest = &words[position(words, option).unwrap_or(words.len())..];
        rest.iter().filter_map(|word| number::<i64>(word)).collect::<Vec<_>>()
    };
    match words::name(words).as_str() {
        // A negative count is the length of the reply.
        "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" => {
            words.get(2).and_then(|n| number::<i64>(n)).is_none_or(|n| n > -2000 || n == i64::MIN)
        }
        // Redis leaves a failed login unanswered if it has other replies still to write.
        "HELLO" => {
            words.windows(2).all(|pair| !words::has(&pair[..1], "AUTH") || pair[1] == b"default")
        }
        // Redis stores keys that are already due, and counts them until its cron comes by.
        "MSETEX" => !words.windows(2).any(|pair| {
            let due = |until| number(&pair[1]).is_some_and(|at: u64| (1..=until).contains(&at));
            (words::has(&pair[..1], "EXAT") && due(now_ms / 1000))
                || (words::has(&pair[..1], "PXAT") && due(now_ms))
        }),
        // Redis answers twice, with the old value and then with an error for the digest.
        "SET" if words::has(words, "GET") => words.windows(2).all(|pair| {
            pair[1].len() == 16
                || !(words::has(&pair[..1], "IFDEQ") || words::has(&pair[..1], "IFDNE"))
        }),
        // Redis wraps a number of replicas that does not fit in 32 bits.
        "WAIT" => {
            words.get(1).and_then(|n| number::<i64>(n)).is_none_or(|n| i32::try_from(n).is_ok())
        }
        // Redis quotes an unknown argument as it is, and so breaks its own protocol.
        "FUNCTION LIST" => !words.iter().any(|word| word.contains(&b'\n')),
        // Redis reserves room for COUNT ids.
        "XAUTOCLAIM" => !after("COUNT").iter().any(|n| (100_000..=i64::MAX / 16).contains(n)),
        // Redis forgets idempotent ids in its cron, so they have to outlast the episode.
        "XCFGSET" => !words.windows(2).any(|pair| {
            words::has(&pair[..1], "IDMP-DURATION")
                && number(&pair[1]).is_some_and(|s: u8| (1..100).contains(&s))
        }),
        // A stream that is out of ids refuses an idempotent XADD, but Redis counts its producer
        // until its cron comes by.
        "XADD" | "XSETID" => !words.iter().any(|word| word.starts_with(b"18446744073709551615-18")),
        _ => true,
    }
}
