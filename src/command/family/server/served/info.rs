//! The fields and sections of `INFO` that only feature `fake` has.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::host;
use super::memory::Figures;
use crate::command::family::server::report::Report;
use crate::command::protocol::Command;
use crate::command::session::served::{SlowTotals, Traffic};
use crate::command::session::{Context, Endpoints, SharedSession};
use crate::error::Result;
use crate::keyspace::DATABASES;
use crate::kind::Kind;
use crate::reply::one_line;

/// Adds to the section with this title.
pub(in crate::command::family::server) fn extend(
    title: &str,
    cx: &Context<'_>,
    report: &mut Report,
) -> Result<()> {
    match title {
        "Server" => server(cx, report),
        "Clients" => clients(cx, report)?,
        "Memory" => memory(cx, report)?,
        "Persistence" => persistence(cx, report),
        "Stats" => stats(cx, report),
        _ => {}
    }
    Ok(())
}

fn server(cx: &Context<'_>, report: &mut Report) {
    let config_file = cx.server.served.settings.fixed.lock().get("config-file").cloned();
    report.field("process_supervised", "no");
    report.field("lru_clock", (cx.now_ms() / 1000) & 0xff_ffff);
    report.field("executable", one_line(host::executable().as_os_str().as_encoded_bytes()));
    report.field("config_file", one_line(&config_file.unwrap_or_default()));
    report.zeros("io_threads_active");
    if let Some(socket) = &cx.session.shared.socket {
        listeners(&socket.endpoints, report);
    }
}

/// Redis: each kind has its own number.
fn listeners(Endpoints { ip, port, tls_port, unix_path }: &Endpoints, report: &mut Report) {
    let kinds = [
        port.map(|port| format!("name=tcp,bind={ip},port={port}")),
        unix_path.as_ref().map(|path| format!("name=unix,bind={}", path.display())),
        tls_port.map(|port| format!("name=tls,bind={ip},port={port}")),
    ];
    for (number, line) in kinds.iter().enumerate() {
        if let Some(line) = line {
            report.field(format!("listener{number}"), one_line(line.as_bytes()));
        }
    }
}

fn clients(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let (clients, keys) = (cx.server.live_clients(), cx.db.scope.observed_keys()?);
    let count = |is: fn(&SharedSession) -> bool| clients.iter().filter(|client| is(client)).count();
    report.field("maxclients", cx.server.served.settings.max_clients.get());
    report.field(
        "watching_clients",
        count(|client| {
            client.status.published().watched_keys > 0 && !client.status.has_watched_key_changed()
        }),
    );
    report.field("clients_in_timeout_table", count(SharedSession::is_blocked_with_timeout));
    report.field("total_watched_keys", keys.watched);
    report.field("total_blocking_keys", keys.waited_for);
    report.field("total_blocking_keys_on_nokey", keys.waited_for_until_deleted);
    report.zeros("cluster_connections");
    Ok(())
}

fn memory(cx: &Context<'_>, report: &mut Report) -> Result<()> {
    let figures = Figures::of(cx)?;
    let Figures { used, peak, resident, ref scripts, .. } = figures;
    report.size("used_memory_rss", resident);
    report.size("used_memory_peak", peak.bytes as u64);
    report.field("used_memory_peak_time", peak.unix_seconds);
    report.field("used_memory_peak_perc", format_args!("{:.2}%", figures.percent_of_peak()));
    report.field("used_memory_dataset", used);
    report.field("used_memory_dataset_perc", "100.00%");
    report.size("total_system_memory", host::total_memory());
    report.size("used_memory_lua", scripts.eval_bytes);
    report.field("used_memory_vm_eval", scripts.eval_bytes);
    report.field("used_memory_vm_functions", scripts.function_bytes);
    report.size("used_memory_vm_total", scripts.eval_bytes + scripts.function_bytes);
    report.field("number_of_cached_scripts", scripts.cached);
    report.field("number_of_functions", scripts.functions);
    report.field("number_of_libraries", scripts.libraries);
    let (ratio, beyond) = figures.fragmentation();
    report.field("mem_fragmentation_ratio", format_args!("{ratio:.2}"));
    report.field("mem_fragmentation_bytes", beyond);
    let (pending, freed) = cx.db.scope.keyspace().background_frees();
    report.field("lazyfree_pending_objects", pending);
    report.field("lazyfreed_objects", freed);
    // Redis counts these as parts of `used_memory`, which here has only the keys.
    report.size("used_memory_scripts", 0);
    report.zeros(
        "used_memory_overhead used_memory_startup used_memory_scripts_eval used_memory_functions \
         mem_not_counted_for_evict mem_replication_backlog mem_total_replication_buffers \
         mem_replica_full_sync_buffer mem_clients_slaves mem_clients_normal \
         mem_clients_normal_shared mem_clients_normal_unshared \
         mem_cluster_slot_migration_output_buffer mem_cluster_slot_migration_input_buffer \
         mem_cluster_slot_migration_input_buffer_peak mem_cluster_links mem_aof_buffer \
         mem_overhead_db_hashtable_rehashing active_defrag_running",
    );
    Ok(())
}

fn persistence(cx: &Context<'_>, report: &mut Report) {
    report.field("rdb_changes_since_last_save", cx.server.changes_since_save(&cx.table.commands));
    report.field("rdb_last_save_time", cx.server.last_save_unix_seconds());
    let state = cx.server.served.persistence.lock();
    report.field("rdb_last_bgsave_status", if state.failures_in_a_row == 0 { "ok" } else { "err" });
    report.field("rdb_last_bgsave_time_sec", state.took.map_or(-1, |took| took.as_secs() as i64));
    report.field("rdb_saves", state.saves);
    report.field("rdb_saves_consecutive_failures", state.failures_in_a_row);
    report.field("rdb_last_load_keys_loaded", state.loaded_keys);
    report.field("rdb_current_bgsave_time_sec", -1);
    report.field("aof_last_rewrite_time_sec", -1);
    report.field("aof_current_rewrite_time_sec", -1);
    report.field("aof_last_bgrewrite_status", "ok");
    report.field("aof_last_write_status", "ok");
    report.field("current_fork_perc", "0.00");
    report.zeros(
        "current_cow_peak current_cow_size current_cow_size_age current_save_keys_processed \
         current_save_keys_total rdb_last_cow_size aof_rewrite_in_progress aof_rewrite_scheduled \
         aof_rewrites aof_rewrites_consecutive_failures aof_last_cow_size module_fork_in_progress \
         module_fork_last_cow_size",
    );
}

fn stats(cx: &Context<'_>, report: &mut Report) {
    let served = &cx.server.served;
    let Traffic { input, output, rejected_connections, .. } = &served.traffic;
    let [commands, bytes_in, bytes_out] = served.traffic.rates(|| cx.server.totals().calls());
    report.field("instantaneous_ops_per_sec", commands.round());
    report.field("instantaneous_input_kbps", format_args!("{:.2}", bytes_in / 1024.0));
    report.field("instantaneous_output_kbps", format_args!("{:.2}", bytes_out / 1024.0));
    report.field("instantaneous_input_repl_kbps", "0.00");
    report.field("instantaneous_output_repl_kbps", "0.00");
    for (name, count) in [
        ("total_net_input_bytes", &input.bytes),
        ("total_net_output_bytes", &output.bytes),
        ("total_reads_processed", &input.transfers),
        ("total_writes_processed", &output.transfers),
        ("client_query_buffer_limit_disconnections", &input.overflows),
        ("client_output_buffer_limit_disconnections", &output.overflows),
        ("rejected_connections", rejected_connections),
    ] {
        report.field(name, count.load(Relaxed));
    }
    let evicted =
        cx.server.scripts.cache.try_lock().and_then(|cache| Some(cache.as_ref()?.evicted));
    report.field("evicted_scripts", evicted.unwrap_or(0));
    report.field("tracking_total_items", cx.server.tracking.items());
    let slow_log = served.slow_log.lock();
    let slow = slow_log.totals.values().copied().fold(SlowTotals::default(), SlowTotals::and);
    report.field("slowlog_commands_count", slow.calls);
    report.field("slowlog_commands_time_ms_max", millis(slow.most_micros));
    report.field("slowlog_commands_time_ms_sum", millis(slow.micros));
    report.zeros(
        "total_net_repl_input_bytes total_net_repl_output_bytes sync_full sync_partial_ok \
         sync_partial_err evicted_clients latest_fork_usec total_forks migrate_cached_sockets \
         slave_expires_tracked_keys active_defrag_hits active_defrag_misses active_defrag_key_hits \
         active_defrag_key_misses total_active_defrag_time current_active_defrag_time \
         unexpected_error_replies io_threaded_reads_processed io_threaded_writes_processed \
         io_threaded_total_prefetch_batches io_threaded_total_prefetch_entries",
    );
}

fn millis(micros: i64) -> String {
    format!("{:.2}", micros as f64 / 1000.0)
}

/// The end of a command's line in `commandstats`.
pub(in crate::command::family::server) fn slow_calls(
    cx: &Context<'_>,
    command: &Command,
) -> String {
    let slow = cx.server.served.slow_log.lock().totals.get(&command.index).copied();
    slow.map_or_else(String::new, |SlowTotals { calls, micros, most_micros }| {
        let (sum, most) = (millis(micros), millis(most_micros));
        format!(",slowlog_count={calls},slowlog_time_ms_sum={sum},slowlog_time_ms_max={most}")
    })
}

pub(in crate::command::family::server) fn cpu(_: &Context<'_>, report: &mut Report) -> Result<()> {
    let names = ["user", "sys", "user_children", "sys_children"];
    for (name, seconds) in names.iter().zip(host::cpu_seconds()) {
        report.field(format!("used_cpu_{name}"), format_args!("{seconds:.6}"));
    }
    Ok(())
}

pub(in crate::command::family::server) fn latencystats(
    cx: &Context<'_>,
    report: &mut Report,
) -> Result<()> {
    let served = &cx.server.served;
    let percentiles = served.settings.percentiles.lock().clone();
    if percentiles.is_empty() || !served.settings.tracks_latency.is_on() {
        return Ok(());
    }
    for (&index, histogram) in &served.latency.lock().histograms {
        let figure = |&at: &f64| format!("p{at}={:.3}", histogram.percentile(at) as f64 / 1000.0);
        let (name, figures) = (cx.table.commands.all()[index].name, percentiles.iter().map(figure));
        let figures = Vec::from_iter(figures).join(",");
        report.field(format!("latency_percentiles_usec_{name}"), figures);
    }
    Ok(())
}

/// Counts the keys of each type by their length, rounded down to a power of two.
pub(in crate::command::family::server) fn keysizes(
    cx: &Context<'_>,
    report: &mut Report,
) -> Result<()> {
    const KINDS: [(Kind, &str); 5] = [
        (Kind::String, "strings_sizes"),
        (Kind::List, "lists_items"),
        (Kind::Set, "sets_items"),
        (Kind::ZSet, "zsets_items"),
        (Kind::Hash, "hashes_items"),
    ];
    for db in 0..DATABASES as u8 {
        let mut counts = [const { BTreeMap::<Option<u32>, usize>::new() }; KINDS.len()];
        cx.db.scope.survey(db, |stored| {
            if let Some(at) = KINDS.iter().position(|&(kind, _)| kind == stored.kind())
                && cx.node().is_none_or(|node| node.holds(stored.key()))
            {
                *counts[at].entry(stored.len().checked_ilog2()).or_default() += 1;
            }
        })?;
        for ((_, name), counts) in KINDS.iter().zip(counts).filter(|(_, found)| !found.is_empty()) {
            let figure = |(power, keys): (Option<u32>, usize)| match power {
                None => format!("0={keys}"),
                Some(power) => {
                    let unit = ["", "K", "M", "G", "T", "P", "E"][power as usize / 10];
                    format!("{}{unit}={keys}", 1 << (power % 10))
                }
            };
            let figures = Vec::from_iter(counts.into_iter().map(figure)).join(",");
            report.field(format!("db{db}_distrib_{name}"), figures);
        }
    }
    Ok(())
}
