//! The kinds of keys and values, and the orders that they are asked for in.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use fastrand::Rng;

pub trait Kind: 'static {
    const NAME: &str;
    type Key: Hash + Eq + Clone + Borrow<Self::Query> + Send + Sync;
    type Query: Hash + Eq + ToOwned<Owned = Self::Key> + Sync + ?Sized;
    type Value: Clone + Send + Sync;
    /// Keys, laid out in the order of their use, so that fetching the next costs next to nothing.
    type Requests: Sync;

    fn key(number: u64) -> Self::Key;
    fn value() -> Self::Value;
    fn requests(numbers: impl Iterator<Item = u64>) -> Self::Requests;
    fn request(requests: &Self::Requests, at: usize) -> &Self::Query;
}

/// Different for each number, and in no useful order.
fn scramble(number: u64) -> u64 {
    let product = number.wrapping_mul(0xbf58_476d_1ce4_e5b9);
    product ^ product >> 29
}

/// `u64` to `u64`.
pub struct Integers;

impl Kind for Integers {
    const NAME: &str = "integers";
    type Key = u64;
    type Query = u64;
    type Value = u64;
    type Requests = Vec<u64>;

    fn key(number: u64) -> u64 {
        scramble(number)
    }

    fn value() -> u64 {
        7
    }

    fn requests(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
        numbers.map(scramble).collect()
    }

    fn request(requests: &Vec<u64>, at: usize) -> &u64 {
        &requests[at]
    }
}

/// A `String` of 16 bytes to an `Arc` of 16 bytes.
pub struct Texts;

const LENGTH: usize = 16;

impl Kind for Texts {
    const NAME: &str = "text";
    type Key = String;
    type Query = str;
    type Value = Arc<[u8; 16]>;
    type Requests = String;

    fn key(number: u64) -> String {
        // Each four bits become a letter from `@` to `O`.
        let (bits, low) = (scramble(number), 0x0f0f_0f0f_0f0f_0f0f);
        let letters = u128::from(bits & low) << 64 | u128::from(bits >> 4 & low);
        let letters = letters | u128::from_ne_bytes([b'@'; LENGTH]);
        String::from_utf8(letters.to_ne_bytes().into()).expect("the letters are ASCII")
    }

    fn value() -> Self::Value {
        Arc::new([7; 16])
    }

    fn requests(numbers: impl Iterator<Item = u64>) -> String {
        numbers.map(Self::key).collect()
    }

    fn request(requests: &String, at: usize) -> &str {
        &requests[at * LENGTH..][..LENGTH]
    }
}

/// Draws numbers below `bound`, where the chance of `n` goes about as `n + 1` to the power `-skew`.
pub fn zipf(bound: usize, skew: f64) -> impl Fn(&mut Rng) -> u64 {
    let power = 1.0 - skew;
    let span = (bound as f64 + 1.0).powf(power) - 1.0;
    move |rng| ((1.0 + rng.f64() * span).powf(power.recip()) as u64 - 1).min(bound as u64 - 1)
}
