//! `LCS`, and `STRALGO`, which it replaced.

use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::handle::Access;
use crate::object::Stored;
use crate::object::lcs::{self, Run};
use crate::reply::Reply;

const NOT_STRINGS: CommandError =
    CommandError::new("ERR The specified keys must contain string values");
const TOO_LONG: CommandError = CommandError::new(
    "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
);

#[derive(Default)]
struct Options {
    len_only: bool,
    indexes: bool,
    min_run: i64,
    with_run_len: bool,
}

pub(super) fn lcs(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let keys = args.take::<2>()?.map(|key| cx.db.id(key));
    let limit = cx.db.scope.limits()?.max_string_bytes;
    cx.db.scope.read_many(&keys, |found| {
        Ok(match [found[0], found[1]].map(Stored::string_or_empty) {
            [Ok(a), Ok(b)] => {
                Options::read(args).and_then(|options| options.compare(cx, a, b, limit))
            }
            _ => Err(NOT_STRINGS),
        })
    })?
}

pub(super) fn stralgo(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    if !args.eat("LCS") {
        return Err(CommandError::SYNTAX);
    }
    let (mut keys, mut strings, mut options) = (None, None, Vec::new());
    while !args.is_empty() {
        if keys.is_none() && args.eat("KEYS") {
            keys = Some(args.take::<2>()?);
        } else if args.eat("STRINGS") {
            strings = Some(args.take::<2>()?);
        } else {
            options.push(args.bytes()?);
        }
    }
    match (keys, strings) {
        (Some(keys), None) => lcs(cx, Args(&[&keys[..], &options].concat())),
        (None, Some([a, b])) => {
            let limit = cx.db.scope.limits()?.max_string_bytes;
            Options::read(Args(&options))?.compare(cx, a, b, limit)
        }
        (Some(_), Some(_)) => Err(CommandError::new("ERR Either use STRINGS or KEYS")),
        (None, None) => Err(CommandError::new(
            "ERR Please specify two strings: STRINGS or KEYS options are mandatory",
        )),
    }
}

impl Options {
    fn read(mut args: Args<'_>) -> Outcome<Self> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match word.bytes() {
                b"LEN" => options.len_only = true,
                b"IDX" => options.indexes = true,
                b"MINMATCHLEN" => options.min_run = args.integer()?,
                b"WITHMATCHLEN" => options.with_run_len = true,
                _ => return Err(CommandError::SYNTAX),
            }
        }
        if options.len_only && options.indexes {
            return Err(CommandError::new(
                "ERR If you want both the length and indexes, please just use IDX.",
            ));
        }
        Ok(options)
    }

    fn compare(&self, cx: &Context<'_>, a: &[u8], b: &[u8], limit: usize) -> Outcome {
        // Redis: the limit is on its own table, which takes four bytes for each pair of prefixes.
        if (a.len() + 1).saturating_mul(b.len() + 1) > limit / 4 {
            return Err(TOO_LONG);
        }
        if self.len_only {
            return Ok(lcs::len(a, b).into());
        }
        let runs = lcs::runs(a, b);
        if !self.indexes {
            let bytes = runs.iter().rev().flat_map(|run| &a[run.a_start..][..run.len]);
            return Ok(Reply::bulk(bytes.copied().collect::<Vec<_>>()));
        }
        let len: usize = runs.iter().map(|run| run.len).sum();
        let listed = runs.iter().filter(|run| run.len as i64 >= self.min_run);
        let matches = Reply::array(listed.map(|run| self.describe(run)));
        Ok(cx.map([("matches", matches), ("len", len.into())]))
    }

    fn describe(&self, run: &Run) -> Reply {
        let span = |start: usize| Reply::array([start, start + run.len - 1]);
        let len = self.with_run_len.then(|| run.len.into());
        Reply::array([span(run.a_start), span(run.b_start)].into_iter().chain(len))
    }
}
