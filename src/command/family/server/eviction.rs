//! Redis's `maxmemory` and its policies, as the store's bounds.

use crate::command::session::{Context, ServerMode};
use crate::error::Result;
use crate::keyspace::{Bounds, Eviction};

/// A policy's name says which keys may go. The store chooses among them in one way for all.
pub(super) const POLICIES: &[&str] = &[
    "volatile-lru",
    "volatile-lfu",
    "volatile-random",
    "volatile-ttl",
    "volatile-lrm",
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-random",
    "allkeys-lrm",
    "noeviction",
];

fn bounds(cx: &Context<'_>) -> Bounds {
    cx.db.scope.keyspace().bounds()
}

pub(super) fn max_memory(cx: &Context<'_>) -> Result<i64> {
    Ok(bounds(cx).max_bytes.map_or(0, |bytes| bytes.try_into().unwrap_or(i64::MAX)))
}

pub(super) fn set_max_memory(cx: &Context<'_>, bytes: i64) -> Result<()> {
    let (old, max_bytes) = (bounds(cx), usize::try_from(bytes).ok().filter(|&bytes| bytes > 0));
    cx.server.modes.set(ServerMode::MemoryLimit, max_bytes.is_some());
    cx.db.scope.set_bounds(Bounds { max_bytes, eviction: Some(old.eviction()), ..old })
}

pub(super) fn policy_name(cx: &Context<'_>) -> &'static str {
    let bounds = bounds(cx);
    bounds.label.unwrap_or(match bounds.eviction() {
        Eviction::AnyKey => "allkeys-lru",
        Eviction::WithDeadline => "volatile-lru",
        Eviction::Never => "noeviction",
    })
}

pub(super) fn policy(cx: &Context<'_>) -> Result<i64> {
    let name = policy_name(cx);
    Ok(POLICIES.iter().take_while(|&&other| other != name).count() as i64)
}

pub(super) fn set_policy(cx: &Context<'_>, position: i64) -> Result<()> {
    let name = POLICIES[position as usize];
    let eviction = Some(match name.split_once('-') {
        Some(("allkeys", _)) => Eviction::AnyKey,
        Some(_) => Eviction::WithDeadline,
        None => Eviction::Never,
    });
    let counts_uses = name.ends_with("lfu");
    cx.db.scope.set_bounds(Bounds { eviction, counts_uses, label: Some(name), ..bounds(cx) })
}
