//! Which shards a command must lock.

use crate::command::protocol::{Command, Flag, KeyLayout, is_keyword};
use crate::keyspace::{KeyId, Keyspace, Shards};

/// The shards that the command needs, and its first argument if that is a key.
#[inline(always)]
pub(super) fn shards<'a>(
    command: &Command,
    keyspace: &Keyspace,
    db: u8,
    argv: &[&'a [u8]],
) -> (Shards, Option<KeyId<'a>>) {
    match (command.key_layout, argv) {
        (KeyLayout::NoKeys, _) => (Shards::NONE, None),
        // The processor predicts this branch, and so hashes the key while it still finds the row.
        (KeyLayout::First | KeyLayout::FirstAndMore, &[_, name, ref rest @ ..]) => {
            let first = KeyId { hash: keyspace.hash(name), db, name };
            let is_alone = command.key_layout == KeyLayout::First || rest.is_empty();
            let shards =
                if is_alone { Shards::of([first]) } else { search(command, keyspace, argv) };
            (shards, Some(first))
        }
        _ => (search(command, keyspace, argv), None),
    }
}

/// The shards of all the arguments that may be keys.
#[inline(never)]
fn search(command: &Command, keyspace: &Keyspace, argv: &[&[u8]]) -> Shards {
    let is_given = |option: &&str| argv.iter().any(|argument| is_keyword(argument, option));
    if command.is(Flag::LocksAll) || command.lock_all_options.iter().any(is_given) {
        return Shards::ALL;
    }
    let mut shards = if command.is(Flag::LocksOne) { Shards::NONE.with(0) } else { Shards::NONE };
    for spec in command.keys {
        let (positions, step) = spec.candidates(argv);
        let mut at = positions.start;
        while at < positions.end.min(argv.len()) {
            shards = shards.with(keyspace.hash(argv[at]));
            at += step;
        }
    }
    shards
}
