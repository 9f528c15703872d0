//! `SENTINEL`, and the rest of what a sentinel says of the primary that it watches.

use super::common::refuse;
use crate::command::family::subcommands::{container, help};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::{Context, Row, Transport, command};
use crate::command::topology::group::{Here, Topology};
use crate::command::topology::layout::Layout;
use crate::glob::Glob;
use crate::number;
use crate::reply::{Reply, replies};

/// Only sentinels have these. A handler here gets only what [`answer`] passes up.
#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("sentinel", -2, &container, "admin", &[]),
    command("sentinel|ckquorum", 3, &unsupported, "admin", &[]),
    command("sentinel|config", -4, &unsupported, "admin", &[]),
    command("sentinel|debug", -2, &unsupported, "admin", &[]),
    command("sentinel|failover", 3, &unsupported, "admin", &[]),
    command("sentinel|flushconfig", 2, &unsupported, "admin", &[]),
    command("sentinel|get-master-addr-by-name", 3, &unsupported, "admin", &[]),
    command("sentinel|get-primary-addr-by-name", 3, &unsupported, "admin +foreign", &[]),
    command("sentinel|help", 2, &help, "loading stale", &[]),
    command("sentinel|info-cache", -3, &unsupported, "admin", &[]),
    command("sentinel|is-master-down-by-addr", 6, &unsupported, "admin", &[]),
    command("sentinel|is-primary-down-by-addr", 6, &unsupported, "admin +foreign", &[]),
    command("sentinel|master", 3, &unsupported, "admin", &[]),
    command("sentinel|masters", 2, &unsupported, "admin", &[]),
    command("sentinel|monitor", 6, &unsupported, "admin", &[]),
    command("sentinel|myid", 2, &unsupported, "admin", &[]),
    command("sentinel|pending-scripts", 2, &unsupported, "admin", &[]),
    command("sentinel|primaries", 2, &unsupported, "admin +foreign", &[]),
    command("sentinel|primary", 3, &unsupported, "admin +foreign", &[]),
    command("sentinel|remove", 3, &unsupported, "admin", &[]),
    command("sentinel|replicas", 3, &unsupported, "admin", &[]),
    command("sentinel|reset", 3, &unsupported, "admin", &[]),
    command("sentinel|sentinels", 3, &unsupported, "admin", &[]),
    command("sentinel|set", -5, &unsupported, "admin", &[]),
    command("sentinel|simulate-failure", -3, &unsupported, "admin", &[]),
    command("sentinel|slaves", 3, &unsupported, "admin", &[]),
];

/// Whether a sentinel has this command of a plain server's.
pub(crate) fn has_command(name: &str) -> bool {
    const KEPT: &str = "acl auth client command hello info ping psubscribe publish punsubscribe \
        role shutdown subscribe unsubscribe";
    KEPT.split(' ').any(|kept| name.split('|').next() == Some(kept)) && name != "client|no-touch"
}

fn unsupported(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    refuse(cx, "its sentinels watch one primary, and share what they know")
}

pub(super) fn answer(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Option<Outcome> {
    let (topology, layout) = (here.topology, here.topology.layout());
    let name = topology.service_name.as_bytes();
    let subject = args.optional().unwrap_or_default();
    let known = || match subject == name {
        true => Ok(()),
        false => Err(CommandError::new("ERR No such master with that name")),
    };
    let describe = |node| cx.map(fields(topology, &layout, node));
    let others = |nodes: std::ops::Range<usize>, but: usize| {
        known().map(|()| Reply::array(nodes.filter(|&node| node != but).map(describe)))
    };
    Some(match cx.command.name {
        "publish" => {
            Err(CommandError::new("ERR Only HELLO messages are accepted by Sentinel instances."))
        }
        "role" => Ok(replies!["sentinel", replies![Reply::bulk(name)]]),
        "sentinel|ckquorum" => known().and_then(|()| check_quorum(&layout)),
        "sentinel|failover" => known().and_then(|()| failover(here, cx)),
        // The layout outlasts an outage, which is all that saving it promises.
        "sentinel|flushconfig" => Ok(Reply::ok()),
        "sentinel|get-master-addr-by-name" | "sentinel|get-primary-addr-by-name" => {
            if subject != name {
                return Some(Ok(cx.nil_array()));
            }
            let address = topology.address(layout.leader, Transport::Tcp);
            Ok(replies![&*address.ip().to_string(), &*address.port().to_string()])
        }
        "sentinel|master" | "sentinel|primary" => known().map(|()| describe(layout.leader)),
        "sentinel|masters" | "sentinel|primaries" => Ok(replies![describe(layout.leader)]),
        "sentinel|myid" => Ok(topology.name(here.node).into()),
        "sentinel|pending-scripts" => Ok(Reply::Array(Vec::new())),
        "sentinel|replicas" | "sentinel|slaves" => others(layout.shape.data_nodes(), layout.leader),
        // What it forgets, it finds again at once.
        "sentinel|reset" => Ok(Glob::new(subject).matches(name).into()),
        "sentinel|sentinels" => others(layout.shape.sentinels(), here.node),
        "sentinel|set" => known().and_then(|()| set(here, cx, args)),
        _ => return None,
    })
}

fn check_quorum(layout: &Layout) -> Outcome {
    let lead = format!("{} usable Sentinels.", layout.live_sentinels().count());
    let lacks = [
        (!layout.has_quorum()).then_some("the specified quorum for this master"),
        (!layout.has_majority()).then_some("the majority and authorize a failover"),
    ];
    let lacks = lacks.iter().flatten();
    let lacks: Vec<_> =
        lacks.map(|what| format!("Not enough available Sentinels to reach {what}")).collect();
    match lacks.is_empty() {
        true => Ok(Reply::status(&format!(
            "OK {lead} Quorum and failover authorization can be reached"
        ))),
        false => Err(format!("NOQUORUM {lead} {}", lacks.join(". ")).into()),
    }
}

fn failover(here: Here<'_>, cx: &Context<'_>) -> Outcome {
    here.change(cx, |layout, _| {
        let replica = layout.live_replicas(layout.leader).next();
        let none = CommandError::new("NOGOODSLAVE No suitable replica to promote");
        layout.promote(replica.ok_or(none)?);
        Ok(Reply::ok())
    })
}

fn set(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    here.change(cx, |layout, _| {
        while let Some(option) = args.optional() {
            let mut settings = layout.sentinel_settings.iter_mut();
            let found = settings.find(|(name, _)| option.eq_ignore_ascii_case(name.as_bytes()));
            let ((name, value), text) = found.zip(args.optional()).ok_or_else(|| {
                let lead = "ERR Unknown option or number of arguments for SENTINEL SET '";
                CommandError::quoting(lead, option, "'")
            })?;
            *value = number::parse_i64(text).filter(|&number| number > 0).ok_or_else(|| {
                let tail = format!("' for SENTINEL SET '{name}'");
                CommandError::quoting("ERR Invalid argument '", text, &tail)
            })?;
        }
        Ok(Reply::ok())
    })
}

/// What a sentinel knows of a node. It hears from each at once, so every age is 0.
fn fields(topology: &Topology, layout: &Layout, node: usize) -> Vec<(&'static str, Reply)> {
    let (address, is_up) = (topology.address(node, Transport::Tcp), layout.nodes[node].is_up);
    let is_sentinel = layout.shape.sentinels().contains(&node);
    let (kind, name) = match node == layout.leader {
        true => ("master", topology.service_name.clone()),
        false if is_sentinel => ("sentinel", topology.name(node).into()),
        false => ("slave", topology.spell(node, Transport::Tcp, ':')),
    };
    let flags = match is_up {
        true => kind.into(),
        false if kind == "master" && layout.has_quorum() => {
            "s_down,o_down,master,disconnected".into()
        }
        false => format!("s_down,{kind},disconnected"),
    };
    let run_id = topology.server(node).filter(|_| !is_sentinel).map(|it| it.run_id.clone());
    let setting = |name| (name, layout.sentinel_settings[name].to_string());
    let text = |name, value: &dyn ToString| (name, value.to_string());
    let mut fields = vec![
        ("name", name),
        text("ip", &address.ip()),
        text("port", &address.port()),
        ("runid", run_id.unwrap_or_else(|| topology.name(node).into())),
        ("flags", flags),
        text("link-pending-commands", &0),
        text("link-refcount", &1),
        text("last-ping-sent", &0),
        text("last-ok-ping-reply", &0),
        text("last-ping-reply", &0),
        setting("down-after-milliseconds"),
    ];
    let role = if layout.is_primary(node) { "master" } else { "slave" };
    let reported =
        [text("info-refresh", &0), text("role-reported", &role), text("role-reported-time", &0)];
    fields.extend(reported.into_iter().filter(|_| !is_sentinel));
    let primary = layout.primary_of(node);
    let (followed, has_link) =
        (topology.address(primary, Transport::Tcp), primary != node && layout.nodes[primary].is_up);
    fields.extend(match kind {
        "master" => vec![
            text("config-epoch", &layout.epoch),
            text("num-slaves", &layout.shape.replicas),
            text("num-other-sentinels", &(layout.shape.sentinels - 1)),
            setting("quorum"),
            setting("failover-timeout"),
            setting("parallel-syncs"),
        ],
        "slave" => vec![
            text("master-link-down-time", &0),
            text("master-link-status", &if has_link && is_up { "ok" } else { "err" }),
            text("master-host", &followed.ip()),
            text("master-port", &followed.port()),
            text("slave-priority", &100),
            text("slave-repl-offset", &0),
            text("replica-announced", &1),
        ],
        _ => vec![
            text("last-hello-message", &0),
            text("voted-leader", &"?"),
            text("voted-leader-epoch", &0),
        ],
    });
    fields.into_iter().map(|(name, value)| (name, Reply::bulk(value))).collect()
}

/// The fields of `INFO sentinel`.
pub(in crate::command::topology) fn info(topology: &Topology) -> Vec<(&'static str, String)> {
    let layout = topology.layout();
    let status = match layout.nodes[layout.leader].is_up {
        true => "ok",
        false if layout.has_quorum() => "odown",
        false => "sdown",
    };
    let primary = format!(
        "name={},status={status},address={},slaves={},sentinels={}",
        topology.service_name,
        topology.spell(layout.leader, Transport::Tcp, ':'),
        layout.shape.replicas,
        layout.shape.sentinels,
    );
    let figures = [
        ("sentinel_masters", 1),
        ("sentinel_tilt", 0),
        ("sentinel_tilt_since_seconds", -1),
        ("sentinel_total_tilt", 0),
        ("sentinel_running_scripts", 0),
        ("sentinel_scripts_queue_length", 0),
        ("sentinel_simulate_failure_flags", 0),
    ];
    let figures = figures.map(|(name, figure)| (name, figure.to_string()));
    figures.into_iter().chain([("master0", primary)]).collect()
}
