//! The key of a hash command.

use crate::command::protocol::{Args, Outcome};
use crate::command::session::Context;
use crate::handle::{HashRef, Locked};
use crate::object::hash::Hash;
use crate::value::Value;

type Handle<'a, 'scope> = HashRef<'a, Value, Locked<'scope>>;

/// The hash that the next argument names.
pub(super) fn open<'a, 'words: 'a, 'scope>(
    cx: &'a Context<'scope>,
    args: &mut Args<'words>,
) -> Outcome<Handle<'a, 'scope>> {
    Ok(cx.db.hash(args.bytes()?))
}

/// Redis: for some commands, a key of the wrong type wins over bad arguments.
pub(super) fn type_first<T>(hash: &Handle<'_, '_>, parsed: Outcome<T>) -> Outcome<T> {
    if parsed.is_err() {
        hash.open(|slot| slot.view::<Hash>().map(drop))?;
    }
    parsed
}
