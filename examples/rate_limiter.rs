//! A sliding-window rate limiter: three calls in any ten seconds, tested on a manual clock.

use std::time::{Duration, UNIX_EPOCH};

use keyloft::{ManualClock, Result, Selection, Store};

const LIMIT: usize = 3;
const WINDOW: Duration = Duration::from_secs(10);

/// Keeps the time of each recent call as its score. The lock makes the check and the insert one.
fn allow(store: &Store, user: &str, request: u64) -> Result<bool> {
    let key = format!("calls:{user}");
    store.with_locked([&key], |locked| {
        let now = locked.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let calls = locked.zset(&key);
        calls.remove_range(Selection::scores(..=now - WINDOW.as_secs_f64()))?;
        if calls.len()? >= LIMIT {
            return Ok(false);
        }
        calls.insert(request, now)?;
        calls.expire(WINDOW)?;
        Ok(true)
    })
}

fn main() -> Result<()> {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();
    for request in 0..8 {
        let verdict = if allow(&store, "mina", request)? { "allowed" } else { "refused" };
        println!("after {:>2} s: {verdict}", request * 2);
        clock.advance(Duration::from_secs(2));
    }
    Ok(())
}
