//! The decimal digits of a double, by Florian Loitsch's Grisu2.
//!
//! The digits always read back as the same double, but about one time in a thousand they are not
//! the shortest that do. Redis prints those longer ones (1e23 is `99999999999999990000000`), so a
//! library that finds the shortest digits does not match it.

const FIRST_POWER: i32 = -308;
const POWER_STEP: i32 = 8;

/// The top 64 bits, rounded, of every eighth power of ten from `10^FIRST_POWER`.
#[rustfmt::skip]
const POWERS: [u64; 81] = [
    0xe61acf033d1a45df, 0xab70fe17c79ac6ca, 0xff77b1fcbebcdc4f, 0xbe5691ef416bd60c,
    0x8dd01fad907ffc3c, 0xd3515c2831559a83, 0x9d71ac8fada6c9b5, 0xea9c227723ee8bcb,
    0xaecc49914078536d, 0x823c12795db6ce57, 0xc21094364dfb5637, 0x9096ea6f3848984f,
    0xd77485cb25823ac7, 0xa086cfcd97bf97f4, 0xef340a98172aace5, 0xb23867fb2a35b28e,
    0x84c8d4dfd2c63f3b, 0xc5dd44271ad3cdba, 0x936b9fcebb25c996, 0xdbac6c247d62a584,
    0xa3ab66580d5fdaf6, 0xf3e2f893dec3f126, 0xb5b5ada8aaff80b8, 0x87625f056c7c4a8b,
    0xc9bcff6034c13053, 0x964e858c91ba2655, 0xdff9772470297ebd, 0xa6dfbd9fb8e5b88f,
    0xf8a95fcf88747d94, 0xb94470938fa89bcf, 0x8a08f0f8bf0f156b, 0xcdb02555653131b6,
    0x993fe2c6d07b7fac, 0xe45c10c42a2b3b06, 0xaa242499697392d3, 0xfd87b5f28300ca0e,
    0xbce5086492111aeb, 0x8cbccc096f5088cc, 0xd1b71758e219652c, 0x9c40000000000000,
    0xe8d4a51000000000, 0xad78ebc5ac620000, 0x813f3978f8940984, 0xc097ce7bc90715b3,
    0x8f7e32ce7bea5c70, 0xd5d238a4abe98068, 0x9f4f2726179a2245, 0xed63a231d4c4fb27,
    0xb0de65388cc8ada8, 0x83c7088e1aab65db, 0xc45d1df942711d9a, 0x924d692ca61be758,
    0xda01ee641a708dea, 0xa26da3999aef774a, 0xf209787bb47d6b85, 0xb454e4a179dd1877,
    0x865b86925b9bc5c2, 0xc83553c5c8965d3d, 0x952ab45cfa97a0b3, 0xde469fbd99a05fe3,
    0xa59bc234db398c25, 0xf6c69a72a3989f5c, 0xb7dcbf5354e9bece, 0x88fcf317f22241e2,
    0xcc20ce9bd35c78a5, 0x98165af37b2153df, 0xe2a0b5dc971f303a, 0xa8d9d1535ce3b396,
    0xfb9b7cd9a4a7443c, 0xbb764c4ca7a44410, 0x8bab8eefb6409c1a, 0xd01fef10a657842c,
    0x9b10a4e5e9913129, 0xe7109bfba19c0c9d, 0xac2820d9623bf429, 0x80444b5e7aa7cf85,
    0xbf21e44003acdd2d, 0x8e679c2f5e44ff8f, 0xd433179d9c8cb841, 0x9e19db92b4e31ba9,
    0xeb96bf6ebadf77d9,
];

/// Returns `(digits, exponent)` such that `digits * 10^exponent` reads back as `number`, which is
/// finite and above zero.
pub(super) fn to_decimal(number: f64) -> (u64, i32) {
    const HIDDEN_BIT: u64 = 1 << 52;

    let bits = number.to_bits();
    let (significand, exponent) = match (bits >> 52) as i32 {
        0 => (bits, -1074),
        stored => (bits % HIDDEN_BIT + HIDDEN_BIT, stored - 1075),
    };

    // Whatever lies between the midpoints to the two neighbouring doubles reads back as this one.
    let shift = significand.leading_zeros();
    let value = significand << shift;
    let half_gap = 1 << (shift - 1);
    let upper = value + half_gap;
    let lower = value - if significand == HIDDEN_BIT { half_gap / 2 } else { half_gap };

    // Scale all three, and narrow the interval by the error that scaling may have made.
    let (power, factor, point) = scale_for(exponent - shift as i32);
    let scale = |n: u64| ((u128::from(n) * u128::from(factor) + (1 << 63)) >> 64) as u64;
    let (lower, value, upper) = (scale(lower) + 1, scale(value), scale(upper) - 1);

    let (digits, exponent) = shortest_below(upper, upper - lower, upper - value, point);
    (digits, exponent - power)
}

/// Picks a power of ten that leaves a number of this binary exponent with 32 to 60 bits after the
/// point. Returns the power, its significand, and that count of bits.
fn scale_for(exponent: i32) -> (i32, u64, u32) {
    // Where two powers would do, the one that this estimate reaches first decides the digits.
    let estimate = (f64::from(-(exponent + 87)) * std::f64::consts::LOG10_2) as i32;
    let mut index = (estimate - FIRST_POWER).max(0) / POWER_STEP;
    loop {
        let power = FIRST_POWER + index * POWER_STEP;
        let log2 = (power * 217_706) >> 16;
        match -(exponent + log2 + 1) {
            61.. => index += 1,
            point => return (power, POWERS[index as usize], point as u32),
        }
    }
}

/// Cuts digits off `upper`, a fixed-point number with `point` fractional bits, for as long as it
/// falls by less than `width`. Then steers the last digit towards `upper - target`.
fn shortest_below(upper: u64, mut width: u64, mut target: u64, point: u32) -> (u64, i32) {
    let one = 1 << point;
    let (mut digits, mut rest, mut unit, mut exponent) = (upper >> point, upper % one, one, 0);
    if rest <= width {
        while digits >= 10 && rest + digits % 10 * unit <= width {
            rest += digits % 10 * unit;
            (digits, unit, exponent) = (digits / 10, unit * 10, exponent + 1);
        }
    } else {
        while rest >= width {
            (rest, width, target) = (rest * 10, width * 10, target * 10);
            (digits, rest, exponent) = (digits * 10 + (rest >> point), rest % one, exponent - 1);
        }
    }
    while rest < target
        && width - rest >= unit
        && (rest + unit < target || target - rest > rest + unit - target)
    {
        (digits, rest) = (digits - 1, rest + unit);
    }
    (digits, exponent)
}
