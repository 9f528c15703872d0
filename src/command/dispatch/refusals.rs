//! Refusing commands because the server is past `maxmemory`, or cannot save.

use super::client::Client;
use crate::command::protocol::{Command, Flag, Outcome};
use crate::command::session::ServerMode;
use crate::error::Error;
use crate::keyspace::{Scope, Shards};

impl Client {
    pub(super) fn admit_in_server_mode(
        &mut self,
        command: &'static Command,
        argv: &[&[u8]],
    ) -> Outcome<&'static Command> {
        if self.server.modes.has(ServerMode::MemoryLimit) {
            self.check_memory(command, argv)?;
        }
        // Redis: `PING` fails too, so that a health check notices.
        #[cfg(feature = "fake")]
        if self.server.modes.has(ServerMode::CannotSave)
            && (command.name == "ping"
                || self.would_run(command, argv, |command, _| command.is(Flag::Write)))
        {
            self.server.check_saving()?;
        }
        Ok(command)
    }

    /// Redis: what counts is the memory in use before a command, and not what the command adds.
    fn check_memory(&mut self, command: &'static Command, argv: &[&[u8]]) -> Outcome<()> {
        let (keyspace, scripts) = (&self.store.keyspace, &self.server.scripts);
        let needs_memory = self.would_run(command, argv, |command, argv| {
            command.is(Flag::DenyOom) || scripts.needs_memory(command, argv)
        });
        if needs_memory || self.would_run(command, argv, |command, _| command.runs_script()) {
            let (shard, busy) = (Shards::NONE.with(0), || scripts.busy_error(keyspace, command));
            let is_full = |scope: &Scope<'_>| scope.is_out_of_memory();
            self.session.found_memory_full =
                keyspace.with_scope_unless(shard, busy, is_full)???;
        }
        match needs_memory && self.session.found_memory_full {
            true => Err(Error::OutOfMemory.into()),
            false => Ok(()),
        }
    }

    /// Whether the command is of a kind, or is the `EXEC` of a transaction with one that is.
    fn would_run(
        &self,
        command: &'static Command,
        argv: &[&[u8]],
        is_of_kind: impl Fn(&Command, &[&[u8]]) -> bool,
    ) -> bool {
        let mut found = is_of_kind(command, argv);
        if let Some(transaction) = &self.session.transaction
            && command.name == "exec"
        {
            transaction.for_each(|command, argv| found |= is_of_kind(command, argv));
        }
        found
    }
}
