//! What the store would do if calls came one at a time.

use std::collections::VecDeque;
use std::mem;

use crate::search;

/// The counters. There is also one list, whose number comes after theirs.
pub const COUNTERS: [&str; 3] = ["a", "b", "c"];
pub const LIST: &str = "queue";

/// How a call on two keys is made atomic.
#[derive(Clone, Copy, Debug)]
pub enum Means {
    Locked,
    Multi,
    #[cfg(feature = "lua")]
    Script,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Get(usize),
    /// The same, as a command.
    GetCommand(usize),
    GetAll,
    Incr(usize),
    /// With a TTL in ticks of the clock, if any.
    Set(usize, i64, Option<u32>),
    SetIfAbsent(usize, i64),
    Delete(usize),
    Rename(usize, usize),
    Transfer(usize, usize, Means),
    Push(i64),
    Pop,
    Tick,
    Flush,
    /// Swaps the database with another.
    Swap,
    /// Loads a snapshot in which the first counter is 7, and there is nothing else.
    #[cfg(feature = "snapshot")]
    Load,
    /// Writes another key, to press on the bounds.
    Press(u8),
    /// Not a call: the listener heard of it.
    Evict(usize),
}

/// The numbers that a call returned.
pub type Answer = Vec<Option<i64>>;

pub type Call = search::Call<Op, Answer>;

/// Each with its value, and the ticks that it has left.
type Counters = [Option<(i64, Option<u32>)>; 3];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Model {
    counters: Counters,
    list: VecDeque<i64>,
    /// The same of the other database.
    swapped: (Counters, VecDeque<i64>),
}

impl Model {
    fn get(&self, key: usize) -> Option<i64> {
        self.counters[key].map(|(value, _)| value)
    }

    fn add(&mut self, key: usize, amount: i64) -> Option<i64> {
        self.counters[key].get_or_insert_default().0 += amount;
        self.get(key)
    }

    fn apply(&mut self, op: Op) -> Answer {
        match op {
            Op::Get(key) | Op::GetCommand(key) => return vec![self.get(key)],
            Op::GetAll => return (0..3).map(|key| self.get(key)).collect(),
            Op::Incr(key) => return vec![self.add(key, 1)],
            Op::Transfer(from, to, _) => return vec![self.add(from, -1), self.add(to, 1)],
            Op::Pop => return vec![self.list.pop_front()],
            Op::Evict(3) => return self.list.drain(..).map(Some).collect(),
            Op::Evict(key) => return vec![self.counters[key].take().map(|(value, _)| value)],
            Op::Delete(key) => return vec![self.counters[key].take().map(|_| 1)],
            Op::SetIfAbsent(key, value) => {
                return vec![Some(self.counters[key].get_or_insert((value, None)).0)];
            }
            Op::Rename(from, to) => {
                let moved = self.counters[from].take();
                self.counters[to] = moved.or(self.counters[to]);
                return vec![moved.map(|_| 1)];
            }
            Op::Set(key, value, ttl) => self.counters[key] = Some((value, ttl)),
            Op::Push(value) => self.list.push_back(value),
            Op::Tick => {
                let age = |(value, ttl): (i64, Option<u32>)| (value, ttl.map(|ttl| ttl - 1));
                let is_alive = |&(_, ttl): &(i64, _)| ttl != Some(0);
                for counter in self.counters.iter_mut().chain(&mut self.swapped.0) {
                    *counter = counter.map(age).filter(is_alive);
                }
            }
            Op::Flush => (self.counters, self.list) = Default::default(),
            Op::Swap => {
                mem::swap(&mut self.counters, &mut self.swapped.0);
                mem::swap(&mut self.list, &mut self.swapped.1);
            }
            #[cfg(feature = "snapshot")]
            Op::Load => *self = Self { counters: [Some((7, None)), None, None], ..Self::default() },
            Op::Press(_) => {}
        }
        Vec::new()
    }
}

/// Each counter starts at 0.
pub fn is_linearizable(threads: &[Vec<Call>]) -> bool {
    let start = Model { counters: [Some((0, None)); 3], ..Model::default() };
    search::is_linearizable(threads, start, |model: &Model, &op, answer| {
        let mut model = model.clone();
        (model.apply(op) == *answer).then_some(model)
    })
}

#[test]
fn a_stale_read_is_caught_unless_it_overlaps_the_write() {
    let write = Call { op: Op::Incr(0), answer: vec![Some(1)], began: 1, ended: 3 };
    let read = |began| Call { op: Op::Get(0), answer: vec![Some(0)], began, ended: 5 };
    assert!(is_linearizable(&[vec![write.clone()], vec![read(2)]]));
    assert!(!is_linearizable(&[vec![write], vec![read(4)]]));
}
