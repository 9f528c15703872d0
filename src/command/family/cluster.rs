//! The commands of a cluster, as a plain server answers them. `topology/` has a node's answers.

use super::subcommands::container;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::{Context, Row, command};

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("asking", 1, &disabled, "fast @connection", &[]),
    command("cluster", -2, &container, "", &[]),
    command("cluster|addslots", -3, &disabled, CHANGES, &[]),
    command("cluster|addslotsrange", -4, &disabled, CHANGES, &[]),
    command("cluster|bumpepoch", 2, &disabled, "admin stale no_async_loading ?nondeterministic_output +maybe_all", &[]),
    command("cluster|count-failure-reports", 3, &disabled, "admin loading stale ?nondeterministic_output", &[]),
    command("cluster|countkeysinslot", 3, &disabled, "stale +all", &[]),
    command("cluster|delslots", -3, &disabled, CHANGES, &[]),
    command("cluster|delslotsrange", -4, &disabled, CHANGES, &[]),
    command("cluster|failover", -2, &disabled, CHANGES, &[]),
    command("cluster|flushslots", 2, &disabled, CHANGES, &[]),
    command("cluster|forget", 3, &disabled, CHANGES, &[]),
    command("cluster|getkeysinslot", 4, &disabled, "stale ?nondeterministic_output +all", &[]),
    command("cluster|help", 2, &disabled, "loading stale", &[]),
    command("cluster|info", 2, &disabled, DESCRIBES, &[]),
    command("cluster|keyslot", 3, &disabled, "loading stale", &[]),
    command("cluster|links", 2, &disabled, DESCRIBES, &[]),
    command("cluster|meet", -4, &disabled, CHANGES, &[]),
    command("cluster|migration", -4, &disabled, CHANGES, &[]),
    command("cluster|myid", 2, &disabled, "loading stale", &[]),
    command("cluster|myshardid", 2, &disabled, DESCRIBES, &[]),
    command("cluster|nodes", 2, &disabled, DESCRIBES, &[]),
    command("cluster|replicas", 3, &disabled, "admin loading stale ?nondeterministic_output", &[]),
    command("cluster|replicate", 3, &disabled, CHANGES, &[]),
    command("cluster|reset", -2, &disabled, "admin noscript stale", &[]),
    command("cluster|saveconfig", 2, &disabled, CHANGES, &[]),
    command("cluster|set-config-epoch", 3, &disabled, CHANGES, &[]),
    command("cluster|setslot", -4, &disabled, CHANGES, &[]),
    command("cluster|shards", 2, &disabled, DESCRIBES, &[]),
    command("cluster|slaves", 3, &disabled, "admin loading stale ?nondeterministic_output", &[]),
    command("cluster|slot-stats", -4, &disabled, "loading stale ?nondeterministic_output ?request_policy:all_shards +all", &[]),
    command("cluster|slots", 2, &disabled, DESCRIBES, &[]),
    command("cluster|syncslots", -3, &disabled, "admin stale no_async_loading ?nondeterministic_output", &[]),
    command("readonly", 1, &disabled, "loading stale fast @connection", &[]),
    command("readwrite", 1, &disabled, "loading stale fast @connection", &[]),

    command("cluster|cancelslotmigrations", 2, &disabled, "admin stale no_async_loading +foreign", &[]),
    command("cluster|flushslot", -3, &disabled, "write admin no_async_loading @keyspace +foreign", &[]),
    command("cluster|getslotmigrations", 2, &disabled, "admin stale no_async_loading +foreign", &[]),
    command("cluster|migrateslots", -4, &disabled, "admin stale no_async_loading +foreign", &[]),
    command("clusterscan", -2, &disabled, "readonly @keyspace ?nondeterministic_output ?request_policy:special ?response_policy:special +foreign", &[]),
];

const CHANGES: &str = "admin stale no_async_loading +maybe_all";
const DESCRIBES: &str = "loading stale ?nondeterministic_output";

pub(super) fn disabled(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Err(CommandError::new("ERR This instance has cluster support disabled"))
}
