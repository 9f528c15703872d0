//! The keys, members and numbers that arguments are drawn from.

use fastrand::Rng;

use super::Generator;
use crate::grammar::Command;

const ODD_INTEGERS: &str = "0 -1 -0 +1 01 1.0 1e2 0x10 127 128 -129 4096 32767 32768 65536 \
    2147483647 2147483648 -2147483648 -2147483649 4294967295 4294967296 281474976710655 \
    281474976710656 9007199254740993 4611686018427387904 -4611686018427387904 9223372036854775 \
    9223372036854776 9223372036854775806 9223372036854775807 9223372036854775808 \
    -9223372036854775807 -9223372036854775808 -9223372036854775809 18446744073709551615 \
    18446744073709551616";

const ODD_FLOATS: &str = "inf -inf +inf Infinity nan -nan -0.0 .5 5. 1e 1e3 1E-3 0x1p4 1e17 1e21 \
    1e-7 1e308 -1e308 1.7976931348623157e308 1e309 1e-320 1e-400 1e4932 1e5000 0.1 4000.3 \
    123456789012345678 0.30000000000000004 1,5";

const ODD_WORDS: &[&[u8]] = &[
    b"",
    b" ",
    b" 1",
    b"1 ",
    b"a b",
    b"\0",
    b"a\0b",
    b"\xff\xfe",
    b"a\r\nb",
    b"*",
    b"(",
    b"[",
    b"-",
    b"+",
    b"$",
    b">",
    b"#",
    b"(1",
    b"[a",
    b"1-",
    b"1-1",
    b"abc",
    b"\xc3\xa9",
];

/// The sizes and kinds of data in one episode.
pub struct World {
    /// How many different members there are.
    pub size: usize,
    /// How many of a hundred members are integers.
    integers: usize,
    /// Whether most scores are equal, as ranges by member need.
    pub flat: bool,
    /// How many of a hundred members and values are odd ones.
    oddness: u8,
    centre: (f64, f64),
    /// How far places lie from the centre, in degrees.
    pub reach: f64,
}

impl World {
    pub fn new(rng: &mut Rng) -> World {
        let centres = [(13.4, 38.1), (0.0, 0.0), (179.9, 12.0), (-70.0, -84.0), (-122.3, 67.6)];
        World {
            size: rng.choice([3, 3, 6, 6, 6, 10, 10, 10, 20, 20, 40, 40, 130, 130, 514]).unwrap(),
            integers: rng.choice([0, 0, 50, 90, 100, 100]).unwrap(),
            flat: rng.u8(..4) == 0,
            oddness: rng.choice([0, 2, 5, 15]).unwrap(),
            centre: rng.choice(centres).unwrap(),
            reach: rng.choice([0.001, 0.1, 1.0, 40.0]).unwrap(),
        }
    }

    pub fn member(&self, nth: usize) -> Vec<u8> {
        match (nth * 37 % 100 < self.integers, nth % 8) {
            (true, 5) => format!("-{nth}"),
            (true, 7) => format!("{nth}000000"),
            (true, _) => format!("{nth}"),
            (false, _) => format!("m{nth}"),
        }
        .into()
    }
}

impl Generator<'_> {
    /// A key that usually holds the kind of data that the command works on.
    pub(super) fn key_for(&mut self, command: &Command) -> Vec<u8> {
        let group = match command.group.as_str() {
            "sorted-set" if self.chance(6) => self.pick(&["set", "geo"]),
            "geo" if self.chance(4) => "sorted-set",
            "string" | "bitmap" if self.chance(15) => {
                self.pick(&["string", "bitmap", "hyperloglog"])
            }
            group => group,
        };
        self.key(group)
    }

    pub(super) fn key(&mut self, group: &str) -> Vec<u8> {
        match self.rng.u8(..100) {
            0 => self
                .pick(&[&b""[..], b"k\0\xff", b"a key that is longer than most keys are"])
                .into(),
            1..4 => b"absent".into(),
            4..9 => self.own_key("any"),
            _ => self.own_key(group),
        }
    }

    pub(super) fn own_key(&mut self, group: &str) -> Vec<u8> {
        let letter = match group {
            "string" => b's',
            "bitmap" => b'b',
            "hyperloglog" => b'p',
            "list" => b'l',
            "set" => b't',
            "sorted-set" => b'z',
            "geo" => b'g',
            "hash" => b'h',
            "stream" => b'x',
            _ => {
                let group = self.groups[self.rng.usize(..self.groups.len())];
                return self.own_key(group);
            }
        };
        vec![letter, self.pick(b"111223")]
    }

    pub(super) fn member(&mut self) -> Vec<u8> {
        if self.chance(self.world.oddness) {
            return self.odd();
        }
        let nth = self.rng.usize(..self.world.size);
        self.world.member(nth)
    }

    pub(super) fn value(&mut self) -> Vec<u8> {
        match self.rng.u8(..10) {
            0..3 => self.small(-5, 30),
            3 => self.float(),
            4 => self.one_of("ohmytext mynewtext abcabcab hello-world"),
            _ => self.member(),
        }
    }

    /// A word that is likely to be refused, or to stand at a limit.
    pub(super) fn odd(&mut self) -> Vec<u8> {
        match self.rng.u8(..20) {
            0..8 => self.one_of(ODD_INTEGERS),
            8..11 => self.one_of(ODD_FLOATS),
            11..16 => self.pick(ODD_WORDS).into(),
            16..19 => vec![b'w'; self.pick(&[8, 9, 20, 44, 45, 63, 64, 65, 255, 300])],
            _ => vec![b'w'; self.pick(&[2030, 4090, 8170, 8200])],
        }
    }

    pub(super) fn bits(&mut self, length: usize) -> Vec<u8> {
        let constant = self.pick(&[None, None, Some(0), Some(0xff)]).filter(|_| length > 4);
        (0..length).map(|_| constant.unwrap_or_else(|| self.rng.u8(..))).collect()
    }

    /// An integer between two bounds, both included.
    pub(super) fn small(&mut self, least: i64, most: i64) -> Vec<u8> {
        self.rng.i64(least..=most).to_string().into()
    }

    /// As [`Self::small`], and now and then an extreme or a malformed one.
    pub(super) fn integer(&mut self, least: i64, most: i64) -> Vec<u8> {
        if self.chance(6) { self.one_of(ODD_INTEGERS) } else { self.small(least, most) }
    }

    /// A position from either end of a collection, or just outside it.
    pub(super) fn index(&mut self) -> Vec<u8> {
        let reach = self.pick(&[1, 3, 10, self.world.size as i64 + 2]);
        self.integer(-reach, reach)
    }

    pub(super) fn float(&mut self) -> Vec<u8> {
        match self.rng.u8(..20) {
            0..2 => self.one_of(ODD_FLOATS),
            2 => format!("{:e}", f64::from_bits(self.rng.u64(..))).into(),
            3..6 => format!("{}", (self.rng.f64() - 0.3) * 100.0).into(),
            6..12 => format!("{}", f64::from(self.rng.i32(-300..900)) / 100.0).into(),
            _ => self.integer(-3, 9),
        }
    }

    /// A score that is never refused.
    pub(super) fn plain_score(&mut self) -> Vec<u8> {
        let score = if self.world.flat { 0 } else { self.rng.i32(-6..20) };
        (f64::from(score) / 2.0).to_string().into()
    }

    pub(super) fn score(&mut self) -> Vec<u8> {
        if self.world.flat || self.chance(60) { self.plain_score() } else { self.float() }
    }

    pub(super) fn longitude(&mut self) -> Vec<u8> {
        let degrees = self.near(self.world.centre.0);
        format!("{:.6}", (degrees + 540.0) % 360.0 - 180.0).into()
    }

    pub(super) fn latitude(&mut self) -> Vec<u8> {
        format!("{:.6}", self.near(self.world.centre.1).clamp(-85.051128, 85.051128)).into()
    }

    fn near(&mut self, degrees: f64) -> f64 {
        degrees + (self.rng.f64() * 2.0 - 1.0) * self.world.reach
    }
}
