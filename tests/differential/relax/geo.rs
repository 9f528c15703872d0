//! The rule for places that are equally far away.

use std::collections::HashMap;

use super::{Evidence, Plan, distinct, leaves};
use crate::support::frame::Frame;
use crate::support::words::{Words, has, number};
use crate::words;

fn scored(key: &[u8]) -> Words {
    words!["ZRANGE", key, "0", "-1", "WITHSCORES"]
}

/// Reads the places, and drops what a search with COUNT stores once it has been compared.
pub fn places(words: &Words) -> Plan {
    if !has(words, "COUNT") || words.len() < 3 {
        return Plan::default();
    }
    let stores = |pair: &&[Vec<u8>]| has(&pair[..1], "STORE") || has(&pair[..1], "STOREDIST");
    let (source, stored) = match has(&words[..1], "GEOSEARCHSTORE") {
        true => (&words[2], Some(&words[1])),
        false => (&words[1], words.windows(2).rfind(stores).map(|pair| &pair[1])),
    };
    Plan {
        before: vec![scored(source)],
        witness: stored.map(|key| scored(key)),
        repair: stored.map(|key| words!["DEL", key]).into_iter().collect(),
        ..Plan::default()
    }
}

/// Whether the replies, and what was stored, are equal once each member stands for its position.
pub fn same_positions(e: &Evidence) -> bool {
    let Some(source) = e.context.first().map(|probe| leaves(&probe.theirs)) else {
        return e.ours == e.theirs;
    };
    let positions: HashMap<_, _> = source.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect();
    let position = |member: &Frame| {
        positions.get(member).and_then(|score| number(score.bytes()).map(f64::trunc))
    };
    let alike = |ours: Vec<Vec<&Frame>>, theirs: Vec<Vec<&Frame>>| {
        let same =
            |(a, b): (&Vec<_>, &Vec<_>)| position(a[0]) == position(b[0]) && a[1..] == b[1..];
        ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(same)
            && distinct(ours.iter().map(|place| place[0]).collect())
    };
    match e.context.get(1) {
        Some(stored) if stored.ours != stored.theirs => {
            let [ours, theirs] = [&stored.ours, &stored.theirs]
                .map(|reply| leaves(reply).chunks(2).map(<[_]>::to_vec).collect());
            e.ours == e.theirs && alike(ours, theirs)
        }
        _ => {
            let [ours, theirs] = [e.ours, e.theirs].map(|r| r.items().iter().map(leaves).collect());
            e.ours == e.theirs
                || (!e.ours.items().is_empty() && super::same_outline(e) && alike(ours, theirs))
        }
    }
}
