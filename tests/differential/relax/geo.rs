//! The rule for places that are equally far away.

use std::collections::HashMap;

use super::{EVERYTHING, Evidence, Plan, distinct, leaves, same_outline, within};
use crate::support::frame::Frame;
use crate::support::words::{Words, has};
use crate::words;

/// Finds every place with its distance, and drops what is stored once it has been compared.
pub fn places(words: &Words) -> Plan {
    if !has(words, "COUNT") || has(words, EVERYTHING) || words.len() < 3 {
        return Plan::default();
    }
    let (mut search, mut stored) = (words.clone(), None);
    if has(&words[..1], "GEOSEARCHSTORE") {
        stored = Some(search.remove(1));
        search[0] = b"GEOSEARCH".into();
        search.retain(|word| !word.eq_ignore_ascii_case(b"STOREDIST"));
    }
    let stores = |pair: &[Vec<u8>]| has(&pair[..1], "STORE") || has(&pair[..1], "STOREDIST");
    while let Some(at) = search[1..].windows(2).position(stores) {
        stored = search.drain(at + 1..at + 3).next_back();
    }
    search.extend(words!["WITHDIST", "COUNT", EVERYTHING]);
    Plan {
        before: vec![search],
        witness: stored.as_ref().map(|key| words!["ZRANGE", key, "0", "-1", "WITHSCORES"]),
        repair: stored.iter().map(|key| words!["DEL", key]).collect(),
        ..Plan::default()
    }
}

/// Whether the replies, and what was stored, are equal once each place stands for its distance.
pub fn same_distances(e: &Evidence) -> bool {
    let Some(all) = e.context.first() else {
        // The search for every place, whose own ties the distances show.
        let [ours, theirs] =
            [e.ours, e.theirs].map(|all| all.items().iter().map(|p| p.items().get(1)));
        return ours.eq(theirs) && e.ours.sorted(1) == e.theirs.sorted(1);
    };
    let all: HashMap<_, _> = all.theirs.items().iter().map(leaves).map(|p| (p[0], p)).collect();
    let distance = |member: &Frame| all.get(member).and_then(|place| place.get(1));
    if let Some(stored) = e.context.get(1) {
        let [ours, theirs] = [&stored.ours, &stored.theirs].map(|reply| {
            leaves(reply).chunks_exact(2).map(|pair| (pair[0], pair[1])).collect::<HashMap<_, _>>()
        });
        let distances = |scores: &HashMap<&Frame, _>| {
            let mut distances: Vec<_> = scores.keys().map(|member| distance(member)).collect();
            distances.sort_unstable();
            distances
        };
        let scored_alike = ours.iter().all(|(member, a)| theirs.get(member).is_none_or(|b| a == b));
        return e.ours == e.theirs && scored_alike && distances(&ours) == distances(&theirs);
    }
    let [ours, theirs] = [e.ours, e.theirs].map(|r| Vec::from_iter(r.items().iter().map(leaves)));
    let tied = |(a, b): (&Vec<&Frame>, &Vec<&Frame>)| {
        distance(a[0]) == distance(b[0]) && all.get(a[0]).is_some_and(|place| within(a, place))
    };
    !ours.is_empty()
        && same_outline(e)
        && ours.iter().zip(&theirs).all(tied)
        && distinct(ours.iter().map(|place| place[0]).collect())
}
