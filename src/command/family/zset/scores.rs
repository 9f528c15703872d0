//! Scores, and members with them, as replies.

use crate::command::session::Context;
use crate::object::zset::Scored;
use crate::reply::Reply;

pub(super) fn maybe_score(cx: &Context<'_>, score: Option<f64>) -> Reply {
    score.map(|score| cx.double(score)).into()
}

/// Members, each with its score or without.
pub(super) fn members(cx: &Context<'_>, entries: Vec<Scored>, with_scores: bool) -> Reply {
    if with_scores {
        cx.pairs(entries.into_iter().map(|(member, score)| (member, cx.double(score))))
    } else {
        Reply::long_array(entries.into_iter().map(|(member, _)| member.into()))
    }
}
