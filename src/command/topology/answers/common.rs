//! What the answers share: reading nodes and slots, and changing the layout.

use crate::command::protocol::{CommandError, Outcome};
use crate::command::session::Context;
use crate::command::topology::group::Here;
use crate::command::topology::layout::Layout;
use crate::command::topology::slot::SLOTS;
use crate::keyspace::Scope;
use crate::number;
use crate::reply::Reply;

impl Here<'_> {
    /// The node that has this name. If none has, the error is `lead` and the name.
    pub(super) fn named(self, name: &[u8], lead: &str) -> Outcome<usize> {
        let found = self.topology.members.iter().position(|member| member.name.as_bytes() == name);
        found.ok_or_else(|| CommandError::quoting(lead, name, ""))
    }

    /// Changes the layout, unless `edit` fails.
    pub(super) fn change(
        self,
        cx: &Context<'_>,
        edit: impl FnOnce(&mut Layout, &Scope<'_>) -> Outcome,
    ) -> Outcome {
        cx.with_every_shard(|scope| {
            let mut layout = Layout::clone(&self.topology.layout());
            let reply = edit(&mut layout, scope)?;
            self.topology.replace(scope, layout)?;
            Ok(reply)
        })
    }
}

pub(super) const UNKNOWN_NODE: &str = "ERR Unknown node ";

pub(super) fn to_slot(number: i64) -> Option<u16> {
    u16::try_from(number).ok().filter(|&slot| slot < SLOTS)
}

pub(super) fn read_slot(text: &[u8]) -> Outcome<u16> {
    let slot = number::parse_i64(text).and_then(to_slot);
    slot.ok_or(CommandError::new("ERR Invalid or out of range slot"))
}

pub(super) fn refuse(cx: &Context<'_>, why: &str) -> Outcome<Reply> {
    let name = cx.command.name.replace('|', " ").to_ascii_uppercase();
    Err(format!("ERR keyloft does not support {name}: {why}").into())
}
