//! Finds the differences in a played episode.

use std::collections::HashSet;

use crate::relax::{self, Evidence, History};
use crate::run::{Both, Exchange, Role};
use crate::support::frame::Frame;

/// An exchange in which the two sides disagree.
pub struct Difference {
    pub index: usize,
    /// Much the same for differences that have one cause.
    pub signature: String,
}

/// The differences up to the first one after which the two sides' data may no longer be equal.
pub fn differences(log: &[Exchange], read_only: &HashSet<String>) -> Vec<Difference> {
    let (mut found, mut history) = (Vec::new(), History::default());
    for (index, exchange) in log.iter().enumerate() {
        let Exchange { words, name, replies, events, .. } = exchange;
        let Both { ours, theirs } = replies;
        let context = exchange.context.iter().map(|&index| &log[index].replies).collect();
        let witnessed =
            exchange.context.last().is_some_and(|&last| log[last].role == Role::Witness);
        let evidence = Evidence { name, words, ours, theirs, context, witnessed, history };
        history = History::after(&evidence);
        if exchange.role != Role::Witness && !relax::agree(&evidence) {
            let signature = format!("{name}: {} for {}", sketch(ours), sketch(theirs));
            found.push(Difference { index, signature });
            let harmless = read_only.contains(name) || (ours.is_error() && theirs.is_error());
            if !harmless || exchange.role == Role::Probe {
                break;
            }
        } else if !relax::events_agree(&evidence, events) {
            found.push(Difference { index, signature: format!("{name}: notifications") });
            break;
        }
    }
    found
}

/// A reply's type, with the gist of an error.
fn sketch(reply: &Frame) -> String {
    match reply {
        Frame::Error(_) => {
            let text = reply.text();
            let plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
            format!("-{}", text.split(' ').filter(plain).take(6).collect::<Vec<_>>().join(" "))
        }
        Frame::List(shape, _) => format!("{shape:?}").to_lowercase(),
        other => other.outline().to_string(),
    }
}
