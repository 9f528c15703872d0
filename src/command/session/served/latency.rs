//! How long each command's calls take, and when any took longer than a threshold.

use std::collections::{BTreeMap, VecDeque};

use super::settings::Settings;
use super::timed_call::TimedCall;

/// Redis: how many seconds with a spike an event remembers.
const MOST_SPIKES: usize = 160;

/// A time keeps this many of its highest bits, and so is right to within 2%.
const PRECISION_BITS: u32 = 7;

/// Numbers of calls, by the nanoseconds that they took at most.
#[derive(Default)]
pub(crate) struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    fn add(&mut self, nanos: u64, calls: u64) {
        let dropped_bits = (u64::BITS - nanos.leading_zeros()).saturating_sub(PRECISION_BITS);
        *self.0.entry(nanos | ((1 << dropped_bits) - 1)).or_default() += calls;
    }

    pub(crate) fn calls(&self) -> u64 {
        self.0.values().sum()
    }

    /// Each time in nanoseconds, with how many calls took no longer.
    fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().scan(0, |sum, (&nanos, calls)| {
            *sum += calls;
            Some((nanos, *sum))
        })
    }

    /// The nanoseconds within which this percentage of the calls ended.
    pub(crate) fn percentile(&self, percent: f64) -> u64 {
        let wanted = self.calls() as f64 * percent / 100.0;
        self.cumulative().find(|&(_, calls)| calls as f64 >= wanted).map_or(0, |(nanos, _)| nanos)
    }

    /// How many calls ended within each power of two of microseconds, where that adds any.
    pub(crate) fn by_powers_of_two(&self) -> BTreeMap<u64, u64> {
        let power = |nanos: u64| nanos.div_ceil(1000).next_power_of_two();
        let mut powers = BTreeMap::new();
        self.cumulative().for_each(|(nanos, calls)| _ = powers.insert(power(nanos), calls));
        powers
    }
}

/// The spikes of one kind of event.
#[derive(Default)]
pub(crate) struct Spikes {
    /// Unix seconds, each with its highest milliseconds. Oldest first, and never empty.
    pub(crate) samples: VecDeque<(i64, i64)>,
    pub(crate) most_ms: i64,
}

impl Spikes {
    fn add(&mut self, unix_seconds: i64, ms: i64) {
        self.most_ms = self.most_ms.max(ms);
        match self.samples.back_mut() {
            Some((second, most)) if *second == unix_seconds => *most = ms.max(*most),
            _ => self.samples.push_back((unix_seconds, ms)),
        }
        if self.samples.len() > MOST_SPIKES {
            self.samples.pop_front();
        }
    }
}

#[derive(Default)]
pub(crate) struct Latency {
    /// By the index of the command.
    pub(crate) histograms: BTreeMap<usize, Histogram>,
    /// By the name of the event.
    pub(crate) spikes: BTreeMap<&'static str, Spikes>,
}

impl Latency {
    pub(super) fn note(&mut self, call: &TimedCall<'_>, settings: &Settings) {
        if settings.tracks_latency.is_on() {
            let nanos = call.time.as_nanos().try_into().unwrap_or(u64::MAX);
            self.histograms.entry(call.command.index).or_default().add(nanos, call.weight);
        }
        let ms = call.micros() / 1000;
        if (1..=ms).contains(&settings.spike_ms.get()) {
            let event = if call.command.says("fast") { "fast-command" } else { "command" };
            self.spikes.entry(event).or_default().add(call.unix_seconds(), ms);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_gives_percentiles_and_powers_of_two() {
        let mut histogram = Histogram::default();
        for (nanos, calls) in [(100, 50), (900, 40), (3000, 9), (1_000_000, 1)] {
            histogram.add(nanos, calls);
        }
        let percentiles = [0.0, 50.0, 90.0, 99.0, 100.0].map(|at| histogram.percentile(at));
        assert_eq!(percentiles, [100, 100, 903, 3007, 1_007_615]);
        assert_eq!(Vec::from_iter(histogram.by_powers_of_two()), [(1, 90), (4, 99), (1024, 100)]);
    }

    #[test]
    fn spikes_keep_the_highest_of_each_of_the_latest_seconds() {
        let mut spikes = Spikes::default();
        for (second, ms) in [(0, 900)].into_iter().chain((2..322).map(|n| (n / 2, 5 - n % 2))) {
            spikes.add(second, ms);
        }
        assert_eq!((spikes.samples.len(), spikes.samples[0], spikes.most_ms), (160, (1, 5), 900));
    }
}
