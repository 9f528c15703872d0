//! One connection of the listener: bytes in, commands run, bytes out.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};

use mio::event::Event;

use super::Service;
use super::buffers::{Input, Output};
use super::faults::{Failure, Plan};
use super::stream::Stream;
use crate::command::dispatch::Client;
use crate::command::protocol::CommandError;
use crate::command::protocol::resp::{Parser, write_reply};
use crate::command::session::{Blocked, SharedSession, Socket, Step};
use crate::reply::Reply;

/// A client with more than this of replies unread has no command run until it reads some.
const OUTPUT_LIMIT: usize = 256 << 20;

/// Output beyond this is sent before more is made. Messages then wait in the mailbox.
const BATCH: usize = 64 << 10;

/// How long a connection that has ended waits for its client to read the last replies.
const LINGER: Duration = Duration::from_secs(1);

/// What the system has said about a socket.
#[derive(Clone, Copy, Default)]
pub(super) struct Readiness {
    readable: bool,
    hung_up: bool,
}

impl Readiness {
    pub(super) fn note(&mut self, event: &Event) {
        self.hung_up |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable();
    }
}

/// When a connection needs its next turn, if nothing happens before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Again,
    At(Instant),
    WhenWoken,
}

pub(super) struct Peer {
    // A blocked command and the client go before the socket, so that whoever sees the socket close
    // finds them gone.
    dispatcher: Dispatcher,
    stream: Stream,
    readiness: Readiness,
    has_sent_all: bool,
    input: Input,
    parser: Parser,
    /// Once the connection has ended: how much is unsent, and when to give up unless that shrinks.
    lingering: Option<(usize, Instant)>,
    /// Since when its unread output has been above the soft limit, on the store's clock.
    behind_since_ms: Option<i64>,
}

/// The part of a connection that deals in whole requests.
struct Dispatcher {
    /// The command that is waiting, and whether a fault is to lose its reply.
    blocked: Option<(Box<Blocked>, bool)>,
    client: Client,
    service: Arc<Service>,
    waker: Waker,
    output: Output,
    /// The faults of the first request in the input, while one of them delays it.
    delayed: Option<Plan>,
}

impl Peer {
    pub(super) fn new(stream: Stream, service: &Arc<Service>, waker: Waker) -> io::Result<Self> {
        let (transport, [local, peer]) = stream.describe(&service.endpoints)?;
        let socket = Socket {
            transport,
            endpoints: Arc::clone(&service.endpoints),
            local,
            peer,
            node: service.server.node.clone().map(|node| node as _),
            acl: Arc::clone(&service.acl),
            active_ms: service.store.keyspace.now_ms().into(),
        };
        let mut dispatcher = Dispatcher {
            blocked: None,
            client: Client::of(
                &service.store,
                Arc::clone(&service.server),
                service.table,
                Some(socket),
            ),
            service: Arc::clone(service),
            waker,
            output: Output::default(),
            delayed: None,
        };
        if let Err(refusal) = dispatcher.client.server.welcome(&dispatcher.client.session.shared) {
            dispatcher.write(&refusal.into_reply());
            dispatcher.hang_up();
        }
        let (readiness, has_sent_all, input, parser, lingering, behind_since_ms) =
            Default::default();
        Ok(Self {
            dispatcher,
            stream,
            readiness,
            has_sent_all,
            input,
            parser,
            lingering,
            behind_since_ms,
        })
    }

    pub(super) fn session(&self) -> Arc<SharedSession> {
        Arc::clone(&self.dispatcher.client.session.shared)
    }

    /// Does what can be done without waiting. Returns `None` when the connection is over.
    pub(super) fn serve(&mut self, event: Readiness) -> Option<Next> {
        self.readiness.hung_up |= event.hung_up;
        self.readiness.readable |= event.readable;
        self.dispatcher.client.session.shared.mailbox.watch(&self.dispatcher.waker);
        let unread = self.input.unread().len();
        self.receive();
        if self.input.unread().len() > unread {
            self.dispatcher.note_activity();
        }
        let server = &self.dispatcher.client.server;
        server.served.traffic.input.count(self.input.unread().len() - unread);
        server.tracking.broadcast();
        if server.has_too_much_input(self.input.unread().len()) {
            return None;
        }
        let next = self.run_requests();
        if self.dispatcher.output.unsent() > 0 {
            self.dispatcher.note_activity();
        }
        let Dispatcher { client, output, delayed, .. } = &mut self.dispatcher;
        output.flush(&mut self.stream).ok()?;
        let has_backlog = self.stream.send_backlog().ok()?;
        client.server.served.traffic.output.count(std::mem::take(&mut output.uncounted));
        if client.session.shared.is_closed() {
            return self.linger(has_backlog);
        }
        if output.unsent() == 0 {
            self.behind_since_ms = None;
        } else if client.server.has_too_much_output(
            &client.session.shared,
            output.unsent(),
            &mut self.behind_since_ms,
            &client.store.keyspace,
        ) {
            return None;
        }
        let is_idle =
            next != Next::Again && output.unsent() == 0 && !has_backlog && delayed.is_none();
        match next {
            _ if self.has_sent_all && is_idle => None,
            _ if self.may_receive() => Some(Next::Again),
            next => Some(next),
        }
    }

    /// Lets a connection that has ended deliver its last replies, while it keeps reading them.
    fn linger(&mut self, has_backlog: bool) -> Option<Next> {
        self.dispatcher.blocked = None;
        let (unsent, now) =
            (self.dispatcher.output.unsent() + usize::from(has_backlog), Instant::now());
        let (_, deadline) = *self.lingering.insert(match self.lingering {
            Some((before, deadline)) if before == unsent => (before, deadline),
            _ => (unsent, now + LINGER),
        });
        (unsent > 0 && now < deadline).then_some(Next::At(deadline))
    }

    fn may_receive(&self) -> bool {
        (self.readiness.readable || self.readiness.hung_up) && !self.has_sent_all
    }

    fn receive(&mut self) {
        while self.may_receive() {
            match self.input.fill(&mut self.stream) {
                Ok((0, _)) => self.has_sent_all = true,
                // Where a short read shows that nothing is left, that saves a call.
                Ok((_, filled)) if filled || !self.readiness.hung_up => {
                    return self.readiness.readable =
                        filled || !self.stream.is_drained_by_a_short_read();
                }
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.readiness = Readiness::default();
                }
                Err(_) => self.has_sent_all = true,
            }
        }
    }

    fn run_requests(&mut self) -> Next {
        let Self { dispatcher, input, parser, stream, .. } = self;
        let mut flush_at = dispatcher.output.unsent() + BATCH;
        let limit = dispatcher.client.server.served.settings.input_limit_bytes.count();
        loop {
            // Dropping the command first puts back what it took before the client counts as gone.
            if self.has_sent_all && dispatcher.blocked.take().is_some() {
                dispatcher.hang_up();
            }
            if dispatcher.output.unsent() >= flush_at {
                if dispatcher.output.flush(stream).is_err() {
                    dispatcher.hang_up();
                }
                flush_at = dispatcher.output.unsent() + BATCH;
            }
            if let Some(next) = dispatcher.reason_to_wait(|| has_disconnected(stream, input, limit))
            {
                return dispatcher.end_turn(stream, next);
            }
            let taken = match parser.parse(input.unread(), &dispatcher.client) {
                Ok(Some(request)) if request.is_empty() => request.frame.len(),
                Ok(Some(request)) => {
                    request.with_argv(|argv| dispatcher.handle_request(request.frame, argv))
                }
                Ok(None) => return dispatcher.end_turn(stream, Next::WhenWoken),
                Err(error) => {
                    let reply = dispatcher.client.reject_and_close(&error);
                    dispatcher.write(&reply);
                    0
                }
            };
            input.consume(taken);
        }
    }
}

impl Dispatcher {
    fn write(&mut self, reply: &Reply) {
        write_reply(&mut self.output.bytes, reply, self.client.session.protocol);
    }

    /// Pushes that were posted before a command runs go out before its reply.
    #[inline]
    fn write_pushes(&mut self) {
        while let Some(message) = self.client.take_push() {
            self.write(&message);
        }
    }

    /// Writes the pushes from before a blocked command was served. Those that it caused follow its
    /// reply.
    fn write_pushes_before_reply(&mut self) {
        let session = &self.client.session.shared;
        let (waiting, place) = (session.mailbox.places(), session.reply_place.lock().take());
        for _ in waiting.start..place.unwrap_or(waiting.end) {
            if let Some(message) = self.client.take_push() {
                self.write(&message);
            }
        }
    }

    fn note_activity(&self) {
        let Client { store, session, .. } = &self.client;
        if let Some(socket) = &session.shared.socket {
            socket.active_ms.store(store.keyspace.now_ms(), Ordering::Relaxed);
        }
    }

    fn hang_up(&self) {
        self.client.session.shared.close();
    }

    /// Finishes a blocked command if it is ready. If no request can run now, returns when to retry.
    #[inline]
    fn reason_to_wait(&mut self, mut has_disconnected: impl FnMut() -> bool) -> Option<Next> {
        if self.client.session.shared.is_closed() || self.output.unsent() > OUTPUT_LIMIT {
            return Some(Next::WhenWoken);
        }
        while let Some((blocked, loses_reply)) = &mut self.blocked {
            let Poll::Ready(reply) = blocked.poll(&task::Context::from_waker(&self.waker)) else {
                return Some(Next::WhenWoken);
            };
            let loses_reply = *loses_reply;
            let (blocked, _) = self.blocked.take()?;
            // The client may have left just before it was served, with no event for that yet.
            if has_disconnected() {
                blocked.put_back();
                self.hang_up();
                return Some(Next::WhenWoken);
            }
            self.write_pushes_before_reply();
            let step = blocked.conclude(reply, |argv| self.client.run(argv));
            self.handle_step(step, loses_reply);
            if self.client.session.shared.is_closed() {
                return Some(Next::WhenWoken);
            }
        }
        self.delayed.as_ref()?.start.filter(|&start| start > Instant::now()).map(Next::At)
    }

    /// Ends a turn by passing on messages, for as long as the socket takes them.
    fn end_turn(&mut self, stream: &mut Stream, next: Next) -> Next {
        self.client.server.tracking.broadcast();
        let was_full = self.output.unsent() > OUTPUT_LIMIT;
        if self.output.unsent() >= BATCH && self.output.flush(stream).is_err() {
            self.hang_up();
        }
        if self.output.unsent() >= BATCH {
            let has_room = was_full && self.output.unsent() <= OUTPUT_LIMIT;
            return if has_room { Next::Again } else { next };
        }
        while let Some(message) = self.client.take_push() {
            self.write(&message);
            if self.output.unsent() >= BATCH {
                return Next::Again;
            }
        }
        if was_full { Next::Again } else { next }
    }

    /// Deals with a request. Returns its length, or 0 if it is delayed and must be offered again.
    #[inline]
    fn handle_request(&mut self, frame: &[u8], argv: &[&[u8]]) -> usize {
        if is_http(argv[0]) {
            self.output = Output::default();
            self.hang_up();
            return frame.len();
        }
        let plan = match self.delayed.take() {
            Some(plan) => plan,
            None => match self.service.receive(&self.client.session, frame, argv) {
                plan @ Plan { start: None, .. } => plan,
                plan => {
                    self.delayed = Some(plan);
                    return 0;
                }
            },
        };
        self.write_pushes();
        self.run(argv, plan.failure);
        frame.len()
    }

    #[inline]
    fn run(&mut self, argv: &[&[u8]], failure: Option<Failure>) {
        let loses_reply = matches!(failure, Some(Failure::DisconnectAfter));
        let step = match failure {
            None | Some(Failure::DisconnectAfter) => self.client.run(argv),
            Some(Failure::DisconnectBefore) => Step::Closed,
            Some(Failure::Error(line)) => {
                Step::Done(self.client.reject(argv, CommandError::Line(line.to_vec().into())))
            }
        };
        self.handle_step(step, loses_reply);
    }

    #[inline]
    fn handle_step(&mut self, step: Step, loses_reply: bool) {
        match step {
            Step::Blocked(blocked) => self.blocked = Some((blocked, loses_reply)),
            Step::Done(reply) if !loses_reply => self.write(&reply),
            Step::Many(replies) if !loses_reply => replies.iter().for_each(|r| self.write(r)),
            Step::Done(_) | Step::Many(_) | Step::Closed => self.hang_up(),
        }
    }
}

/// Reads all that has come, to learn whether the connection ends after it.
#[cold]
fn has_disconnected(stream: &mut Stream, input: &mut Input, limit: usize) -> bool {
    while input.unread().len() <= limit {
        match input.fill(stream).map_err(|error| error.kind()) {
            Ok((1.., _)) | Err(ErrorKind::Interrupted) => {}
            Err(ErrorKind::WouldBlock) => return false,
            Ok((0, _)) | Err(_) => break,
        }
    }
    true
}

/// A web page can make a browser post commands to a local port. Its request gives it away.
#[inline]
fn is_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:")
}
