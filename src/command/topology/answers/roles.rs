//! The commands that change who follows whom. They reach only the topology's own nodes.

use super::common::UNKNOWN_NODE;
use crate::command::family::replication::{NO_DIALING, read_failover, read_primary};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::command::topology::group::Here;
use crate::reply::Reply;

pub(super) fn failover(here: Here<'_>, cx: &Context<'_>, args: Args<'_>) -> Outcome {
    here.change(cx, |layout, _| {
        let wanted = read_failover(cx, args)?.map(|target| here.topology.find(target));
        let is_wanted = |&node: &usize| wanted.is_none_or(|wanted| wanted == Some(node));
        let replica = layout.live_replicas(here.node).find(is_wanted);
        layout.promote(
            replica
                .ok_or(CommandError::new("ERR FAILOVER target HOST and PORT is not a replica."))?,
        );
        Ok(Reply::ok())
    })
}

/// A node that is told to follow a replica follows that one's primary.
pub(super) fn replicaof(here: Here<'_>, cx: &Context<'_>, args: Args<'_>) -> Outcome {
    let target = read_primary(args)?.map(|target| here.topology.find(target).ok_or(NO_DIALING));
    let (target, me) = (target.transpose()?, here.node);
    here.change(cx, |layout, _| {
        match target {
            None => layout.nodes[me].primary = None,
            Some(node) if node == me => {
                return Err(CommandError::new("ERR Can't replicate myself"));
            }
            Some(node) if layout.nodes[me].primary == Some(node) => {
                return Ok(Reply::status("OK Already connected to specified master"));
            }
            Some(node) if layout.primary_of(node) == me => layout.promote(node),
            Some(node) => layout.follow(me, layout.primary_of(node)),
        }
        Ok(Reply::ok())
    })
}

pub(super) fn cluster_failover(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    if args.len() > 1 {
        return Err(CommandError::BadSubcommand);
    }
    let is_forced = args.eat("FORCE") || args.eat("TAKEOVER");
    args.end()?;
    here.change(cx, |layout, _| {
        let primary = layout.nodes[here.node].primary;
        let primary = primary
            .ok_or(CommandError::new("ERR You should send CLUSTER FAILOVER to a replica"))?;
        if !(is_forced || layout.nodes[primary].is_up) {
            let why = "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE";
            return Err(CommandError::new(why));
        }
        layout.promote(here.node);
        Ok(Reply::ok())
    })
}

pub(super) fn replicate(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (primary, me) = (here.named(args.bytes()?, UNKNOWN_NODE)?, here.node);
    here.change(cx, |layout, scope| {
        let has_keys = !scope.names_where(0, &|key| layout.holder(key) == me)?.is_empty();
        Err(CommandError::new(if primary == me {
            "ERR Can't replicate myself"
        } else if !layout.is_primary(primary) {
            "ERR I can only replicate a master, not a replica."
        } else if has_keys || layout.owners().contains(&me) {
            "ERR To set a master the node must be empty and without assigned slots."
        } else {
            layout.migrations.retain(|_, migration| migration.target != me);
            layout.follow(me, primary);
            return Ok(Reply::ok());
        }))
    })
}

/// The nodes have all met.
pub(super) fn meet(here: Here<'_>, mut args: Args<'_>) -> Outcome {
    if args.len() > 3 {
        return Err(CommandError::BadSubcommand);
    }
    here.topology.find((args.bytes()?, args.integer()?)).ok_or(NO_DIALING)?;
    Ok(Reply::ok())
}
