//! Keys, and the orders that they are asked for in.

use fastrand::Rng;

/// Byte strings of one length, laid out in the order of their use, so that fetching the next
/// costs every contender next to nothing.
pub struct Keys {
    bytes: Vec<u8>,
    len: usize,
}

impl Keys {
    /// The keys with these numbers. Each is 8 or more hexadecimal digits, in no useful order.
    pub fn new(len: usize, numbers: impl IntoIterator<Item = usize>) -> Self {
        let mut bytes = Vec::new();
        for number in numbers {
            let scrambled = (number as u32).wrapping_mul(0x9e37_79b1);
            bytes.resize(bytes.len() + len - 8, b'a');
            bytes.extend(
                (0..8).map(|digit| b"0123456789abcdef"[(scrambled >> (digit * 4)) as usize % 16]),
            );
        }
        Self { bytes, len }
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks_exact(self.len)
    }
}

/// `count` numbers below `bound`, all equally likely.
pub fn uniform(bound: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
    (0..count).map(|_| rng.usize(..bound)).collect()
}

/// Each number below `bound`, once.
pub fn shuffled(bound: usize, rng: &mut Rng) -> Vec<usize> {
    let mut numbers: Vec<_> = (0..bound).collect();
    rng.shuffle(&mut numbers);
    numbers
}

/// Draws numbers below a bound, where the chance of `n` goes as `(n + 1)` to the power `-skew`.
pub struct Zipf(Vec<f64>);

impl Zipf {
    pub fn new(bound: usize, skew: f64) -> Self {
        let mut sum = 0.0;
        let running = (1..=bound).map(|rank| {
            sum += (rank as f64).powf(-skew);
            sum
        });
        Self(running.collect())
    }

    pub fn draw(&self, rng: &mut Rng) -> usize {
        let point = rng.f64() * self.0[self.0.len() - 1];
        self.0.partition_point(|&sum| sum < point)
    }

    pub fn draws(&self, count: usize, rng: &mut Rng) -> Vec<usize> {
        (0..count).map(|_| self.draw(rng)).collect()
    }
}

/// Such as `10k` or `1.3M`.
pub fn short(count: usize) -> String {
    match count {
        1_000_000.. => format!("{}M", (count / 100_000) as f64 / 10.0),
        1000.. => format!("{}k", (count / 100) as f64 / 10.0),
        _ => count.to_string(),
    }
}
