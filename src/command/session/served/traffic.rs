//! Counting what passes through the sockets.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A rate over a shorter time would be mostly noise.
const SHORTEST_SPAN: Duration = Duration::from_millis(100);

/// One direction.
#[derive(Default)]
pub(crate) struct Flow {
    pub(crate) bytes: AtomicU64,
    pub(crate) transfers: AtomicU64,
    /// The clients that were cut off for having too much waiting.
    pub(crate) overflows: AtomicU64,
}

impl Flow {
    #[inline]
    pub(crate) fn count(&self, bytes: usize) {
        if bytes > 0 {
            self.bytes.fetch_add(bytes as u64, Relaxed);
            self.transfers.fetch_add(1, Relaxed);
        }
    }
}

/// Commands, bytes in and bytes out: their totals at an instant, and their rates up to it.
struct Reading {
    at: Instant,
    totals: [u64; 3],
    rates: [f64; 3],
}

impl Default for Reading {
    fn default() -> Self {
        Self { at: Instant::now(), totals: [0; 3], rates: [0.0; 3] }
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) input: Flow,
    pub(crate) output: Flow,
    pub(crate) rejected_connections: AtomicU64,
    last_reading: Mutex<Reading>,
}

impl Traffic {
    /// Commands, bytes in and bytes out for each second of real time since this was last asked.
    pub(crate) fn rates(&self, commands: impl FnOnce() -> u64) -> [f64; 3] {
        let (mut last, at) = (self.last_reading.lock(), Instant::now());
        if at - last.at >= SHORTEST_SPAN {
            let totals =
                [commands(), self.input.bytes.load(Relaxed), self.output.bytes.load(Relaxed)];
            let seconds = (at - last.at).as_secs_f64();
            let rates =
                [0, 1, 2].map(|n| totals[n].saturating_sub(last.totals[n]) as f64 / seconds);
            *last = Reading { at, totals, rates };
        }
        last.rates
    }

    pub(super) fn reset(&self) {
        for Flow { bytes, transfers, overflows } in [&self.input, &self.output] {
            [bytes, transfers, overflows].iter().for_each(|count| count.store(0, Relaxed));
        }
        self.rejected_connections.store(0, Relaxed);
        *self.last_reading.lock() = Reading::default();
    }
}
