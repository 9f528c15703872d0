//! What `LMPOP`, `ZMPOP` and their blocking forms share.

use std::time::Duration;

use crate::End;
use crate::command::protocol::{Args, Outcome};
use crate::command::session::Context;

/// Reads a family's word for an end.
type ReadEnd = fn(&mut Args<'_>) -> Outcome<End>;

/// A request for up to `count` elements of the first of `keys` that exists.
pub(super) struct ManyPop<'a> {
    pub(super) keys: &'a [&'a [u8]],
    pub(super) end: End,
    pub(super) count: usize,
}

impl<'a> ManyPop<'a> {
    pub(super) fn parse(mut args: Args<'a>, end: ReadEnd) -> Outcome<Self> {
        let key_count = args.key_count()?;
        let mut pop = Self { keys: args.slice(key_count)?, end: end(&mut args)?, count: 1 };
        if args.eat("COUNT") {
            pop.count = args.count(1, "ERR count should be greater than 0")?;
        }
        args.end().map(|()| pop)
    }

    /// Redis: the timeout comes first, but is read last.
    pub(super) fn parse_blocking(
        cx: &Context<'_>,
        mut args: Args<'a>,
        end: ReadEnd,
    ) -> Outcome<(Self, Option<Duration>)> {
        let timeout = args.bytes()?;
        Ok((Self::parse(args, end)?, cx.timeout(timeout)?))
    }
}
