//! The longer path, for a client in a [`Mode`] or on a server that is paused or monitored.

use super::handler::{join, split};
use super::{
    Args, Client, Command, Context, Fault, Flag, Mode, Outcome, Sequel, Server, Session, Step,
};
use crate::command::Reply;
use crate::command::client::as_client;
use crate::handle::Access;

impl Session {
    #[inline(always)]
    pub(super) fn needs_attention(&self, server: &Server) -> bool {
        !self.modes.is_plain() | server.concerns.any()
    }
}

impl Command {
    /// Whether it may change data or publish.
    pub(crate) fn may_write(&self) -> bool {
        self.is(Flag::Write)
            || self.runs_script() && !self.is(Flag::ReadOnly)
            || matches!(self.name, "pfcount" | "publish" | "spublish")
    }

    /// Only these keep from `MONITOR` by a flag, since they show there before they run.
    fn runs_script(&self) -> bool {
        self.is(Flag::SkipMonitor)
    }

    fn changes_subscriptions(&self) -> bool {
        self.name.ends_with("subscribe")
    }
}

impl Client {
    #[inline(never)]
    pub(super) fn run_attended(&mut self, argv: &[&[u8]]) -> Step {
        let admitted = self.admit(argv).and_then(|command| self.admit_in_mode(command));
        if let Ok(command) = admitted
            && let Some(postponed) = self.postpone(command, argv)
        {
            return Step::Blocked(postponed);
        }
        let modes = &mut self.session.modes;
        let skips = modes.set(Mode::SkipsNextReply, false);
        modes.set(Mode::SkipsThisReply, skips);

        let command = admitted.as_ref().ok().copied();
        let mut step = match admitted {
            Ok(command) => Step::of(|detour| {
                self.execute(command, argv, detour, |cx, argv, fault| {
                    split(cx.call_attended(argv), fault)
                })
            }),
            Err(why) => Step::Done(self.refuse(argv, why)),
        };

        let Session { modes, transaction, profile, .. } = &mut self.session;
        if transaction.is_none() && !command.is_some_and(|last| last.name.starts_with("client|")) {
            modes.set(Mode::Caching, false);
        }
        if modes.set(Mode::SkipsThisReply, false) | modes.has(Mode::RepliesOff) {
            step = silence(step, command.is_some_and(Command::changes_subscriptions));
        }
        // A monitor's own line is among its mail, and follows the reply.
        if profile.socket.is_some()
            && !modes.has(Mode::Monitor)
            && command.is_some_and(|command| command.is(Flag::MailFirst))
        {
            step = self.after_mail(step);
        }
        step
    }

    fn admit_in_mode(&self, command: &'static Command) -> Outcome<&'static Command> {
        let name = command.name;
        if self.session.only_listens()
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
            return Err(Fault::new("ERR Replica can't interact with the keyspace"));
        }
        Ok(command)
    }

    /// Puts the messages that are waiting in front of a command's replies.
    fn after_mail(&self, step: Step) -> Step {
        let replies = match step {
            Step::Done(reply) => vec![reply],
            Step::Several(replies) => replies,
            Step::Blocked(_) | Step::Closed => return step,
        };
        Step::Several(std::iter::from_fn(|| self.take_message()).chain(replies).collect())
    }
}

/// Drops a command's replies. Confirmations count as messages, which still go out.
fn silence(step: Step, confirms: bool) -> Step {
    match step {
        Step::Several(_) | Step::Done(Reply::Array(_) | Reply::Push(_)) if confirms => step,
        Step::Done(_) | Step::Several(_) => Step::Several(Vec::new()),
        Step::Blocked(mut blocked) => {
            blocked.sequel = Sequel::Silence;
            Step::Blocked(blocked)
        }
        Step::Closed => step,
    }
}

impl Context<'_> {
    /// Calls the handler, with all that the client's modes and the monitors add to that.
    #[inline(never)]
    pub(super) fn call_attended(&mut self, argv: &[&[u8]]) -> Outcome {
        if self.command.runs_script() {
            self.tell_monitors(argv);
        }
        let outcome = self.in_modes(argv, |cx| join(|fault| cx.call(argv, fault)));
        if !self.command.runs_script() && !self.command.is(Flag::Admin) {
            self.tell_monitors(argv);
        }
        outcome
    }

    /// Runs the handler of a command that was blocked. `args` follow its name.
    pub(super) fn call_again(&mut self, args: &[&[u8]]) -> Outcome {
        let command = self.command;
        let call = |cx: &mut Self| join(|fault| command.run.answer(cx, Args(args), fault));
        if self.session.modes.is_plain() {
            return call(self);
        }
        let argv = [&[command.name.as_bytes()], args].concat();
        let place = self.session.profile.mailbox.places().end;
        let outcome = self.in_modes(&argv, call);
        if !matches!(outcome, Err(Fault::Block(_))) {
            *self.session.profile.reply_place.lock() = Some(place);
        }
        outcome
    }

    fn in_modes(&mut self, argv: &[&[u8]], call: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let (command, modes, scope) = (self.command, self.session.modes, self.db.scope);
        let keys = || command.find_keys(argv).into_iter().flatten().map(|(at, _)| argv[at]);
        let mut untouched = Vec::new();
        if modes.has(Mode::NoTouch)
            && !(command.runs_script() || matches!(command.name, "touch" | "restore"))
        {
            untouched.extend(keys().filter_map(|key| scope.recency(self.db.id(key))));
        }
        let id = self.session.profile.id;
        let outcome = as_client(id, || call(self));
        untouched.into_iter().try_for_each(|recency| scope.restore_recency(recency))?;
        if modes.has(Mode::Tracking) && command.is(Flag::ReadOnly) && !command.runs_script() {
            let mut wakers = Vec::new();
            self.server.tracking.remember(id, modes.has(Mode::Caching), keys(), &mut wakers);
            scope.wake_later(wakers);
        }
        outcome
    }
}
