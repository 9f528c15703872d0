//! The commands about primaries, replicas and other servers. None of them opens a connection.
//!
//! The nodes of a topology share one store, so a replica is never behind, and every offset is 0.

use std::fmt::Display;

use super::cluster::disabled;
use crate::command::protocol::{Args, CommandError, Outcome, is_keyword, key, key_after};
use crate::command::session::{
    Context, NodeKind, Replication, Response, Row, command, general_command,
};
use crate::number;
use crate::reply::{Reply, replies};

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("failover", -1, &failover, "admin noscript stale +maybe_all", &[]),
    command("psync", -3, &no_stream, "admin noscript no_async_loading no_multi", &[]),
    command("replconf", -1, &no_stream, "admin noscript loading stale allow_busy", &[]),
    command("replicaof", 3, &replicaof, "admin noscript stale no_async_loading +maybe_all", &[]),
    command("role", 1, &role, "noscript loading stale fast @admin @dangerous", &[]),
    command("slaveof", 3, &replicaof, "admin noscript stale no_async_loading +maybe_all", &[]),
    command("sync", 1, &no_stream, "admin noscript no_async_loading no_multi", &[]),
    command("trimslots", -5, &disabled, "write @keyspace @dangerous", &[]),
];

/// Redis's documentation puts these among the generic commands.
#[rustfmt::skip]
pub(crate) const GENERIC_COMMANDS: &[Row] = &[
    command("migrate", -6, &migrate, "write @keyspace @dangerous ?nondeterministic_output +all", &[key(3, "RW access delete"), key_after("KEYS", -2, "RW access delete incomplete").through(-1, 1)]),
    general_command("wait", 3, wait, "blocking @connection ?request_policy:all_shards ?response_policy:agg_min", &[]),
    general_command("waitaof", 4, waitaof, "blocking @connection ?request_policy:all_shards ?response_policy:agg_min", &[]),
];

pub(crate) const NO_DIALING: CommandError =
    CommandError::new("ERR keyloft never connects to another server");

fn no_stream(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Err(CommandError::new("ERR keyloft has no replication stream for a replica to read"))
}

fn role(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let Replication { primary, replicas, .. } = cx.replication();
    let Some((primary, is_up)) = primary else {
        let replicas = replicas
            .iter()
            .map(|replica| replies![&*replica.ip().to_string(), &*replica.port().to_string(), "0"]);
        return Ok(replies!["master", 0, Reply::array(replicas)]);
    };
    let (state, offset) = if is_up { ("connected", 0) } else { ("connect", -1) };
    Ok(replies!["slave", &*primary.ip().to_string(), i32::from(primary.port()), state, offset])
}

fn wait(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome<Response> {
    let Replication { primary, replicas, .. } = cx.replication();
    if primary.is_some() {
        return Err(CommandError::new(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 \
             if a replica is configured to be writable (which is not the default) writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let (wanted, timeout) = (args.integer()?, cx.timeout_ms(args.bytes()?)?);
    let reply = Reply::from(replicas.len());
    let is_enough = wanted <= replicas.len() as i64;
    Ok(if is_enough { reply.into() } else { cx.block_until(timeout, reply).into() })
}

/// No node has an append-only file, so a wait for a replica's lasts until its timeout.
fn waitaof(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome<Response> {
    let local = args.integer()?;
    if !(0..=1).contains(&local) {
        return Err(CommandError::new("ERR value is out of range, value must between 0 and 1"));
    }
    let (replicas, timeout) = (args.pop_count()?, cx.timeout_ms(args.bytes()?)?);
    if cx.replication().primary.is_some() {
        return Err(CommandError::new(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    if local == 1 {
        return Err(CommandError::new(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    let reply = replies![0, 0];
    Ok(if replicas == 0 { reply.into() } else { cx.block_until(timeout, reply).into() })
}

/// A host and a port, as a client gave them.
pub(crate) type Target<'a> = (&'a [u8], i64);

/// Reads whom `REPLICAOF` is to follow. `NO ONE` is `None`.
pub(crate) fn read_primary(mut args: Args<'_>) -> Outcome<Option<Target<'_>>> {
    let [host, port] = args.take()?;
    if is_keyword(host, "NO") && is_keyword(port, "ONE") {
        return Ok(None);
    }
    let port = number::parse_i64(port).filter(|&port| u16::try_from(port).is_ok());
    Ok(Some((host, port.ok_or(CommandError::new("ERR Invalid master port"))?)))
}

fn replicaof(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    read_primary(args)?.map_or(Ok(Reply::ok()), |_| Err(NO_DIALING))
}

/// Reads the options of `FAILOVER`, checks that the server can start one, and returns the replica
/// that is named.
pub(crate) fn read_failover<'a>(
    cx: &Context<'_>,
    mut args: Args<'a>,
) -> Outcome<Option<Target<'a>>> {
    if args.len() == 1 && args.eat("ABORT") {
        return Err(CommandError::new("ERR No failover in progress."));
    }
    let (mut target, mut has_timeout, mut is_forced) = (None, false, false);
    while !args.is_empty() {
        if !has_timeout && args.len() > 1 && args.eat("TIMEOUT") {
            has_timeout = args.integer()? > 0;
            if !has_timeout {
                return Err(CommandError::new("ERR FAILOVER timeout must be greater than 0"));
            }
        } else if target.is_none() && args.len() > 2 && args.eat("TO") {
            target = Some((args.bytes()?, args.integer()?));
        } else if !is_forced && args.eat("FORCE") {
            is_forced = true;
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    let Replication { primary, replicas, .. } = cx.replication();
    Err(CommandError::new(if primary.is_some() {
        "ERR FAILOVER is not valid when server is a replica."
    } else if replicas.is_empty() {
        "ERR FAILOVER requires connected replicas."
    } else if is_forced && !(has_timeout && target.is_some()) {
        "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
    } else {
        return Ok(target);
    }))
}

fn failover(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    read_failover(cx, args).and(Err(NO_DIALING))
}

/// What `MIGRATE` is asked to do, besides where.
pub(crate) struct Transfer<'a> {
    /// Those that exist.
    pub(crate) keys: Vec<&'a [u8]>,
    #[cfg_attr(not(feature = "fake"), expect(dead_code))]
    pub(crate) keeps_a_copy: bool,
}

pub(crate) fn read_transfer<'a>(cx: &Context<'_>, mut args: Args<'a>) -> Outcome<Transfer<'a>> {
    let [_host, _port, key, database, timeout] = args.take()?;
    let (mut named, mut keeps_a_copy) = (vec![key], false);
    while let Some(option) = args.keyword() {
        match option.bytes() {
            b"COPY" => keeps_a_copy = true,
            b"REPLACE" => {}
            b"AUTH" => _ = args.slice(1)?,
            b"AUTH2" => _ = args.slice(2)?,
            b"KEYS" if key.is_empty() => named = args.slice(args.len())?.to_vec(),
            b"KEYS" => {
                return Err(CommandError::new(
                    "ERR When using MIGRATE KEYS option, the key argument must be set to the \
                     empty string",
                ));
            }
            _ => return Err(CommandError::SYNTAX),
        }
    }
    _ = (Args(&[timeout]).integer()?, Args(&[database]).integer()?);
    let mut keys = Vec::new();
    for name in named {
        let is_here = cx.node().is_none_or(|node| node.holds(name)) && cx.db.key(name).exists()?;
        keys.extend(is_here.then_some(name));
    }
    Ok(Transfer { keys, keeps_a_copy })
}

fn migrate(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let has_nothing = read_transfer(cx, args)?.keys.is_empty();
    if has_nothing { Ok(Reply::status("NOKEY")) } else { Err(NO_DIALING) }
}

/// Whether this server's `INFO` has the section. A sentinel has few, and one of its own.
pub(super) fn has_section(cx: &Context<'_>, title: &str) -> bool {
    match cx.node_kind() {
        NodeKind::Sentinel => ["Server", "Clients", "Stats", "CPU", "Sentinel"].contains(&title),
        NodeKind::Standalone | NodeKind::Cluster => title != "Sentinel",
    }
}

/// Gives `field` each line of `INFO replication`.
pub(super) fn info(cx: &Context<'_>, field: &mut dyn FnMut(&str, &dyn Display)) {
    let Replication { primary, replicas, id } = cx.replication();
    field("role", &if primary.is_some() { "slave" } else { "master" });
    if let Some((primary, is_up)) = primary {
        field("master_host", &primary.ip());
        field("master_port", &primary.port());
        field("master_link_status", &if is_up { "up" } else { "down" });
        field("master_last_io_seconds_ago", &if is_up { 0 } else { -1 });
        for name in ["master_sync_in_progress", "slave_read_repl_offset", "slave_repl_offset"] {
            field(name, &0);
        }
        field("slave_priority", &100);
        field("slave_read_only", &1);
        field("replica_announced", &1);
    }
    field("connected_slaves", &replicas.len());
    for (index, replica) in replicas.iter().enumerate() {
        let (ip, port) = (replica.ip(), replica.port());
        field(
            &format!("slave{index}"),
            &format!("ip={ip},port={port},state=online,offset=0,lag=0"),
        );
    }
    field("master_failover_state", &"no-failover");
    field("master_replid", id.as_ref().unwrap_or(&cx.server.run_id));
    field("master_replid2", &"0".repeat(40));
    field("master_repl_offset", &0);
    field("second_repl_offset", &-1);
    for name in ["active", "size", "first_byte_offset", "histlen"] {
        field(&format!("repl_backlog_{name}"), &0);
    }
}
