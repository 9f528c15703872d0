//! `LATENCY`.

use std::fmt::Write;

use crate::command::protocol::{Args, Command, CommandError, Outcome};
use crate::command::session::Context;
use crate::command::session::served::{Histogram, Latency, Spikes};
use crate::reply::{Reply, replies};

const GRAPH_WIDTH: i64 = 60;

fn spikes_of<'a>(latency: &'a Latency, event: &[u8]) -> Option<&'a Spikes> {
    latency.spikes.get(str::from_utf8(event).ok()?)
}

pub(super) fn latest(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let latency = cx.server.served.latency.lock();
    Ok(Reply::array(latency.spikes.iter().filter_map(|(&event, spikes)| {
        let &(second, ms) = spikes.samples.back()?;
        Some(replies![event, second, ms, spikes.most_ms])
    })))
}

pub(super) fn history(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let latency = cx.server.served.latency.lock();
    let samples = spikes_of(&latency, args.bytes()?).into_iter().flat_map(|found| &found.samples);
    Ok(Reply::array(samples.map(|&(second, ms)| replies![second, ms])))
}

pub(super) fn reset(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let spikes = &mut cx.server.served.latency.lock().spikes;
    let before = spikes.len();
    let is_named =
        |event: &str| args.rest().iter().any(|name| name.eq_ignore_ascii_case(event.as_bytes()));
    spikes.retain(|event, _| !args.is_empty() && !is_named(event));
    Ok((before - spikes.len()).into())
}

pub(super) fn histogram(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (latency, all) = (cx.server.served.latency.lock(), cx.table.commands.all());
    // A command's name stands for its subcommands too.
    let is_wanted = |command: &Command| {
        let names = [command.name, command.name.split('|').next().unwrap_or_default()];
        let is_named =
            |asked: &&[u8]| names.iter().any(|name| asked.eq_ignore_ascii_case(name.as_bytes()));
        args.is_empty() || args.rest().iter().any(is_named)
    };
    let describe = |histogram: &Histogram| {
        let buckets = cx.map(histogram.by_powers_of_two());
        cx.map([("calls", Reply::from(histogram.calls())), ("histogram_usec", buckets)])
    };
    let wanted = latency.histograms.iter().filter(|&(&index, _)| is_wanted(&all[index]));
    Ok(cx.map(wanted.map(|(&index, histogram)| (all[index].name, describe(histogram)))))
}

/// Draws a bar for each spike.
pub(super) fn graph(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (event, now) = (args.bytes()?, cx.now_ms() / 1000);
    let latency = cx.server.served.latency.lock();
    let Spikes { samples, most_ms } = spikes_of(&latency, event)
        .ok_or_else(|| CommandError::quoting("ERR No samples available for event '", event, "'"))?;
    let times = || samples.iter().map(|&(_, ms)| ms);
    let (low, high) = (times().min().unwrap_or(1), times().max().unwrap_or(1));
    let event = event.escape_ascii();
    let mut text = format!("{event} - high {high} ms, low {low} ms (all time high {most_ms} ms)\n");
    for &(second, ms) in samples {
        let bar = "#".repeat((ms * GRAPH_WIDTH / high).max(1) as usize);
        _ = writeln!(text, "{:>6} s ago {ms:>6} ms {bar}", now - second);
    }
    Ok(cx.verbatim(text))
}

pub(super) fn doctor(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let served = &cx.server.served;
    let mut text = String::new();
    for (event, Spikes { samples, most_ms }) in &served.latency.lock().spikes {
        let (count, sum) = (samples.len() as i64, samples.iter().map(|(_, ms)| ms).sum::<i64>());
        let mean = sum / count.max(1);
        _ = writeln!(text, "{event}: {count} spikes, {mean} ms on average, {most_ms} ms at worst.");
    }
    text += match (text.is_empty(), served.settings.spike_ms.is_on()) {
        (false, _) => "SLOWLOG GET shows the commands.\n",
        (true, true) => "There has been no spike.\n",
        (true, false) => "The monitor is off. To turn it on, set latency-monitor-threshold.\n",
    };
    Ok(cx.verbatim(text))
}
