//! Calling a command's handler, with its locks held, and counting the call.

use super::block::Response;
use super::context::{Context, Handler, SimpleHandler};
use super::server_modes::ServerMode;
use super::stats::Calls;
use super::status::Mode;
use super::tracking;
use crate::clock::Instant;
use crate::command::acl::Denial;
use crate::command::protocol::{Args, Command, Flag};
use crate::handle::{Access, Locked};
use crate::reply::Reply;

impl Context<'_> {
    /// Calls the command's handler, for a client with no [`Mode`] on a server with no
    /// [`ServerMode`].
    #[inline(always)]
    pub(crate) fn call_simple(&mut self, handler: &dyn SimpleHandler) -> Reply {
        self.counted(Calls::weight, move |cx, args| handler.reply(cx, args))
    }

    /// Calls the command's handler, with all that the client's and the server's modes add to that.
    #[inline]
    pub(crate) fn call(&mut self) -> Response {
        if self.session.takes_slow_path(self.server) {
            self.call_monitored()
        } else {
            self.counted(Calls::weight, Self::call_handler)
        }
    }

    #[inline(never)]
    fn call_monitored(&mut self) -> Response {
        if self.command.runs_script() {
            self.feed_monitors();
        }
        // Redis: a command that has been admitted runs to its end, however far past `maxmemory`.
        if self.server.modes.has(ServerMode::MemoryLimit) {
            self.db.scope.waive_memory_bound();
        }
        let response = self.in_modes(|cx| {
            let times_all = cx.server.modes.has(ServerMode::TimesEveryCall);
            let weight = |calls| if times_all { Some(1) } else { Calls::weight(calls) };
            cx.counted(weight, Self::call_on_node)
        });
        if !self.command.runs_script() && !self.command.is(Flag::Admin) {
            self.feed_monitors();
        }
        response
    }

    /// Runs a command of a transaction or a script, under the locks that are held.
    pub(crate) fn call_nested(&mut self, command: &'static Command, argv: &[&[u8]]) -> Response {
        let (db, server) = (Locked::new(self.db.scope, self.session.db), self.server);
        Context { db, server, table: self.table, session: self.session, command, argv }.call()
    }

    /// Calls the handler of a blocked command, which has been counted and shown to monitors.
    pub(super) fn call_again(&mut self) -> Response {
        // The user's rules may have changed meanwhile.
        if let Err(error) = self.authorize(self.command, self.argv, Denial::error) {
            return self.fail(error).into();
        }
        let call = |cx: &mut Self| cx.call_handler(Args(&cx.argv[cx.command.name_words..]));
        // Only a socket has pushes and replies in one order.
        if self.session.modes.is_empty() && self.session.shared.socket.is_none() {
            return call(self);
        }
        let pushes = self.session.shared.mailbox.places().end;
        let response = self.in_modes(call);
        self.send_own_invalidations();
        if !matches!(response, Response::Block(_)) {
            *self.session.shared.reply_place.lock() = Some(pushes);
        }
        response
    }

    /// Lets the server's node, if it has one, answer in place of the handler.
    fn call_on_node(&mut self, args: Args<'_>) -> Response {
        match self.node().and_then(|node| node.call(self, args)) {
            Some(outcome) => outcome.unwrap_or_else(|error| self.fail(error).into()),
            None => self.call_handler(args),
        }
    }

    /// Calls the handler in the table, and adds nothing to it.
    #[inline]
    pub(crate) fn call_handler(&mut self, args: Args<'_>) -> Response {
        match self.table.handler(self.command) {
            Handler::Simple(handler) => Response::One(handler.reply(self, args)),
            Handler::General(handler) => {
                handler(self, args).unwrap_or_else(|error| self.fail(error).into())
            }
        }
    }

    /// Counts a call of the handler, and times it if `weight` says so. See [`Calls::weight`].
    #[inline(always)]
    fn counted<R>(
        &mut self,
        weight: impl FnOnce(u64) -> Option<u64>,
        call: impl FnOnce(&mut Self, Args<'_>) -> R,
    ) -> R {
        let args = Args(&self.argv[self.command.name_words..]);
        let earlier_calls = self.session.shared.calls.of(self.command);
        let count = CountOnDrop { cx: self, calls: earlier_calls + 1 };
        match weight(earlier_calls) {
            Some(weight) => count.cx.timed(weight, args, call),
            None => call(count.cx, args),
        }
    }

    #[cold]
    fn timed<R>(
        &mut self,
        weight: u64,
        args: Args<'_>,
        call: impl FnOnce(&mut Self, Args<'_>) -> R,
    ) -> R {
        let start = Instant::now();
        let result = call(self, args);
        let time = start.elapsed();
        self.server.stats.add_time(self.command, time, weight);
        #[cfg(feature = "fake")]
        self.server.served.note_call(&super::served::TimedCall {
            command: self.command,
            argv: self.argv,
            client: (!self.session.in_script).then_some(&self.session.shared),
            now: self.db.scope.now(),
            time,
            weight,
        });
        result
    }

    /// Wraps a call in what `CLIENT NO-TOUCH` and `CLIENT TRACKING` ask for.
    fn in_modes(&mut self, call: fn(&mut Self) -> Response) -> Response {
        let Self { command, argv, .. } = *self;
        let (modes, scope) = (self.session.modes, self.db.scope);
        let keys = || command.find_keys(argv).into_iter().flatten().map(|(at, _)| argv[at]);
        let mut untouched = Vec::new();
        if modes.has(Mode::NoTouch)
            && !(command.runs_script() || matches!(command.name, "touch" | "restore"))
        {
            untouched.extend(keys().filter_map(|key| scope.recency(self.db.id(key))));
        }
        let id = self.session.shared.id;
        let writer =
            tracking::Writer { node: self.server.node_id(), id, in_script: self.session.in_script };
        let response = tracking::as_writer(writer, || call(self));
        if let Err(error) =
            untouched.into_iter().try_for_each(|recency| scope.restore_recency(recency))
        {
            return self.fail(error.into()).into();
        }
        if modes.has(Mode::Tracking) && command.is(Flag::ReadOnly) && !command.runs_script() {
            let mut wakers = Vec::new();
            self.server.tracking.remember(id, modes, keys(), &mut wakers);
            scope.wake_later(wakers);
        }
        response
    }

    /// Ends a command that is not nested, for a client that may have tracking on.
    #[inline]
    pub(crate) fn send_own_invalidations(&self) {
        if self.session.modes.has(Mode::Tracking) {
            let mut wakers = Vec::new();
            self.server.tracking.send_own_changes(self.session.shared.id, &mut wakers);
            self.db.scope.wake_later(wakers);
        }
    }

    fn feed_monitors(&self) {
        if self.server.modes.has(ServerMode::Monitored) {
            let Self { server, command, argv, .. } = self;
            self.db.scope.wake_later(self.session.feed_monitors(
                server,
                self.db.now(),
                command,
                argv,
            ));
        }
    }
}

/// A call counts once it has ended, so that `INFO` does not see itself.
struct CountOnDrop<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    calls: u64,
}

impl Drop for CountOnDrop<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.cx.session.shared.calls.set(self.cx.command, self.calls);
    }
}
