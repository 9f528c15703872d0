//! The threads that serve one node's connections.
//!
//! One thread, the leader, serves every connection in turn, so commands run in the order in which
//! they arrive, as in Redis. A second stands by. When one turn lasts longer than [`SLOW_TURN`], it
//! becomes the leader and starts a new standby. The old leader finishes its turn and ends.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Service;
use super::peer::{Next, Peer, Readiness};
use super::port::{Port, Reserved};
use crate::command::session::SharedSession;

const SLOW_TURN: Duration = Duration::from_millis(10);

/// How soon to accept again after failing to, as when the process has no descriptors left.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

const ACCEPT_TOKEN: Token = Token(0);
const WAKER_TOKEN: Token = Token(1);

/// Serves until it is dropped, which closes every connection.
pub(super) struct Listener(Arc<Shared>);

struct Shared {
    service: Arc<Service>,
    /// Only the leader locks it, and takes it away to close the ports.
    poller: Mutex<Option<Poller>>,
    waker: mio::Waker,
    /// A waker may lock this while it holds any other lock. So no `Peer` is made, served or dropped
    /// while this is held.
    state: Mutex<State>,
    /// Wakes the standby, and the callers that wait for the leader to close connections or stop.
    changed: Condvar,
}

struct Poller {
    poll: Poll,
    events: Events,
    ports: Vec<Port>,
    last_token: Token,
}

#[derive(Default)]
struct State {
    connections: HashMap<Token, Entry, ahash::RandomState>,
    /// The connections that have work to do, in order. Serving one once is a turn.
    queue: VecDeque<Token>,
    timers: BTreeSet<(Instant, Token)>,
    /// Counts turns, and changes of leader.
    turn: u64,
    leader: Activity,
    standby_is_parked: bool,
    dropping_all: bool,
    stopping: bool,
    /// The leader's and the standby's. A former leader's is detached.
    threads: VecDeque<JoinHandle<()>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    #[default]
    Choosing,
    Polling,
    Serving,
    Stopped,
}

struct Entry {
    /// `None` while it has its turn.
    peer: Option<Box<Peer>>,
    session: Arc<SharedSession>,
    readiness: Readiness,
    wants_turn: bool,
}

impl State {
    fn request_turn(&mut self, token: Token) {
        if let Some(entry) = self.connections.get_mut(&token)
            && !std::mem::replace(&mut entry.wants_turn, true)
            && entry.peer.is_some()
        {
            self.queue.push_back(token);
        }
    }
}

impl Listener {
    pub(super) fn start(reserved: Reserved, service: &Arc<Service>) -> io::Result<Self> {
        service.server.served.is_shut_down.store(false, Relaxed);
        let (poll, mut ports) = (Poll::new()?, reserved.open(service)?);
        for port in &mut ports {
            poll.registry().register(port.source(), ACCEPT_TOKEN, Interest::READABLE)?;
        }
        let waker = mio::Waker::new(poll.registry(), WAKER_TOKEN)?;
        let poller =
            Poller { poll, events: Events::with_capacity(256), ports, last_token: WAKER_TOKEN };
        let shared = Arc::new(Shared {
            service: Arc::clone(service),
            poller: Mutex::new(Some(poller)),
            waker,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        shared.spawn(&mut shared.state.lock(), Shared::lead)?;
        let listener = Self(shared);
        listener.0.spawn(&mut listener.0.state.lock(), Shared::stand_by)?;
        Ok(listener)
    }

    /// Closes every connection. One in the middle of a command closes when that ends.
    pub(super) fn drop_connections(&self) {
        let mut state = self.0.state.lock();
        state.dropping_all = true;
        self.0.wait_for_leader(&mut state, |state| !state.dropping_all);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.stopping = true;
        if !self.0.wait_for_leader(&mut state, |state| state.leader == Activity::Stopped) {
            return;
        }
        let threads = std::mem::take(&mut state.threads);
        drop(state);
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

type Guard<'a> = MutexGuard<'a, State>;

impl Shared {
    fn spawn(self: &Arc<Self>, state: &mut State, role: fn(&Arc<Self>)) -> io::Result<()> {
        let shared = Arc::clone(self);
        // Scripts nest deeply on this stack. What is never touched costs nothing.
        let builder = thread::Builder::new().name("keyloft-fake".into()).stack_size(8 << 20);
        state.threads.push_back(builder.spawn(move || role(&shared))?);
        Ok(())
    }

    /// Interrupts the leader if it is polling, so that it looks at the state again.
    fn wake_leader(&self, state: &mut State) {
        if state.leader == Activity::Polling {
            state.leader = Activity::Choosing;
            _ = self.waker.wake();
        }
    }

    /// Has the leader act on the state, and waits until it `is_done`. On the listener's own
    /// threads, where a fault's condition runs, it returns `false` at once.
    fn wait_for_leader(&self, state: &mut Guard<'_>, is_done: fn(&State) -> bool) -> bool {
        self.wake_leader(state);
        if state.threads.iter().any(|other| other.thread().id() == thread::current().id()) {
            return false;
        }
        self.changed.wait_while(state, |state| !is_done(state));
        true
    }

    fn stand_by(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while state.leader != Activity::Stopped {
            let turn = state.turn;
            if !self.changed.wait_for(&mut state, SLOW_TURN).timed_out() || state.turn != turn {
                continue;
            }
            let leader = state.leader;
            match leader {
                // If no thread can be started, it stays the standby and tries again.
                Activity::Serving if self.spawn(&mut state, Self::stand_by).is_ok() => {
                    (state.turn, state.leader) = (turn + 1, Activity::Choosing);
                    state.threads.pop_front();
                    drop(state);
                    return self.lead();
                }
                Activity::Choosing | Activity::Polling => {
                    state.standby_is_parked = true;
                    self.changed.wait(&mut state);
                }
                Activity::Serving | Activity::Stopped => {}
            }
        }
    }

    fn lead(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !state.stopping {
            if self.poll(&mut state) {
                Self::close_all(&mut state);
                state.dropping_all = false;
                self.changed.notify_all();
            }
            // Those that ask again wait for the next round, so that nobody is starved.
            for _ in 0..state.queue.len() {
                if !state.stopping && !self.give_turn(&mut state) {
                    return;
                }
            }
        }
        *self.poller.lock() = None;
        Self::close_all(&mut state);
        state.leader = Activity::Stopped;
        self.changed.notify_all();
    }

    fn close_all(state: &mut Guard<'_>) {
        let connections = std::mem::take(&mut state.connections);
        MutexGuard::unlocked(state, || {
            connections.into_values().for_each(|entry| entry.session.close());
        });
    }

    /// Waits for something to do, and queues whoever it is for. Returns whether all connections
    /// are to be dropped, in which case those that were waiting to be accepted are among them.
    fn poll(self: &Arc<Self>, state: &mut Guard<'_>) -> bool {
        let mut poller = self.poller.lock();
        let Some(poller) = poller.as_mut() else { return false };
        let mut timeout = Some(Duration::ZERO);
        if state.queue.is_empty() && !state.dropping_all {
            timeout = state.timers.first().map(|(at, _)| at.duration_since(Instant::now()));
            state.leader = Activity::Polling;
        }
        // It fails only when a signal interrupts it, and then has no events.
        _ = MutexGuard::unlocked(state, || poller.poll.poll(&mut poller.events, timeout));
        state.leader = Activity::Choosing;
        let dropping_all = state.dropping_all;
        let mut may_accept = dropping_all;
        for event in &poller.events {
            may_accept |= event.token() == ACCEPT_TOKEN;
            if let Some(entry) = state.connections.get_mut(&event.token()) {
                entry.readiness.note(event);
                state.request_turn(event.token());
            }
        }
        while let Some(&(_, token)) = state.timers.first().filter(|(at, _)| *at <= Instant::now()) {
            state.timers.pop_first();
            may_accept |= token == ACCEPT_TOKEN;
            state.request_turn(token);
        }
        if may_accept {
            (0..poller.ports.len()).for_each(|port| self.accept(poller, port, state));
        }
        dropping_all
    }

    fn accept(self: &Arc<Self>, poller: &mut Poller, port: usize, state: &mut Guard<'_>) {
        let error = loop {
            let mut stream = match poller.ports[port].accept() {
                Ok(stream) => stream,
                Err(error) => break error,
            };
            poller.last_token.0 += 1;
            let (token, interest) = (poller.last_token, Interest::READABLE | Interest::WRITABLE);
            let waker = Arc::new(TurnRequest { shared: Arc::downgrade(self), token }).into();
            let peer = MutexGuard::unlocked(state, || {
                poller.poll.registry().register(stream.source(), token, interest)?;
                Peer::new(stream, &self.service, waker).map(Box::new)
            });
            if let Ok(peer) = peer {
                let (session, readiness) = (peer.session(), Readiness::default());
                let entry = Entry { peer: Some(peer), session, readiness, wants_turn: false };
                state.connections.insert(token, entry);
            }
        };
        if error.kind() != io::ErrorKind::WouldBlock {
            state.timers.insert((Instant::now() + ACCEPT_RETRY, ACCEPT_TOKEN));
        }
    }

    /// Serves the first in the queue. Returns whether this thread is still the leader.
    fn give_turn(&self, state: &mut Guard<'_>) -> bool {
        let Some(token) = state.queue.pop_front() else { return true };
        let Some(entry) = state.connections.get_mut(&token) else { return true };
        let Some(mut peer) = entry.peer.take() else { return true };
        let readiness = std::mem::take(&mut entry.readiness);
        entry.wants_turn = false;
        let turn = state.turn + 1;
        (state.turn, state.leader) = (turn, Activity::Serving);
        if std::mem::take(&mut state.standby_is_parked) {
            self.changed.notify_all();
        }
        let served = MutexGuard::unlocked(state, || {
            // A panic, as in a test's own predicate, has been printed. It costs one connection.
            let next = panic::catch_unwind(AssertUnwindSafe(|| peer.serve(readiness)));
            next.ok().flatten().map(move |next| (peer, next))
        });
        state.stopping |= self.service.server.served.is_shut_down.load(Relaxed);
        if let Some(closed) = Self::put_back(state, token, served) {
            MutexGuard::unlocked(state, || drop(closed));
        }
        if state.turn == turn {
            state.leader = Activity::Choosing;
        }
        self.wake_leader(state);
        state.turn == turn
    }

    /// Puts a connection back after its turn, or returns it if its entry has gone meanwhile.
    fn put_back(
        state: &mut State,
        token: Token,
        served: Option<(Box<Peer>, Next)>,
    ) -> Option<Box<Peer>> {
        let Some((peer, next)) = served else { return state.connections.remove(&token)?.peer };
        let Some(entry) = state.connections.get_mut(&token) else { return Some(peer) };
        entry.peer = Some(peer);
        if std::mem::take(&mut entry.wants_turn) || next == Next::Again {
            state.request_turn(token);
        }
        if let Next::At(instant) = next {
            state.timers.insert((instant, token));
        }
        None
    }
}

/// How a blocked command or a mailbox asks for its connection to be served.
struct TurnRequest {
    shared: Weak<Shared>,
    token: Token,
}

impl Wake for TurnRequest {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.shared.upgrade() {
            let mut state = shared.state.lock();
            state.request_turn(self.token);
            shared.wake_leader(&mut state);
        }
    }
}
