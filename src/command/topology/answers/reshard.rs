//! The commands that move slots and keys between a cluster's nodes.

use std::collections::BTreeSet;

use super::common::{UNKNOWN_NODE, read_slot, refuse};
use super::keys::in_slot;
use crate::command::family::replication::{NO_DIALING, Transfer, read_transfer};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::Context;
use crate::command::topology::group::Here;
use crate::command::topology::layout::Layout;
use crate::command::topology::slot::{SLOTS, key_slot};
use crate::number;
use crate::reply::Reply;

pub(super) fn set_slot(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let me = here.node;
    here.change(cx, |layout, scope| {
        if !layout.is_primary(me) {
            return Err(CommandError::new("ERR Please use SETSLOT only with masters."));
        }
        let (slot, action) = (read_slot(args.bytes()?)?, Keyword::new(args.bytes()?));
        let is_mine = layout.owner(slot) == Some(me);
        let primary = |name, lead| match here.named(name, lead)? {
            node if layout.is_primary(node) => Ok(node),
            _ => Err(CommandError::new("ERR Target node is not a master")),
        };
        match (action.bytes(), args.rest()) {
            (b"MIGRATING", [_]) if !is_mine => {
                return Err(format!("ERR I'm not the owner of hash slot {slot}").into());
            }
            (b"IMPORTING", [_]) if is_mine => {
                return Err(format!("ERR I'm already the owner of hash slot {slot}").into());
            }
            (b"MIGRATING", [name]) => {
                let target = primary(name, "ERR I don't know about node ")?;
                layout.migration_to(slot, target).is_migrating = true;
            }
            (b"IMPORTING", [name]) => {
                primary(name, "ERR I don't know about node ")?;
                layout.migration_to(slot, me).is_importing = true;
            }
            (b"STABLE", []) => stabilize(layout, me, slot),
            (b"NODE", [name]) => {
                let target = primary(name, UNKNOWN_NODE)?;
                if is_mine && target != me && !in_slot(here, scope, slot)?.is_empty() {
                    return Err(format!(
                        "ERR Can't assign hashslot {slot} to a different node while I still hold \
                         keys for this hash slot."
                    )
                    .into());
                }
                if layout.owner(slot) != Some(target) {
                    bump_unless_latest(layout, target);
                }
                layout.assign(slot, target);
            }
            _ => {
                return Err(CommandError::new(
                    "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP",
                ));
            }
        }
        Ok(Reply::ok())
    })
}

/// Ends one node's part in a migration. Once neither has one, the keys are all the owner's again.
fn stabilize(layout: &mut Layout, node: usize, slot: u16) {
    let is_owner = layout.owner(slot) == Some(node);
    if let Some(migration) = layout.migrations.get_mut(&slot) {
        migration.is_migrating &= !is_owner;
        migration.is_importing &= migration.target != node;
    }
    layout.migrations.retain(|_, migration| migration.is_importing || migration.is_migrating);
}

fn bump_unless_latest(layout: &mut Layout, node: usize) -> bool {
    let is_behind = layout.nodes[node].epoch < layout.epoch;
    if is_behind {
        layout.bump_epoch(node);
    }
    is_behind
}

pub(super) fn bump_epoch(here: Here<'_>, cx: &Context<'_>) -> Outcome {
    here.change(cx, |layout, _| {
        let outcome = if bump_unless_latest(layout, here.node) { "BUMPED" } else { "STILL" };
        Ok(Reply::status(&format!("{outcome} {}", layout.epoch)))
    })
}

/// Reads the slots of `ADDSLOTS`, `DELSLOTS` or their forms for ranges. A slot that `is_wrong` is
/// already in the `state` that is asked for.
fn read_slots(
    cx: &Context<'_>,
    args: Args<'_>,
    state: &str,
    is_wrong: impl Fn(u16) -> bool,
) -> Outcome<BTreeSet<u16>> {
    let width = if cx.command.name.ends_with("range") { 2 } else { 1 };
    if !args.len().is_multiple_of(width) {
        return Err(CommandError::WrongArity);
    }
    let numbers = args.rest().iter().map(|text| read_slot(text)).collect::<Outcome<Vec<_>>>()?;
    let mut slots = BTreeSet::new();
    for (start, end) in numbers.chunks(width).map(|ends| (ends[0], ends[width - 1])) {
        if start > end {
            let why =
                format!("ERR start slot number {start} is greater than end slot number {end}");
            return Err(why.into());
        }
        for slot in start..=end {
            if is_wrong(slot) {
                return Err(format!("ERR Slot {slot} is already {state}").into());
            } else if !slots.insert(slot) {
                return Err(format!("ERR Slot {slot} specified multiple times").into());
            }
        }
    }
    Ok(slots)
}

pub(super) fn add_slots(here: Here<'_>, cx: &Context<'_>, args: Args<'_>) -> Outcome {
    here.change(cx, |layout, _| {
        let slots = read_slots(cx, args, "busy", |slot| layout.owner(slot).is_some())?;
        if !layout.is_primary(here.node) {
            return refuse(cx, "this node is a replica");
        }
        slots.into_iter().for_each(|slot| layout.assign(slot, here.node));
        Ok(Reply::ok())
    })
}

pub(super) fn delete_slots(here: Here<'_>, cx: &Context<'_>, args: Args<'_>) -> Outcome {
    here.change(cx, |layout, _| {
        let slots = read_slots(cx, args, "unassigned", |slot| layout.owner(slot).is_none())?;
        layout.unassigned.extend(slots);
        Ok(Reply::ok())
    })
}

pub(super) fn flush_slots(here: Here<'_>, cx: &Context<'_>) -> Outcome {
    here.change(cx, |layout, scope| {
        if !scope.names_where(0, &|key| layout.holds(here.node, key))?.is_empty() {
            return Err(CommandError::new("ERR DB must be empty to perform CLUSTER FLUSHSLOTS."));
        }
        let own: Vec<_> =
            (0..SLOTS).filter(|&slot| layout.owner(slot) == Some(here.node)).collect();
        layout.unassigned.extend(own);
        Ok(Reply::ok())
    })
}

/// Keys can go only to the node that is importing their slot.
pub(super) fn migrate(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (Transfer { keys, keeps_a_copy }, [host, port]) = (read_transfer(cx, args)?, args.take()?);
    let Some(slot) = keys.first().map(key_slot) else { return Ok(Reply::status("NOKEY")) };
    let target = number::parse_i64(port).and_then(|port| here.topology.find((host, port)));
    let (target, layout) = (target.ok_or(NO_DIALING)?, here.topology.layout());
    if !layout.nodes[target].is_up {
        return Err(CommandError::new("IOERR error or timeout connecting to the client"));
    } else if layout.import(target, slot).is_none() {
        let owner = here.topology.spell(here.node, cx.session.shared.transport(), ':');
        return Err(format!("ERR Target instance replied with error: MOVED {slot} {owner}").into());
    } else if keeps_a_copy {
        return refuse(cx, "with COPY, a key would be on two nodes");
    }
    keys.iter().try_for_each(|key| here.topology.move_key(cx.db.scope, key))?;
    Ok(Reply::ok())
}
