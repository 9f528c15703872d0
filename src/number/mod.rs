//! Numbers as text, read and written exactly as Redis does.
//!
//! Redis has three kinds: 64-bit integers in plain decimal, doubles (scores, weights and
//! coordinates), and the 80-bit floats of `INCRBYFLOAT` and of timeouts.

mod float;
mod general;
mod grisu;
mod integer;
mod literal;
mod long_double;
mod score;

pub(crate) use self::float::{parse_f64, parse_score_bound};
pub(crate) use self::general::format_17_digits;
pub(crate) use self::integer::{parse_count, parse_i64, to_count};
pub(crate) use self::long_double::{LongDouble, parse_timeout_ms};
pub(crate) use self::score::format_score;
