//! `CLUSTER`'s descriptions of the nodes and the slots.

use std::fmt::Write;
use std::ops::RangeInclusive;

use super::common::UNKNOWN_NODE;
use crate::command::protocol::{Args, CommandError, Outcome, Version};
use crate::command::session::Context;
use crate::command::topology::group::{Here, id};
use crate::command::topology::layout::Layout;
use crate::reply::Reply;

type Ranges = [(RangeInclusive<u16>, usize)];

fn ranges_of(ranges: &Ranges, node: usize) -> impl Iterator<Item = &RangeInclusive<u16>> {
    ranges.iter().filter(move |(_, owner)| *owner == node).map(|(range, _)| range)
}

/// Whom the other nodes take it to follow.
fn known_primary(layout: &Layout, node: usize) -> Option<usize> {
    layout.nodes[node].primary.filter(|_| !layout.nodes[node].is_deposed)
}

pub(super) fn info(here: Here<'_>, cx: &Context<'_>) -> Reply {
    let (layout, [mut ok, mut failed]) = (here.topology.layout(), [0, 0]);
    for (range, owner) in layout.ranges() {
        *(if layout.nodes[owner].is_up { &mut ok } else { &mut failed }) += range.len();
    }
    let figures = [
        ("cluster_slots_assigned", ok + failed),
        ("cluster_slots_ok", ok),
        ("cluster_slots_pfail", 0),
        ("cluster_slots_fail", failed),
        ("cluster_known_nodes", layout.nodes.len()),
        ("cluster_size", layout.owners().len()),
        ("cluster_current_epoch", layout.epoch as usize),
        ("cluster_my_epoch", layout.nodes[layout.primary_of(here.node)].epoch as usize),
        ("cluster_stats_messages_sent", 0),
        ("cluster_stats_messages_received", 0),
        ("total_cluster_links_buffer_limit_exceeded", 0),
    ];
    let mut text = format!("cluster_state:{}\r\n", if layout.is_down { "fail" } else { "ok" });
    figures.iter().for_each(|(name, figure)| _ = write!(text, "{name}:{figure}\r\n"));
    cx.verbatim(text)
}

pub(super) fn shard_id(here: Here<'_>) -> Reply {
    Reply::bulk(id("shard", here.topology.layout().nodes[here.node].shard))
}

pub(super) fn failure_reports(here: Here<'_>, mut args: Args<'_>) -> Outcome {
    let (node, layout) = (here.named(args.bytes()?, UNKNOWN_NODE)?, here.topology.layout());
    let is_witness = |&other: &usize| other != here.node && layout.nodes[other].is_up;
    let witnesses = layout.owners().into_iter().filter(is_witness).count();
    Ok(if layout.nodes[node].is_up { 0 } else { witnesses }.into())
}

pub(super) fn nodes(here: Here<'_>, cx: &Context<'_>) -> Reply {
    let layout = here.topology.layout();
    let ranges = layout.ranges();
    let lines = layout.shape.data_nodes().map(|node| line(here, cx, &layout, &ranges, node) + "\n");
    cx.verbatim(lines.collect::<String>())
}

pub(super) fn replicas(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (primary, layout) = (here.named(args.bytes()?, UNKNOWN_NODE)?, here.topology.layout());
    if known_primary(&layout, primary).is_some() {
        return Err(CommandError::new("ERR The specified node is not a master"));
    }
    let replicas = layout.replicas(primary).filter(|&node| !layout.nodes[node].is_deposed);
    Ok(Reply::array(replicas.map(|node| Reply::bulk(line(here, cx, &layout, &[], node)))))
}

/// A node's line of `CLUSTER NODES`. There is no bus, so its port is 0.
fn line(here: Here<'_>, cx: &Context<'_>, layout: &Layout, ranges: &Ranges, node: usize) -> String {
    let (topology, is_me, is_up) = (here.topology, node == here.node, layout.nodes[node].is_up);
    let primary = known_primary(layout, node);
    let mut line = format!(
        "{} {}@0 {}{}{} {} 0 {} {} {}",
        topology.name(node),
        topology.spell(node, cx.session.shared.transport(), ':'),
        if is_me { "myself," } else { "" },
        if primary.is_some() { "slave" } else { "master" },
        if is_up { "" } else { ",fail" },
        primary.map_or("-", |primary| topology.name(primary)),
        if is_up && !is_me { cx.now_ms() } else { 0 },
        layout.nodes[primary.unwrap_or(node)].epoch,
        if is_up { "connected" } else { "disconnected" },
    );
    for range in ranges_of(ranges, node) {
        _ = match range.clone().into_inner() {
            (start, end) if start == end => write!(line, " {start}"),
            (start, end) => write!(line, " {start}-{end}"),
        };
    }
    for (&slot, migration) in layout.migrations.iter().filter(|_| is_me) {
        let source = usize::from(layout.holders[usize::from(slot)]);
        if migration.is_migrating && source == node {
            _ = write!(line, " [{slot}->-{}]", topology.name(migration.target));
        } else if migration.is_importing && migration.target == node {
            _ = write!(line, " [{slot}-<-{}]", topology.name(source));
        }
    }
    line
}

pub(super) fn slots(here: Here<'_>, cx: &Context<'_>) -> Reply {
    let layout = here.topology.layout();
    let describe = |node| {
        let address = here.topology.address(node, cx.session.shared.transport());
        let (ip, port) = (Reply::bulk(address.ip().to_string()), i32::from(address.port()));
        let metadata = (cx.version() != Version::Redis6_2).then(|| cx.map::<&str, &str>([]));
        Reply::array([ip, port.into(), here.topology.name(node).into()].into_iter().chain(metadata))
    };
    Reply::array(layout.ranges().into_iter().map(|(range, owner)| {
        let nodes = [owner].into_iter().chain(layout.live_replicas(owner)).map(describe);
        Reply::array(ends(&range).into_iter().chain(nodes))
    }))
}

fn ends(range: &RangeInclusive<u16>) -> [Reply; 2] {
    [range.start(), range.end()].map(|&slot| i32::from(slot).into())
}

pub(super) fn shards(here: Here<'_>, cx: &Context<'_>) -> Reply {
    let layout = here.topology.layout();
    let describe = |node: usize| {
        let endpoints = &here.topology.members[node].endpoints;
        let ip = || Some(Reply::bulk(endpoints.ip.to_string()));
        let role = if known_primary(&layout, node).is_some() { "replica" } else { "master" };
        let fields = [
            ("id", Some(here.topology.name(node).into())),
            ("port", endpoints.port.map(|port| i32::from(port).into())),
            ("tls-port", endpoints.tls_port.map(|port| i32::from(port).into())),
            ("ip", ip()),
            ("endpoint", ip()),
            ("role", Some(role.into())),
            ("replication-offset", Some(0.into())),
            ("health", Some(if layout.nodes[node].is_up { "online" } else { "fail" }.into())),
        ];
        cx.map(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
    };
    let ranges = layout.ranges();
    let primaries = layout.shape.data_nodes().filter(|&node| layout.is_primary(node));
    Reply::array(primaries.map(|primary| {
        let slots = ranges_of(&ranges, primary).filter(|_| layout.nodes[primary].is_up);
        let nodes = [primary].into_iter().chain(layout.replicas(primary)).map(describe);
        cx.map([("slots", Reply::array(slots.flat_map(ends))), ("nodes", Reply::array(nodes))])
    }))
}
