//! The threads that serve one node's connections.
//!
//! One thread, the leader, serves every connection in turn, so commands run in the order in which
//! they arrive, as in Redis. A background task watches it. When one turn lasts longer than
//! [`SLOW_TURN`], that makes another thread the leader. The old one finishes its turn, and is then
//! a spare.
//!
//! No thread ends before the listener does. On Windows a socket is watched by a request of the
//! thread that last polled, and Wine can lose a request whose thread ends.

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
use crate::engine::background::Task;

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
    /// Wakes the spares, and the callers that wait for the leader to close connections or stop.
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
    /// Runs [`Shared::watch`]. It goes with the [`Listener`].
    watchdog: Option<Task>,
    /// The turn that the watchdog last saw, or `None` while it sleeps for want of turns.
    watched_turn: Option<u64>,
    dropping_all: bool,
    stopping: bool,
    leader_thread: Option<JoinHandle<()>>,
    /// The former leaders that are still in their last turn. Nobody waits for them to end.
    slow_threads: Vec<JoinHandle<()>>,
    spare_threads: Vec<JoinHandle<()>>,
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

fn is_current(thread: &JoinHandle<()>) -> bool {
    thread.thread().id() == thread::current().id()
}

impl State {
    fn is_led_by_this_thread(&self) -> bool {
        self.leader_thread.as_ref().is_some_and(is_current)
    }

    fn request_turn(&mut self, token: Token) {
        if let Some(entry) = self.connections.get_mut(&token)
            && !std::mem::replace(&mut entry.wants_turn, true)
            && entry.peer.is_some()
        {
            self.queue.push_back(token);
        }
    }

    /// Commands must go on in the order in which they are woken, so this gives up any place in the
    /// queue that an event of the socket has won.
    fn request_last_turn(&mut self, token: Token) {
        if let Some(entry) = self.connections.get_mut(&token)
            && std::mem::take(&mut entry.wants_turn)
            && let Some(place) = self.queue.iter().rposition(|&queued| queued == token)
        {
            self.queue.remove(place);
        }
        self.request_turn(token);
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
        let (mut state, watched) = (shared.state.lock(), Arc::downgrade(&shared));
        state.watchdog = Some(Task::new(move || watched.upgrade()?.watch()));
        shared.change_leader(&mut state)?;
        drop(state);
        keep_background_threads();
        Ok(Self(shared))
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
        let mut threads = Vec::new();
        if self.0.wait_for_leader(&mut state, |state| state.leader == Activity::Stopped) {
            threads.extend(state.leader_thread.take());
            threads.append(&mut state.spare_threads);
        }
        let _watchdog = state.watchdog.take();
        drop(state);
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

/// Has the background threads stay for a moment even with no other task. Fakes come one after
/// another, and starting and ending those threads would be a fifth of the cost of each.
fn keep_background_threads() {
    const MOMENT: Duration = Duration::from_millis(250);
    static KEEPER: Mutex<Option<Task>> = Mutex::new(None);

    KEEPER.lock().get_or_insert_with(|| {
        let keeper = Task::new(|| {
            let _itself = KEEPER.lock().take();
            None
        });
        keeper.run_at(Instant::now() + MOMENT);
        keeper
    });
}

type Guard<'a> = MutexGuard<'a, State>;

impl Shared {
    /// Has a spare thread lead, or else a new one.
    fn change_leader(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let shared = Arc::clone(self);
        // Scripts nest deeply on this stack. What is never touched costs nothing.
        let builder = thread::Builder::new().name("keyloft-fake".into()).stack_size(8 << 20);
        let spare = state.spare_threads.pop();
        let leader = spare.map_or_else(|| builder.spawn(move || shared.run()), Ok)?;
        state.slow_threads.extend(state.leader_thread.replace(leader));
        self.changed.notify_all();
        (state.turn, state.leader) = (state.turn + 1, Activity::Choosing);
        Ok(())
    }

    /// Interrupts the leader if it is polling, so that it looks at the state again.
    fn wake_leader(&self, state: &mut State) {
        if state.leader == Activity::Polling {
            state.leader = Activity::Choosing;
            _ = self.waker.wake();
        }
    }

    /// Has the leader act on the state, and waits until it `is_done`. On the leader's own
    /// thread, where a fault's condition runs, it returns `false` at once.
    fn wait_for_leader(&self, state: &mut Guard<'_>, is_done: fn(&State) -> bool) -> bool {
        self.wake_leader(state);
        if state.is_led_by_this_thread() {
            return false;
        }
        self.changed.wait_while(state, |state| !is_done(state));
        true
    }

    /// Replaces a leader that is still in the turn that was last seen. Returns when to look again.
    fn watch(self: &Arc<Self>) -> Option<Instant> {
        let mut state = self.state.lock();
        if state.watched_turn.take() == Some(state.turn) {
            if state.leader != Activity::Serving {
                return None;
            }
            // If no thread can be started, the next look tries again.
            _ = self.change_leader(&mut state);
        }
        state.watched_turn = Some(state.turn);
        Some(Instant::now() + SLOW_TURN)
    }

    /// The life of each thread: it leads, and is a spare, by turns.
    fn run(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while state.leader != Activity::Stopped {
            if state.is_led_by_this_thread() {
                self.lead(&mut state);
            } else {
                let State { slow_threads, spare_threads, .. } = &mut *state;
                spare_threads.extend(slow_threads.extract_if(.., |thread| is_current(thread)));
                self.changed.wait(&mut state);
            }
        }
    }

    /// Serves until the listener stops, or another thread leads.
    fn lead(self: &Arc<Self>, state: &mut Guard<'_>) {
        while !state.stopping {
            if self.poll(state) {
                Self::close_all(state);
                state.dropping_all = false;
                self.changed.notify_all();
            }
            // Those that ask again wait for the next round, so that nobody is starved.
            for _ in 0..state.queue.len() {
                if !state.stopping && !self.give_turn(state) {
                    return;
                }
            }
        }
        *self.poller.lock() = None;
        Self::close_all(state);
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
        if state.watched_turn.is_none() {
            state.watched_turn = Some(turn);
            state.watchdog.iter().for_each(|task| task.run_at(Instant::now() + SLOW_TURN));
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
            state.request_last_turn(self.token);
            shared.wake_leader(&mut state);
        }
    }
}
