//! `INFO`. It has only the fields for which there is a true figure.

use std::env;
use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;

use super::report::Report;
#[cfg(feature = "fake")]
use super::served;
use crate::command::family::replication;
use crate::command::protocol::features::INFO_SEVERAL_SECTIONS;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::{CommandStats, Context, Node, NodeKind, SharedSession, Transport};
use crate::error::Result;
use crate::keyspace::DATABASES;
use crate::keyspace::Topic;

/// Writes one section. Every shard is locked.
type Section = fn(&Context<'_>, &mut Report) -> Result<()>;

const SECTIONS: &[(&str, Section)] = &[
    ("Server", server),
    ("Clients", clients),
    ("Memory", memory),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", replication),
    #[cfg(feature = "fake")]
    ("CPU", served::info::cpu),
    ("Modules", |_, _| Ok(())),
    ("Commandstats", commandstats),
    ("Errorstats", errorstats),
    #[cfg(feature = "fake")]
    ("Latencystats", served::info::latencystats),
    ("Cluster", cluster),
    ("Keyspace", keyspace),
    #[cfg(feature = "fake")]
    ("Keysizes", served::info::keysizes),
    ("Sentinel", sentinel),
];

/// The sections that are left out unless they are asked for.
const UNUSUAL: [&str; 3] = ["Commandstats", "Latencystats", "Keysizes"];

pub(super) fn info(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if args.len() > 1 && !cx.has(INFO_SEVERAL_SECTIONS) {
        return Err(CommandError::SYNTAX);
    }
    let asks = |name: &str| args.rest().iter().any(|arg| arg.eq_ignore_ascii_case(name.as_bytes()));
    let (wants_all, wants_usual) =
        (asks("all") || asks("everything"), args.is_empty() || asks("default"));
    let mut report = Report::new();
    for &(title, write) in SECTIONS.iter().filter(|(title, _)| replication::has_section(cx, title))
    {
        if wants_all || asks(title) || wants_usual && !UNUSUAL.contains(&title) {
            report.heading(title);
            write(cx, &mut report)?;
            #[cfg(feature = "fake")]
            served::info::extend(title, cx, &mut report)?;
        }
    }
    Ok(cx.verbatim(report.0))
}

fn server(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let now = cx.server_time();
    let uptime = now.duration_since(cx.server.started).unwrap_or_default().as_secs();
    let socket = cx.session.shared.socket.as_ref();
    cx.version().info_fields().for_each(|(name, value)| report.field(name, value));
    report.field("keyloft_version", env!("CARGO_PKG_VERSION"));
    report.field(cx.version().mode_field(), cx.node_kind().name());
    report.field("os", format_args!("{} {}", env::consts::OS, env::consts::ARCH));
    report.field("arch_bits", usize::BITS);
    #[cfg(not(target_family = "wasm"))]
    report.field("process_id", std::process::id());
    report.field("run_id", &cx.server.run_id);
    report.field(
        "tcp_port",
        socket.map_or(0, |socket| socket.endpoints.address(Transport::Tcp).port()),
    );
    report
        .field("server_time_usec", now.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros());
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / 86_400);
    Ok(())
}

fn clients(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let clients = cx.server.live_clients();
    let count = |is: fn(&SharedSession) -> bool| clients.iter().filter(|client| is(client)).count();
    let [tracking_clients, ..] = cx.server.tracking.totals();
    report.field("connected_clients", clients.len());
    report.field("blocked_clients", count(SharedSession::is_blocked));
    report.field("tracking_clients", tracking_clients);
    report.field("pubsub_clients", count(SharedSession::is_subscribed));
    Ok(())
}

fn memory(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    report.size("used_memory", cx.db.scope.usage()?.bytes as u64);
    for name in ["maxmemory", "maxmemory-policy"] {
        if let Some(value) = super::config::value_of(cx, name)? {
            match value.parse() {
                Ok(bytes) => report.size(name, bytes),
                Err(_) => report.field(name.replace('-', "_"), value),
            }
        }
    }
    Ok(())
}

fn persistence(_: &Context<'_>, report: &mut Report) -> Result<()> {
    report.zeros("loading async_loading rdb_bgsave_in_progress aof_enabled");
    Ok(())
}

fn stats(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let (counts, totals) = (cx.db.scope.counts()?, cx.server.totals());
    report.field("total_connections_received", cx.server.stats.connections.load(Relaxed));
    report.field("total_commands_processed", totals.calls());
    report.field("expired_subkeys", counts.expired_fields);
    report.field("expired_keys", counts.expired);
    report.field("evicted_keys", counts.evicted);
    report.field("keyspace_hits", counts.hits);
    report.field("keyspace_misses", counts.misses);
    let topics = |topic| cx.server.subscriptions().names(topic, None).len();
    report.field("pubsub_channels", topics(Topic::Channel));
    report.field("pubsub_patterns", topics(Topic::Pattern));
    report.field("pubsubshard_channels", topics(Topic::ShardChannel));
    let [_, keys, prefixes] = cx.server.tracking.totals();
    report.field("tracking_total_keys", keys);
    report.field("tracking_total_prefixes", prefixes);
    report.field("total_error_replies", totals.errors);
    cx.acl().log.lock().totals().into_iter().for_each(|(name, count)| report.field(name, count));
    Ok(())
}

fn replication(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    replication::info(cx, &mut |name, value| report.field(name, value));
    Ok(())
}

fn sentinel(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    for (name, value) in cx.node().map(Node::sentinel_info).unwrap_or_default() {
        report.field(name, value);
    }
    Ok(())
}

fn commandstats(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let used = cx.table.commands.all().iter().zip(cx.server.totals().commands);
    for (command, stats) in used.filter(|(_, stats)| *stats != CommandStats::default()) {
        let CommandStats { calls, nanos, rejected, failed } = stats;
        let (usec, each) = (nanos / 1000, nanos as f64 / 1000.0 / calls.max(1) as f64);
        #[cfg(feature = "fake")]
        let slow = served::info::slow_calls(cx, command);
        #[cfg(not(feature = "fake"))]
        let slow = "";
        report.field(
            format!("cmdstat_{}", command.name),
            format_args!(
                "calls={calls},usec={usec},usec_per_call={each:.2},\
                 rejected_calls={rejected},failed_calls={failed}{slow}"
            ),
        );
    }
    Ok(())
}

fn errorstats(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    for (code, count) in cx.server.stats.errors_by_code() {
        let code = code.escape_ascii().to_string().replace(['#', ':'], "_");
        report.field(format!("errorstat_{code}"), format_args!("count={count}"));
    }
    Ok(())
}

fn cluster(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    report.field("cluster_enabled", u8::from(cx.node_kind() == NodeKind::Cluster));
    Ok(())
}

fn keyspace(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let holds = cx.node().map(|node| |key: &[u8]| node.holds(key));
    for db in 0..DATABASES as u8 {
        let census = cx.db.scope.census(db, holds.as_ref().map(|holds| holds as _))?;
        if census.keys > 0 {
            report.field(
                format!("db{db}"),
                format_args!(
                    "keys={},expires={},avg_ttl={},subexpiry={}",
                    census.keys, census.with_deadline, census.mean_ttl_ms, census.with_due_fields
                ),
            );
        }
    }
    Ok(())
}
