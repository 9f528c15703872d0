//! The search for an order of calls, one at a time, that explains a history.

use std::collections::HashSet;
use std::hash::Hash;

/// A call, between two readings of a shared counter.
#[derive(Clone, Debug)]
pub struct Call<O, A> {
    pub op: O,
    pub answer: A,
    pub began: u64,
    pub ended: u64,
}

/// Whether one order of all the threads' calls explains every answer, and keeps each call after
/// those that ended before it began. `step` returns the states that a call with that answer may leave.
pub fn is_linearizable<O, A, M: Clone + Eq + Hash, I: IntoIterator<Item = M>>(
    threads: &[Vec<Call<O, A>>],
    start: M,
    step: impl Fn(&M, &O, &A) -> I,
) -> bool {
    let (mut seen, mut open) = (HashSet::new(), vec![(vec![0; threads.len()], start)]);
    while let Some((done, model)) = open.pop() {
        let next = || (0..threads.len()).filter_map(|at| Some((at, threads[at].get(done[at])?)));
        let Some(horizon) = next().map(|(_, call)| call.ended).min() else { return true };
        for (at, call) in next().filter(|(_, call)| call.began < horizon) {
            let mut done = done.clone();
            done[at] += 1;
            let states = step(&model, &call.op, &call.answer).into_iter();
            let states = states.map(|model| (done.clone(), model));
            open.extend(states.filter(|state| seen.insert(state.clone())));
        }
    }
    false
}
