//! Taking both servers through the same rounds.

use std::slice;
use std::time::{Duration, Instant};

use crate::draw::Dealer;
use crate::plan::{Mode, Section, Setup, Workload};
use crate::sides::{Keyloft, Server, Side, Timed};

/// Rounds grow until Redis's counter sees this much of one, and it takes this long with the socket.
const COUNTED: Duration = Duration::from_micros(100);
const ROUND: Duration = Duration::from_millis(2);
const FEWEST_ROUNDS: usize = 5;
const SAMPLES: usize = 16;

/// Both servers, holding one section's data.
pub struct Trial<'a> {
    pub keyloft: &'a mut Keyloft,
    pub redis: &'a mut Server,
    pub section: &'a Section,
    pub dealer: Dealer,
    /// How long Redis spends on a workload, with the socket.
    pub budget: Duration,
}

impl Trial<'_> {
    pub fn set_up(&mut self) {
        build(self.redis, self.section, &self.dealer);
        build(self.keyloft, self.section, &self.dealer);
        for (setup, command) in &self.section.setup {
            if let Setup::Let(name) = setup {
                let batch = self.dealer.write(slice::from_ref(command), &self.dealer.every(1)[..1]);
                self.keyloft.run(&batch);
                let value = self.redis.ask(&batch).bytes().to_vec();
                self.dealer.variables.insert(name.as_bytes(), value);
            }
        }
    }

    /// Nanoseconds a call for keyloft and for Redis.
    pub fn measure(&mut self, workload: &Workload, command: &str) -> [f64; 2] {
        let rounds = Rounds { section: self.section, workload, command };
        let most = if workload.mode == Mode::Alone { 1 } else { self.dealer.most_draws() };
        let mut replay = self.dealer.clone();
        // The first rounds only warm up, and find the size of the rest.
        let (mut sizes, mut size) = (Vec::new(), 1);
        loop {
            let (time, wall) = rounds.run(self.redis, &mut self.dealer, size);
            sizes.push(size);
            if size == most || time >= COUNTED && wall >= ROUND {
                break;
            }
            size = most.min(size * 4);
        }
        let (warm_up, start, mut theirs) = (sizes.len(), Instant::now(), Vec::new());
        while theirs.len() < FEWEST_ROUNDS || start.elapsed() < self.budget {
            theirs.push(rounds.run(self.redis, &mut self.dealer, size).0);
            sizes.push(size);
        }
        let ours = sizes.iter().map(|&size| rounds.run(self.keyloft, &mut replay, size).0);
        [&ours.collect::<Vec<_>>()[warm_up..], &theirs].map(|times| typical(times) / size as f64)
    }
}

/// Nanoseconds a round. Rounds are added up into samples, since one may be shorter than a tick of
/// Redis's counter, and the middle half of the samples leaves out those that were interrupted.
fn typical(times: &[Duration]) -> f64 {
    let rounds = (times.len() / SAMPLES).max(1);
    let mut samples: Vec<Duration> =
        times.chunks_exact(rounds).map(|sample| sample.iter().sum()).collect();
    samples.sort_unstable();
    let middle = &samples[samples.len() / 4..samples.len() - samples.len() / 4];
    middle.iter().sum::<Duration>().as_nanos() as f64 / (middle.len() * rounds) as f64
}

fn build(side: &mut dyn Side, section: &Section, dealer: &Dealer) {
    side.clear();
    for (setup, command) in &section.setup {
        let draws = match setup {
            Setup::Fill => dealer.every(dealer.size.items),
            Setup::Scatter => dealer.shuffled(dealer.every(dealer.size.items)),
            Setup::Prepare | Setup::Listen => dealer.every(1),
            Setup::Let(_) => continue,
        };
        for batch in draws.chunks(2000).map(|draws| dealer.write(slice::from_ref(command), draws)) {
            if *setup == Setup::Listen { side.listen(&batch) } else { side.run(&batch) }
        }
    }
}

struct Rounds<'a> {
    section: &'a Section,
    workload: &'a Workload,
    command: &'a str,
}

impl Rounds<'_> {
    /// Returns the time that the server counts for the timed step, and the time that it took here.
    fn run(&self, side: &mut dyn Side, dealer: &mut Dealer, size: usize) -> (Duration, Duration) {
        let Workload { mode, steps, timed, .. } = self.workload;
        if matches!(mode, Mode::Fresh | Mode::Alone) {
            build(side, self.section, dealer);
        }
        let draws = dealer.deal(size);
        let period = if *mode == Mode::Each { steps.len() } else { 1 };
        let mut times = Default::default();
        for (index, steps) in steps.chunks(period).enumerate() {
            let batch = dealer.write(steps, &draws);
            if index == timed / period {
                let timed = Timed { command: self.command, offset: timed % period, period };
                let start = Instant::now();
                times = (side.time(&batch, timed), start.elapsed());
            } else {
                side.run(&batch);
            }
        }
        if self.section.setup.iter().any(|(setup, _)| *setup == Setup::Listen) {
            side.drain();
        }
        times
    }
}
