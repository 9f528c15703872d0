//! `MEMORY`, but for `USAGE`, and the figures that it shares with `INFO`.

use super::host;
use crate::command::protocol::{Args, Outcome};
use crate::command::session::Context;
use crate::command::session::served::Peak;
use crate::engine::trim::Trimmer;
use crate::error::Result;
use crate::reply::Reply;

/// The memory in use counts keys, their values and their tables, and so has no overhead in it.
pub(super) struct Figures {
    pub(super) keys: usize,
    pub(super) used: u64,
    pub(super) peak: Peak,
    /// Of the whole process.
    pub(super) resident: u64,
    pub(super) scripts: Scripts,
}

#[derive(Default)]
pub(super) struct Scripts {
    pub(super) cached: usize,
    pub(super) libraries: usize,
    pub(super) functions: usize,
    pub(super) eval_bytes: u64,
    pub(super) function_bytes: u64,
}

impl Figures {
    pub(super) fn of(cx: &Context<'_>) -> Result<Self> {
        let usage = cx.db.scope.usage()?;
        Ok(Self {
            keys: usage.keys,
            used: usage.bytes as u64,
            peak: cx.server.served.note_memory(usage.bytes, cx.now_ms()),
            resident: host::resident_memory(),
            scripts: Scripts::of(cx),
        })
    }

    pub(super) fn percent_of_peak(&self) -> f64 {
        if self.peak.bytes == 0 { 100.0 } else { self.used as f64 * 100.0 / self.peak.bytes as f64 }
    }

    /// Resident memory for each byte in use, and beyond those in use.
    pub(super) fn fragmentation(&self) -> (f64, u64) {
        (self.resident as f64 / self.used.max(1) as f64, self.resident.saturating_sub(self.used))
    }
}

impl Scripts {
    /// A script that asks has its own interpreter locked, and gets zeros for that one.
    fn of(cx: &Context<'_>) -> Self {
        let (scripts, keyspace) = (&cx.server.scripts, cx.db.scope.keyspace());
        let mut figures = Self::default();
        if let Some(Some(cache)) = scripts.cache.try_lock().as_deref() {
            let (cached, bytes) = cache.usage();
            (figures.cached, figures.eval_bytes) = (cached, bytes as u64);
        }
        if !keyspace.libraries.sources().is_empty()
            && let Some(mut locked) = scripts.libraries.try_lock()
            && let Ok(libraries) = scripts.current_libraries(&mut locked, keyspace)
        {
            (figures.libraries, figures.functions) = libraries.counts();
            figures.function_bytes = libraries.memory_bytes() as u64;
        }
        figures
    }
}

pub(super) fn stats(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    const NOT_COUNTED: &str = "startup.allocated replication.backlog replica.fullsync.buffer \
        clients.slaves clients.normal cluster.links aof.buffer lua.caches functions.caches \
        overhead.total";
    let figures = Figures::of(cx)?;
    let Figures { keys, used, peak, ref scripts, .. } = figures;
    let (ratio, beyond) = figures.fragmentation();
    let mut fields: Vec<(_, Reply)> =
        vec![("peak.allocated", peak.bytes.into()), ("total.allocated", used.into())];
    fields.extend(NOT_COUNTED.split(' ').map(|name| (name, 0.into())));
    fields.extend([
        ("script.VMs", (scripts.eval_bytes + scripts.function_bytes).into()),
        ("keys.count", keys.into()),
        ("keys.bytes-per-key", used.checked_div(keys as u64).unwrap_or(0).into()),
        ("dataset.bytes", used.into()),
        ("dataset.percentage", cx.double(100.0)),
        ("peak.percentage", cx.double(figures.percent_of_peak())),
        ("fragmentation", cx.double(ratio)),
        ("fragmentation.bytes", beyond.into()),
    ]);
    Ok(cx.map(fields))
}

pub(super) fn doctor(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let Figures { keys, used, peak: Peak { bytes: peak, .. }, .. } = Figures::of(cx)?;
    Ok(cx.verbatim(format!(
        "{keys} keys take {used} bytes, and the most seen is {peak}. Redis would need another \
         amount for them, so there is no advice to give.\n"
    )))
}

/// Redis gives this answer too, unless it was built with jemalloc.
pub(super) fn malloc_stats(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok("Stats not supported for the current allocator".into())
}

pub(super) fn purge(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Trimmer::trim_now();
    Ok(Reply::ok())
}
