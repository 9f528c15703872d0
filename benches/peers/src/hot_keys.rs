//! Gets of a few popular keys, where threads that share a lock slow each other down.

use fastrand::Rng;

use crate::data::{Keys, Zipf, short};
use crate::measure::{Job, time_threads};
use crate::options::Options;
use crate::strings::contenders::{self, Map, Visitor};
use crate::strings::mostly_get;

const CALLS: usize = 1_000_000;
const VALUE: &[u8] = &[b'v'; 16];

pub fn jobs(options: &Options) -> Vec<Job> {
    let mut plan = Plan { keys: options.scaled(10_000), seed: options.seed, jobs: Vec::new() };
    contenders::visit_all(false, &mut plan);
    plan.jobs
}

struct Plan {
    keys: usize,
    seed: u64,
    jobs: Vec<Job>,
}

impl Visitor for Plan {
    fn visit<M: Map + 'static>(&mut self, name: &'static str) {
        let Self { keys, seed, .. } = *self;
        let title = format!("{} keys, 16 + 16 B", short(keys));
        self.jobs.push(Job::new(&title, name, move || run::<M>(keys, seed)));
    }
}

fn run<M: Map>(keys: usize, seed: u64) {
    let (map, mut rng) = (M::new(false), Rng::with_seed(seed));
    Keys::new(16, 0..keys).iter().for_each(|key| map.set(key, VALUE));
    let (one, zipf) = (Zipf::new(1, 0.99), Zipf::new(keys, 0.99));
    let workloads = [
        ("one hot key", &one, false),
        ("Zipf 0.99", &zipf, false),
        ("Zipf 0.99, 5% writes", &zipf, true),
    ];
    for (name, popularity, writes) in workloads {
        let work = |keys: &Keys| match writes {
            true => mostly_get(&map, keys, VALUE),
            false => assert!(keys.iter().all(|key| map.get(key))),
        };
        for threads in [1, 2] {
            let requests = |_| Keys::new(16, popularity.draws(CALLS / threads, &mut rng));
            let inputs: Vec<_> = (0..threads).map(requests).collect();
            time_threads(name, CALLS, &inputs, work);
        }
    }
}
