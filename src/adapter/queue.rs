//! The requests of one connection, answered as they would be through a socket.
//!
//! Redis runs a connection's commands in order, so all that follow a blocked command wait for it.
//! redis-rs pairs requests with replies only by counting. This keeps both rules, so that code
//! which breaks them fails here as it would there.
//!
//! There is no task to drive the queue. Whichever caller is polled runs all that can run.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::{future, io, mem};

use parking_lot::Mutex;
use redis::{ErrorKind, RedisError, RedisResult};

use crate::command::Connection;
use crate::command::dispatch::Client;
use crate::command::protocol::resp::Parser;
use crate::command::session::{Blocked, Mode, Step};
use crate::engine::wake::wake_all;
use crate::reply::Reply;

/// Which of redis-rs's connections a request stands for. They treat stray replies differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    /// Skips pushes, and leaves surplus replies for the next request.
    Blocking,
    /// Drops the replies that come while no request is outstanding.
    Multiplexed,
}

/// One command or pipeline.
struct Request {
    packed: Vec<u8>,
    /// How many bytes of it have been run.
    at: usize,
    reader: Reader,
    /// How many replies its sender expects.
    expected: usize,
    answer: Answer,
}

/// Where a request's replies are left. Its sender may be gone, and the request still runs.
type Answer = Arc<Mutex<Option<RedisResult<Vec<Reply>>>>>;

#[derive(Default)]
struct Queue {
    requests: VecDeque<Request>,
    /// The command that the first request is waiting on.
    blocked: Option<Box<Blocked>>,
    /// Replies that no request has taken.
    unread: VecDeque<Reply>,
    /// How many replies were expected and never came. redis-rs would discard as many later ones.
    overdue: usize,
    senders: Arc<Senders>,
}

/// The callers that wait for an answer, by its address. Waking this wakes them all.
#[derive(Default)]
struct Senders(Mutex<HashMap<usize, Waker>>);

impl Wake for Senders {
    fn wake(self: Arc<Self>) {
        let wakers = mem::take(&mut *self.0.lock());
        wake_all(wakers.into_values().collect());
    }
}

impl Connection {
    /// Queues a request, and runs it unless a command before it is blocked.
    pub(super) fn send(
        &mut self,
        packed: Vec<u8>,
        reader: Reader,
        expected: usize,
    ) -> RedisResult<Answer> {
        if packed.is_empty() {
            return Err((ErrorKind::Client, "empty command").into());
        }
        let answer = Answer::default();
        let request = Request { packed, at: 0, reader, expected, answer: Arc::clone(&answer) };
        self.drive(|queue| queue.requests.push_back(request))?;
        Ok(answer)
    }

    /// Waits for the replies to a request.
    pub(super) async fn receive(&mut self, answer: Answer) -> RedisResult<Vec<Reply>> {
        if let Some(replies) = answer.lock().take() {
            return replies;
        }
        let poll = |cx: &mut Context<'_>| {
            let (id, waker) = (Arc::as_ptr(&answer).addr(), cx.waker().clone());
            self.drive(|queue| _ = queue.senders.0.lock().insert(id, waker))?;
            answer.lock().take().map_or(Poll::Pending, Poll::Ready)
        };
        future::poll_fn(poll).await
    }

    /// Changes the queue, and then answers every request that can be.
    fn drive(&mut self, change: impl FnOnce(&mut Queue)) -> RedisResult<()> {
        let mut client = self.client.lock();
        // Under one of the store's locks, a wait could never end.
        if let Err(error) = client.store.keyspace.check_reentry() {
            return Err((ErrorKind::Client, "keyloft", error.to_string()).into());
        }
        let kept = client.adapter_state.take().and_then(|state| state.downcast().ok());
        let mut queue: Box<Queue> = kept.unwrap_or_default();
        change(&mut queue);
        let senders = queue.answer_all(&mut client).then(|| Arc::clone(&queue.senders));
        if !(queue.requests.is_empty() && queue.unread.is_empty() && queue.overdue == 0) {
            client.adapter_state = Some(queue);
        }
        drop(client);
        senders.into_iter().for_each(Wake::wake);
        Ok(())
    }
}

impl Queue {
    /// Runs requests until one blocks. Returns whether any was answered.
    fn answer_all(&mut self, client: &mut Client) -> bool {
        let mut has_answered = false;
        while let Some(mut request) = self.requests.pop_front() {
            let Poll::Ready(outcome) = self.run(&mut request, client) else {
                self.requests.push_front(request);
                break;
            };
            let replies = outcome.and_then(|()| self.read(&request, client));
            *request.answer.lock() = Some(replies);
            if request.reader == Reader::Multiplexed && self.requests.is_empty() {
                self.unread.clear();
            }
            has_answered = true;
        }
        has_answered
    }

    /// Runs the rest of a request's commands, and keeps their replies.
    fn run(&mut self, request: &mut Request, client: &mut Client) -> Poll<RedisResult<()>> {
        let mut parser = Parser::default();
        loop {
            let step = if let Some(mut blocked) = self.blocked.take() {
                let waker = Waker::from(Arc::clone(&self.senders));
                match blocked.poll(&Context::from_waker(&waker)) {
                    Poll::Ready(reply) if reply == Reply::closed() => Step::Closed,
                    Poll::Ready(reply) => blocked.conclude(reply, |argv| client.run(argv)),
                    Poll::Pending => {
                        self.blocked = Some(blocked);
                        return Poll::Pending;
                    }
                }
            } else if request.at == request.packed.len() {
                return Poll::Ready(Ok(()));
            } else {
                self.read_messages(request.reader, client);
                match parser.parse(&request.packed[request.at..], client) {
                    Ok(Some(command)) => {
                        request.at += command.frame.len();
                        if command.is_empty() {
                            continue;
                        }
                        command.with_argv(|argv| client.run(argv))
                    }
                    Ok(None) => {
                        return Poll::Ready(Err((ErrorKind::Client, "incomplete command").into()));
                    }
                    Err(error) => {
                        request.at = request.packed.len();
                        client.reject_and_close(&error).into()
                    }
                }
            };
            match step {
                Step::Done(reply) => self.keep(reply, request.reader),
                Step::Many(replies) => {
                    replies.into_iter().for_each(|reply| self.keep(reply, request.reader))
                }
                Step::Blocked(blocked) => self.blocked = Some(blocked),
                Step::Closed => return Poll::Ready(Err(closed())),
            }
        }
    }

    /// A published message in RESP2, or a monitor's line, looks like a reply to a blocking reader.
    fn read_messages(&mut self, reader: Reader, client: &Client) {
        let session = &client.session;
        if reader == Reader::Blocking
            && (session.is_in_subscribed_context() || session.modes.has(Mode::Monitor))
        {
            while let Some(message) = client.take_push() {
                self.keep(message, reader);
            }
        }
    }

    fn keep(&mut self, reply: Reply, reader: Reader) {
        match reply {
            Reply::Push(_) if reader == Reader::Blocking => {}
            _ if self.overdue > 0 => self.overdue -= 1,
            reply => self.unread.push_back(reply),
        }
    }

    /// Takes a request's replies. Where a socket would wait in vain for one, it times out at once.
    fn read(&mut self, request: &Request, client: &Client) -> RedisResult<Vec<Reply>> {
        if request.expected == self.unread.len() {
            return Ok(mem::take(&mut self.unread).into());
        } else if request.expected < self.unread.len() {
            return Ok(self.unread.drain(..request.expected).collect());
        }
        self.overdue += request.expected - mem::take(&mut self.unread).len();
        if client.session.shared.is_closed() {
            return Err(closed());
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "Redis would never answer this request").into())
    }
}

fn closed() -> RedisError {
    io::Error::from(io::ErrorKind::BrokenPipe).into()
}
