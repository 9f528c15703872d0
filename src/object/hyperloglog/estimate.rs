//! Otmar Ertl's improved estimator, from "New cardinality estimation algorithms for HyperLogLog
//! sketches". The order of the operations is the paper's, since it decides the last digit.

use std::f64::consts::LN_2;

use super::{Histogram, INDEX_BITS, REGISTERS};

/// The rank of a hash whose bits are all zero.
const TOP_RANK: usize = 65 - INDEX_BITS as usize;

/// What an estimate past `i64::MAX` comes out as. Only forged registers lead to one.
const OUT_OF_RANGE: u64 = 1 << 63;

pub(super) fn count(histogram: &Histogram) -> u64 {
    let m = REGISTERS as f64;
    let mut z = m * tau((m - f64::from(histogram[TOP_RANK])) / m);
    // Most of the high ranks are empty, and each step waits for the one before.
    let is_zero = z == 0.0;
    for &registers in histogram[1..TOP_RANK].iter().rev().skip_while(|&&n| is_zero && n == 0) {
        z = (z + f64::from(registers)) * 0.5;
    }
    z += m * sigma(f64::from(histogram[0]) / m);
    ((0.5 / LN_2 * m * m / z).round() as u64).min(OUT_OF_RANGE)
}

/// Corrects for the share `x` of registers that are still zero.
fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut sum, mut weight) = (x, 1.0);
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, weight * 2.0);
    }
}

/// Corrects for the registers at the top rank, where `x` is the share that is not.
fn tau(mut x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let (mut sum, mut weight) = (1.0 - x, 0.5);
    loop {
        x = x.sqrt();
        let next = sum - (1.0 - x) * (1.0 - x) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (sum, weight) = (next, weight * 0.5);
    }
}
