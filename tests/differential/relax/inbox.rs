//! The rules for what a connection receives, among several.

use super::Evidence;
use crate::support::frame::Frame;

pub fn same_messages(e: &Evidence) -> bool {
    in_canonical_order(e.ours.items()) == in_canonical_order(e.theirs.items())
}

fn kind(frame: &Frame) -> &[u8] {
    frame.items().first().map_or(&[], Frame::bytes)
}

/// Sorts one message's deliveries by pattern, and one UNSUBSCRIBE's confirmations by channel.
/// Redis visits the clients of a broadcast by address, so word of a broken redirect goes last.
fn in_canonical_order(frames: &[Frame]) -> Vec<Frame> {
    let together = |a: &Frame, b: &Frame| {
        kind(a) == kind(b)
            && match kind(a) {
                b"pmessage" => a.items()[2..] == b.items()[2..],
                b"invalidate" => true,
                other => other.ends_with(b"unsubscribe"),
            }
    };
    let (mut frames, mut sorted) = (frames.to_vec(), Vec::new());
    frames.sort_by_key(|frame| kind(frame) == b"tracking-redir-broken");
    // Whether a change's invalidation precedes its notifications differs from command to command.
    let is_message =
        |frame: &Frame| matches!(kind(frame), b"message" | b"pmessage" | b"invalidate");
    for run in frames.chunk_by_mut(|a, b| is_message(a) && is_message(b)) {
        run.sort_by_key(|frame| {
            frame.items().iter().take(2).any(|word| word.bytes().ends_with(b"invalidate"))
        });
    }
    for run in frames.chunk_by(together) {
        let mut subjects: Vec<_> = run.iter().filter_map(|frame| frame.items().get(1)).collect();
        subjects.sort_unstable();
        let mut run = run.to_vec();
        for (frame, subject) in run.iter_mut().zip(subjects) {
            if let Frame::List(_, items) = frame {
                items[1] = subject.clone();
            }
        }
        sorted.extend(run);
    }
    sorted
}

/// The fields of CLIENT INFO that describe the client, not the server's buffers and counters.
const CLIENT_FIELDS: &str = "id addr laddr name age idle flags db sub psub ssub multi watch cmd \
    user redir resp lib-name lib-ver";

pub fn same_clients(e: &Evidence) -> bool {
    let described = |reply: &Frame| -> Vec<String> {
        let describe = |field: &str| match field.split_once('=') {
            Some((name, _)) if !CLIENT_FIELDS.split(' ').any(|kept| kept == name) => name.into(),
            _ => field.into(),
        };
        // Redis stamps a timeout's reply with the second that it cached before the clock jumped.
        let describe_line = |line: &str| -> Vec<String> {
            let has_blocked = line.contains(" cmd=b") || line.contains(" cmd=xread");
            // Once a watched key has changed, Redis may or may not go on watching and queueing.
            let is_dirty =
                line.split(' ').any(|field| field.starts_with("flags=") && field.contains('d'));
            let is_compared = |field: &&str| match field.split_once('=') {
                Some(("idle", _)) => !has_blocked,
                Some(("watch" | "multi", _)) => !is_dirty,
                _ => true,
            };
            line.split(' ').filter(is_compared).map(describe).collect()
        };
        reply.text().split('\n').flat_map(describe_line).collect()
    };
    e.ours.outline() == e.theirs.outline() && described(e.ours) == described(e.theirs)
}
