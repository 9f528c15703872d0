//! `CLIENT PAUSE`. A command that meets a pause waits as a blocked one does, and then starts
//! afresh.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::command::Reply;
use crate::command::dispatch::{
    Args, Blocked, Client, Command, Concern, Context, Fault, Outcome, Server,
};
use crate::error::Result;
use crate::keyspace::{Scope, Shards, Ticket};

#[derive(Default)]
pub(crate) struct Pause(Mutex<Option<Terms>>);

/// Like a timeout, a pause ends when the store's clock or real time says so.
struct Terms {
    only_writes: bool,
    until_ms: i64,
    /// `None` if that is too far off to represent.
    until: Option<Instant>,
    /// The commands that are waiting, in order, with the ids of their clients.
    held: Vec<(u64, Ticket<Reply>)>,
}

impl Terms {
    fn time_left(&self, now_ms: i64) -> Duration {
        let by_clock = self.until_ms.saturating_sub(now_ms).max(0).unsigned_abs();
        let by_real_time = self.until.map_or(Duration::MAX, |until| until - Instant::now());
        Duration::from_millis(by_clock).min(by_real_time)
    }
}

impl Pause {
    /// Whether the client is waiting for the pause to end.
    pub(super) fn holds(&self, id: u64) -> bool {
        let is_held = |(other, ticket): &(u64, Ticket<Reply>)| *other == id && ticket.is_waiting();
        self.0.lock().as_ref().is_some_and(|terms| terms.held.iter().any(is_held))
    }
}

impl Server {
    fn end_pause(&self, scope: &Scope<'_>, terms: &mut Option<Terms>) -> Result<()> {
        self.concerns.set(Concern::Paused, false);
        let mut held = terms.take().into_iter().flat_map(|terms| terms.held);
        held.try_for_each(|(_, ticket)| ticket.interrupt(scope, None))
    }
}

pub(super) fn pause(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (mut timeout, mode) = (Args(args.slice(1)?), args.keyword());
    args.end().or(Err(Fault::BadSubcommand))?;
    let mut only_writes = match mode.as_ref().map(|mode| mode.bytes()) {
        None | Some(b"ALL") => false,
        Some(b"WRITE") => true,
        Some(_) => return Err(Fault::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
    };
    let (mut length, now_ms) = (timeout.timeout_ms(cx)?.unwrap_or_default(), cx.now_ms());

    // Redis: a second pause can make the first longer or stricter, but not the reverse.
    let mut terms = cx.server.pause.0.lock();
    let mut held = Vec::new();
    if let Some(earlier) = terms.take() {
        let time_left = earlier.time_left(now_ms);
        only_writes &= earlier.only_writes || time_left.is_zero();
        (length, held) = (length.max(time_left), earlier.held);
    }
    let until_ms = now_ms.saturating_add(length.as_millis() as i64);
    *terms = Some(Terms { only_writes, until_ms, until: Instant::now().checked_add(length), held });
    cx.server.concerns.set(Concern::Paused, true);
    Ok(Reply::ok())
}

pub(super) fn unpause(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.end_pause(cx.db.scope, &mut cx.server.pause.0.lock())?;
    Ok(Reply::ok())
}

impl Client {
    /// Makes the command wait, if a pause applies to it.
    pub(crate) fn postpone(&self, command: &Command, argv: &[&[u8]]) -> Option<Box<Blocked>> {
        let Self { store, server, session } = self;
        if !server.concerns.has(Concern::Paused) {
            return None;
        }
        let writes = match &session.transaction {
            Some(transaction) if command.name == "exec" => transaction.may_write(),
            _ => command.may_write() && !server.scripts.only_reads(command, argv),
        };
        let hold = |scope: &Scope<'_>| {
            let mut pause = server.pause.0.lock();
            let terms = pause.as_mut()?;
            let time_left = terms.time_left(scope.now().unix_ms());
            if time_left.is_zero() {
                _ = server.end_pause(scope, &mut pause);
                return None;
            }
            if terms.only_writes && !writes {
                return None;
            }
            let blocked = Blocked::postponed(store, scope, session, time_left, argv).ok()?;
            terms.held.retain(|(_, ticket)| ticket.is_waiting());
            terms.held.push((session.profile.id, blocked.ticket()));
            Some(Box::new(blocked))
        };
        store.keyspace.with_scope(Shards::NONE, hold).ok()?
    }
}
