//! Made-up request streams, each with the capacities to try it at.

use fastrand::Rng;

use crate::data::Zipf;

const REQUESTS: usize = 300_000;

pub struct Pattern {
    pub name: &'static str,
    pub capacities: &'static [usize],
    pub requests: fn(&mut Rng) -> Vec<usize>,
}

pub const PATTERNS: &[Pattern] = &[
    Pattern {
        name: "Zipf 0.7",
        capacities: &[250, 1500, 8000],
        requests: |rng| Zipf::new(50_000, 0.7).draws(REQUESTS, rng),
    },
    Pattern {
        name: "Zipf 1.0",
        capacities: &[250, 1500, 8000],
        requests: |rng| Zipf::new(50_000, 1.0).draws(REQUESTS, rng),
    },
    Pattern {
        name: "loop of 3000",
        capacities: &[750, 1800, 2700],
        requests: |_| (0..REQUESTS).map(|at| at % 3000).collect(),
    },
    Pattern { name: "Zipf with scans", capacities: &[500, 3000], requests: scans },
    Pattern { name: "Zipf that shifts", capacities: &[500, 3000], requests: shifts },
    Pattern { name: "recent keys", capacities: &[500, 3000], requests: recent },
    Pattern { name: "a new loop of 800", capacities: &[1000, 2000], requests: new_loop },
    Pattern { name: "1000 keys that move", capacities: &[750, 1500], requests: moving },
];

/// Three requests in ten are part of a long run of keys that never come again.
fn scans(rng: &mut Rng) -> Vec<usize> {
    let zipf = Zipf::new(15_000, 0.9);
    (0..REQUESTS)
        .map(|at| if at % 30_000 < 21_000 { zipf.draw(rng) } else { 15_000 + at })
        .collect()
}

/// Keys that are used again and again fill the cache. Then a loop over other keys takes over.
fn new_loop(rng: &mut Rng) -> Vec<usize> {
    let request = |at| if at < REQUESTS / 10 { 800 + rng.usize(..2000) } else { at % 800 };
    (0..REQUESTS).map(request).collect()
}

/// The keys in use are equally likely, and one is replaced every twenty requests.
fn moving(rng: &mut Rng) -> Vec<usize> {
    (0..REQUESTS).map(|at| at / 20 + rng.usize(..1000)).collect()
}

/// All the keys change, ten times.
fn shifts(rng: &mut Rng) -> Vec<usize> {
    let zipf = Zipf::new(15_000, 0.9);
    (0..REQUESTS).map(|at| at / (REQUESTS / 10) * 15_000 + zipf.draw(rng)).collect()
}

/// A request is for a new key, or repeats an earlier one, most likely a recent one.
fn recent(rng: &mut Rng) -> Vec<usize> {
    let (distances, mut requests) = (Zipf::new(30_000, 0.8), Vec::new());
    for at in 0..REQUESTS {
        let earlier = at.checked_sub(distances.draw(rng) + 1).filter(|_| rng.f64() > 0.08);
        requests.push(earlier.map_or(at, |earlier| requests[earlier]));
    }
    requests
}
