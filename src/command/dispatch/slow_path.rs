//! The path that can run any command. It is taken by those that are rejected, by clients in a
//! [`Mode`] or with a limited user, and on a server that is paused, is running a script, acts as
//! another version or has a mode of its own.

use super::client::Client;
use crate::command::protocol::{Command, CommandError, Flag, Outcome};
use crate::command::session::{Blocked, Mode, Session, Step};
use crate::reply::Reply;

impl Client {
    #[inline(never)]
    pub(crate) fn run_on_slow_path(&mut self, argv: &[&[u8]]) -> Step {
        if self.session.shared.is_closed() {
            return Step::Closed;
        }
        let admitted = self
            .admit(argv)
            .and_then(|command| self.admit_in_server_mode(command, argv))
            .and_then(|command| self.admit_in_mode(command));
        if let Ok(command) = admitted
            && let Some(postponed) = self.postpone(command, argv)
        {
            return Step::Blocked(Box::new(postponed));
        }
        let modes = &mut self.session.modes;
        let skips = modes.set(Mode::SkipsNextReply, false);
        modes.set(Mode::SkipsThisReply, skips);

        let command = admitted.as_ref().ok().copied();
        let mut step = match admitted {
            Ok(command) => self.run_general(command, argv),
            Err(error) => self.reject(argv, error).into(),
        };

        let Session { modes, transaction, shared, .. } = &mut self.session;
        if transaction.is_none() && !command.is_some_and(|last| last.name.starts_with("client|")) {
            modes.set(Mode::Caching, false);
        }
        if transaction.is_none() && command.is_none_or(|last| last.name != "asking") {
            modes.set(Mode::Asking, false);
        }
        if modes.set(Mode::SkipsThisReply, false) | modes.has(Mode::RepliesOff) {
            step = drop_replies(step, command.is_some_and(Command::changes_subscriptions));
        }
        // A monitor's own line is one of its pushes, and must follow the reply.
        if shared.socket.is_some()
            && !modes.has(Mode::Monitor)
            && command.is_some_and(|command| command.is(Flag::PushesFirst))
        {
            step = self.after_pushes(step);
        }
        step
    }

    /// Finds the command, and decides whether this client may use it now. [`Client::fast_path`]
    /// must pass up whatever this could reject.
    fn admit(&mut self, argv: &[&[u8]]) -> Outcome<&'static Command> {
        let command = self.commands().resolve(argv)?;
        let Self { store, server, session, table, .. } = self;
        session.shared.status.set_last_command(Some(command));
        if session.transaction.is_some() && !session.shared.version.allows_in_transaction(command) {
            return Err(CommandError::new("ERR Command not allowed inside a transaction"));
        }
        if session.shared.login.needs_auth() && !command.is(Flag::NoAuth) {
            return Err(CommandError::new("NOAUTH Authentication required."));
        }
        if let Err(denial) = session.check(command, argv) {
            let error = denial.error();
            session.log_denial(server, table, denial, store.keyspace.now_ms());
            return Err(error);
        }
        if let Some(node) = &server.node {
            node.admit(&store.keyspace, server, session, command, argv)?;
        }
        self.server.scripts.admit(&self.store.keyspace, command)?;
        Ok(command)
    }

    /// Makes the command wait, if a pause applies to it.
    fn postpone(&self, command: &Command, argv: &[&[u8]]) -> Option<Blocked> {
        let Self { store, server, session, .. } = self;
        if !server.pause.is_on() {
            return None;
        }
        let writes = match &session.transaction {
            Some(transaction) if command.name == "exec" => transaction.may_write(),
            _ => command.may_write() && !server.scripts.only_reads(command, argv),
        };
        Blocked::by_pause(store, server, session, writes, argv)
    }

    fn admit_in_mode(&self, command: &'static Command) -> Outcome<&'static Command> {
        let name = command.name;
        if self.session.is_in_subscribed_context()
            && !(command.changes_subscriptions() || matches!(name, "ping" | "quit" | "reset"))
        {
            return Err(format!(
                "ERR Can't execute '{name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT \
                 / RESET are allowed in this context"
            )
            .into());
        }
        // Redis: a monitor is a kind of replica.
        if self.session.modes.has(Mode::Monitor)
            && (command.may_write() || command.is(Flag::ReadOnly))
        {
            return Err(CommandError::new("ERR Replica can't interact with the keyspace"));
        }
        Ok(command)
    }

    /// Puts the pushes that are waiting in front of a command's replies.
    fn after_pushes(&self, step: Step) -> Step {
        let replies = match step {
            Step::Done(reply) => vec![reply],
            Step::Many(replies) => replies,
            Step::Blocked(_) | Step::Closed => return step,
        };
        Step::Many(std::iter::from_fn(|| self.take_push()).chain(replies).collect())
    }
}

/// Drops a command's replies. A subscription's confirmation is a push, and still goes out.
fn drop_replies(step: Step, confirms: bool) -> Step {
    match step {
        Step::Many(_) | Step::Done(Reply::Array(_) | Reply::Push(_)) if confirms => step,
        Step::Done(_) | Step::Many(_) => Step::Many(Vec::new()),
        Step::Blocked(mut blocked) => {
            blocked.drop_reply();
            Step::Blocked(blocked)
        }
        Step::Closed => step,
    }
}
