//! Making keys hot.

use std::thread;

/// Has two threads take turns at `read`, often enough for the key that it reads to be promoted.
pub fn heat(read: impl Fn() + Sync) {
    let take_turn = || (0..40).for_each(|_| read());
    for _ in 0..8 {
        take_turn();
        thread::scope(|threads| threads.spawn(take_turn).join().unwrap());
    }
}
