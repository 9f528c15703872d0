//! [`Category`]: the groups of commands that a user's rules name.

use super::command::{Command, Flag};
use super::features::ARRAYS;
use super::version::Version;

/// In the order in which Redis lists them.
const CATEGORIES: &str = "@keyspace @read @write @set @sortedset @list @hash @string @array @bitmap \
    @hyperloglog @geo @stream @pubsub @admin @fast @slow @blocking @dangerous @connection \
    @transaction @scripting";

/// A category, by its name with the `@`.
#[derive(Clone, Copy)]
pub(crate) struct Category(pub(crate) &'static str);

impl Category {
    pub(crate) fn all(version: Version) -> impl Iterator<Item = Self> {
        CATEGORIES.split(' ').filter(move |&tag| tag != "@array" || version.has(ARRAYS)).map(Self)
    }

    /// Finds one by its name without the `@`, in any letter case.
    pub(crate) fn named(name: &[u8], version: Version) -> Option<Self> {
        Self::all(version).find(|category| name.eq_ignore_ascii_case(category.name().as_bytes()))
    }

    pub(crate) fn name(self) -> &'static str {
        &self.0[1..]
    }

    pub(crate) fn includes(self, command: &Command) -> bool {
        self.follows_from(command, &|word| command.says(word))
    }

    /// All that the command is in.
    pub(crate) fn of(command: &Command) -> impl Iterator<Item = Self> {
        let mut said = Vec::with_capacity(16);
        said.extend(command.about.split(' '));
        Self::all(Version::default())
            .filter(move |category| category.follows_from(command, &|word| said.contains(&word)))
    }

    /// Whether the command's row names this category, or has flags that imply it.
    #[inline]
    fn follows_from(self, command: &Command, says: &impl Fn(&str) -> bool) -> bool {
        says(self.0)
            || match self.0 {
                "@read" => command.is(Flag::ReadOnly) && !says("@scripting"),
                "@dangerous" => command.is(Flag::Admin),
                "@slow" => !says("fast"),
                _ => says(self.name()),
            }
    }
}
