//! The table of commands, put together from the families' rows.

use std::sync::LazyLock;

use super::family;
use super::session::{Row, Table};

/// Every command, by the group that Redis's documentation puts it in.
const FAMILIES: &[(&str, &[Row])] = &[
    ("bitmap", family::bitmap::COMMANDS),
    ("cluster", family::cluster::COMMANDS),
    ("connection", family::client::COMMANDS),
    ("generic", family::key::COMMANDS),
    ("generic", family::replication::GENERIC_COMMANDS),
    #[cfg(feature = "snapshot")]
    ("generic", family::dump::COMMANDS),
    ("geo", family::geo::COMMANDS),
    ("hash", family::hash::COMMANDS),
    ("hyperloglog", family::hyperloglog::COMMANDS),
    ("list", family::list::COMMANDS),
    ("pubsub", family::pubsub::COMMANDS),
    ("scripting", family::script::COMMANDS),
    ("server", family::acl::COMMANDS),
    ("server", family::server::COMMANDS),
    #[cfg(feature = "fake")]
    ("server", family::server::served::COMMANDS),
    #[cfg(feature = "fake")]
    ("server", family::server::served::command_log::COMMANDS),
    ("server", family::replication::COMMANDS),
    ("stream", family::stream::COMMANDS),
    ("set", family::set::COMMANDS),
    ("sorted-set", family::zset::COMMANDS),
    ("string", family::string::COMMANDS),
    ("transactions", family::transaction::COMMANDS),
];

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(FAMILIES));

/// A sentinel has few of those, and one command of its own.
#[cfg(feature = "fake")]
pub(crate) static SENTINEL_TABLE: LazyLock<Table> = LazyLock::new(|| {
    use super::topology::sentinel;

    let keep = |rows: &[Row]| -> Vec<Row> {
        rows.iter().copied().filter(|row| sentinel::has_command(row.name())).collect()
    };
    let kept: Vec<_> = FAMILIES.iter().map(|&(group, rows)| (group, keep(rows))).collect();
    let kept = kept.iter().map(|(group, rows)| (*group, &rows[..]));
    Table::new(&Vec::from_iter(kept.chain([("sentinel", sentinel::COMMANDS)])))
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::protocol::{Category, Flag, Version};

    #[test]
    fn every_command_has_its_versions() {
        for command in TABLE.commands.all() {
            let name = command.name;
            assert!(Version::ALL.iter().any(|version| version.knows_command(name)), "{name}");
            assert_eq!(
                command.is(Flag::Foreign),
                !Version::default().knows_command(name),
                "{name}"
            );
        }
    }

    #[test]
    #[cfg(feature = "fake")]
    fn every_command_of_a_sentinel_has_its_versions() {
        for command in SENTINEL_TABLE.commands.all() {
            let name = command.name;
            let knows = |version: &Version| {
                version.knows_command(name) || version.knows_sentinel_command(name)
            };
            assert!(Version::ALL.iter().any(knows), "{name}");
            assert_eq!(command.is(Flag::Foreign), !knows(&Version::default()), "{name}");
        }
    }

    #[test]
    fn every_command_that_touches_data_has_a_category_for_it() {
        const GENERAL: [&str; 5] = ["read", "write", "fast", "slow", "blocking"];
        for command in TABLE.commands.all() {
            let name = command.name;
            for tag in command.about.split(' ').filter_map(|word| word.strip_prefix('@')) {
                assert!(Category::named(tag.as_bytes(), Version::default()).is_some(), "{name}");
            }
            let has_own = Category::of(command).any(|category| !GENERAL.contains(&category.name()));
            let touches_data = command.is(Flag::Write) || command.is(Flag::ReadOnly);
            // Redis: these have none.
            assert!(
                has_own || !touches_data || matches!(name, "memory|usage" | "lolwut"),
                "{name}"
            );
        }
    }

    #[test]
    fn a_name_is_found_in_any_case_and_with_no_other_change() {
        let found = |name: &[u8]| TABLE.commands.find(&[name]).map(|command| command.name);
        let top_level = TABLE.commands.all().iter().filter(|command| command.name_words == 1);
        for name in top_level.map(|command| command.name) {
            assert_eq!(found(name.to_ascii_uppercase().as_bytes()), Some(name));
            for (at, bit) in (0..name.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
                let mut changed = name.as_bytes().to_vec();
                changed[at] ^= 1 << bit;
                let is_same = changed.eq_ignore_ascii_case(name.as_bytes());
                assert_eq!(found(&changed) == Some(name), is_same, "{}", changed.escape_ascii());
            }
        }
    }
}
