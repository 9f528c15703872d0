//! `math.random`, which in Redis is POSIX's `lrand48` on every platform.

use super::{number_in, set_number_in};
use crate::lua::vm::{Index, Result, Stack};

const FIRST_SEED: u32 = 0x1234_abcd;
const LARGEST: u64 = i32::MAX as u64;

pub(crate) fn open(stack: &mut Stack<'_>, math: Index) -> Result {
    // The state has 48 bits, so a Lua number holds it.
    let state = stack.push_table(1)?;
    seed(stack, state, FIRST_SEED)?;
    super::add_methods(stack, math, state, &[("random", random), ("randomseed", randomseed)])?;
    stack.pop();
    Ok(())
}

fn seed(stack: &mut Stack<'_>, state: Index, seed: u32) -> Result {
    set_number_in(stack, state, 1, (u64::from(seed) << 16 | 0x330e) as f64)
}

fn randomseed(stack: &mut Stack<'_>) -> Result {
    let (number, state) = (stack.integer_argument(1)?, stack.push_own_value()?);
    seed(stack, state, number as u32)?;
    stack.pop();
    Ok(())
}

fn random(stack: &mut Stack<'_>) -> Result {
    let state = stack.push_own_value()?;
    let last = number_in(stack, state, 1)? as u64;
    let next = (last.wrapping_mul(0x5_deec_e66d) + 0xb) & ((1 << 48) - 1);
    set_number_in(stack, state, 1, next as f64)?;
    stack.pop();

    let fraction = ((next >> 17) % LARGEST) as f64 / LARGEST as f64;
    let count = stack.argument_count();
    let (least, most) = match count {
        0 => return stack.push_number(fraction).map(drop),
        1 => (1, stack.integer_argument(1)? as i32),
        2 => (stack.integer_argument(1)? as i32, stack.integer_argument(2)? as i32),
        _ => return Err(stack.error("wrong number of arguments")),
    };
    if least > most {
        return Err(stack.argument_error(count, "interval is empty"));
    }
    let span = f64::from(most.wrapping_sub(least).wrapping_add(1));
    stack.push_number((fraction * span).floor() + f64::from(least)).map(drop)
}
