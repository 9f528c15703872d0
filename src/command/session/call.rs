//! Calling a command's handler, with its locks held, and counting the call.

use std::time::Instant;

use super::block::Response;
use super::context::{Context, Handler};
use super::stats::Calls;
use super::status::Mode;
use super::{monitor, tracking};
use crate::command::protocol::{Args, Command, CommandError, Flag};
use crate::handle::{Access, Locked};
use crate::reply::Reply;

impl Context<'_> {
    /// Calls the handler, for a client that does not take the slow path.
    #[inline(always)]
    pub(crate) fn call(&mut self, argv: &[&[u8]]) -> Response {
        let earlier_calls = self.session.shared.calls.of(self.command);
        let response = match Calls::weight(earlier_calls) {
            Some(weight) => self.call_timed(argv, weight),
            None => self.call_handler(argv),
        };
        // A call counts once it has ended, so that `INFO` does not see itself.
        self.session.shared.calls.set(self.command, earlier_calls + 1);
        response
    }

    /// Calls the handler, with all that the client's modes and the monitors add to that.
    #[inline(never)]
    pub(crate) fn call_on_slow_path(&mut self, argv: &[&[u8]]) -> Response {
        if self.command.runs_script() {
            self.feed_monitors(argv);
        }
        let response = self.in_modes(argv, Self::call);
        if !self.command.runs_script() && !self.command.is(Flag::Admin) {
            self.feed_monitors(argv);
        }
        response
    }

    /// Runs a command of a transaction or a script, under the locks that are held.
    pub(crate) fn call_nested(&mut self, command: &'static Command, argv: &[&[u8]]) -> Response {
        let (db, server, table) =
            (Locked::new(self.db.scope, self.session.db), self.server, self.table);
        let mut cx = Context { db, session: self.session, server, table, command };
        if cx.session.takes_slow_path(server) { cx.call_on_slow_path(argv) } else { cx.call(argv) }
    }

    /// Calls the handler of a blocked command, which has been counted and shown to monitors.
    pub(super) fn call_again(&mut self, argv: &[&[u8]]) -> Response {
        if self.session.modes.is_empty() {
            return self.call_handler(argv);
        }
        let pushes = self.session.shared.mailbox.places().end;
        let response = self.in_modes(argv, Self::call_handler);
        if !matches!(response, Response::Block(_)) {
            *self.session.shared.reply_place.lock() = Some(pushes);
        }
        response
    }

    #[inline(always)]
    fn call_handler(&mut self, argv: &[&[u8]]) -> Response {
        let args = Args(&argv[self.command.name_words..]);
        let outcome = match self.table.handlers[self.command.index] {
            Handler::Simple(handler) => handler(self, args).map(Response::One),
            Handler::General(handler) => handler(self, args),
        };
        outcome.unwrap_or_else(|error| self.fail(error, argv).into())
    }

    #[cold]
    fn call_timed(&mut self, argv: &[&[u8]], weight: u64) -> Response {
        let start = Instant::now();
        let response = self.call_handler(argv);
        self.server.stats.add_time(self.command, start.elapsed(), weight);
        response
    }

    /// Counts the command's error, and returns the reply for it.
    #[cold]
    pub(crate) fn fail(&self, error: CommandError, argv: &[&[u8]]) -> Reply {
        let reply = error.into_reply_to(self.command.name, argv);
        self.server.stats.note_reply(self.command, &reply);
        reply
    }

    /// Wraps a call in what `CLIENT NO-TOUCH` and `CLIENT TRACKING` ask for.
    fn in_modes(&mut self, argv: &[&[u8]], call: fn(&mut Self, &[&[u8]]) -> Response) -> Response {
        let (command, modes, scope) = (self.command, self.session.modes, self.db.scope);
        let keys = || command.find_keys(argv).into_iter().flatten().map(|(at, _)| argv[at]);
        let mut untouched = Vec::new();
        if modes.has(Mode::NoTouch)
            && !(command.runs_script() || matches!(command.name, "touch" | "restore"))
        {
            untouched.extend(keys().filter_map(|key| scope.recency(self.db.id(key))));
        }
        let id = self.session.shared.id;
        let response = tracking::as_client(id, || call(self, argv));
        if let Err(error) =
            untouched.into_iter().try_for_each(|recency| scope.restore_recency(recency))
        {
            return self.fail(error.into(), argv).into();
        }
        if modes.has(Mode::Tracking) && command.is(Flag::ReadOnly) && !command.runs_script() {
            let mut wakers = Vec::new();
            self.server.tracking.remember(id, modes.has(Mode::Caching), keys(), &mut wakers);
            scope.wake_later(wakers);
        }
        response
    }

    fn feed_monitors(&self, argv: &[&[u8]]) {
        let (monitors, session) = (&self.server.monitors, &*self.session);
        if monitors.any() {
            let sender = if session.in_script { "lua".into() } else { session.shared.address() };
            let line = monitor::line(self.db.now(), session.db, &sender, self.command, argv);
            self.db.scope.wake_later(monitors.feed(&line, session.shared.id, session.modes));
        }
    }
}
