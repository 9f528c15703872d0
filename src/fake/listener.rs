//! The socket, and the threads that serve its connections.
//!
//! One thread, the leader, serves every connection in turn, so commands run in the order in which
//! they arrive, as in Redis. A second stands by. When one turn lasts longer than [`PATIENCE`], it
//! becomes the leader and starts a new standby. The old leader finishes its turn and ends.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};
use parking_lot::{Condvar, Mutex, MutexGuard};
use socket2::{Domain, Socket, Type};

use super::Service;
use super::peer::{Next, Peer, Readiness};
use crate::command::session::SharedSession;

const PATIENCE: Duration = Duration::from_millis(10);

/// How soon to accept again after failing to, as when the process has no descriptors left.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

const DOOR: Token = Token(0);
const BELL: Token = Token(1);

/// Serves until it is dropped, which closes every connection.
pub(super) struct Listener(Arc<Shared>);

struct Shared {
    service: Arc<Service>,
    /// Only the leader locks it, and takes it away to close the port.
    poller: Mutex<Option<Poller>>,
    bell: mio::Waker,
    /// Wakers lock it under any other lock, so a `Peer` is never made, served or dropped under it.
    state: Mutex<State>,
    /// Signals the standby to look, and everyone that an order has been carried out.
    changed: Condvar,
}

struct Poller {
    poll: Poll,
    events: Events,
    door: TcpListener,
    last_token: Token,
}

#[derive(Default)]
struct State {
    seats: HashMap<Token, Seat, ahash::RandomState>,
    /// Those that want a turn, in order.
    queue: VecDeque<Token>,
    alarms: BTreeSet<(Instant, Token)>,
    /// Counts turns, and changes of leader.
    turn: u64,
    leader: Activity,
    standby_dozes: bool,
    dropping_all: bool,
    stopping: bool,
    /// Those of the leader and the standby, and of no former leader.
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

struct Seat {
    /// `None` while it has its turn.
    peer: Option<Box<Peer>>,
    session: Arc<SharedSession>,
    readiness: Readiness,
    wants_turn: bool,
}

impl State {
    fn request_turn(&mut self, token: Token) {
        if let Some(seat) = self.seats.get_mut(&token)
            && !std::mem::replace(&mut seat.wants_turn, true)
            && seat.peer.is_some()
        {
            self.queue.push_back(token);
        }
    }
}

/// Takes a port without listening on it.
pub(super) fn reserve(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    // Old connections linger on the port. On Windows they do no harm, and this option would.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())?;
    Ok(socket)
}

impl Listener {
    /// Returns the address too, with the port that was chosen if it was 0.
    pub(super) fn start(socket: Socket, service: &Arc<Service>) -> io::Result<(Self, SocketAddr)> {
        socket.listen(1024)?;
        socket.set_nonblocking(true)?;
        let (poll, mut door) = (Poll::new()?, TcpListener::from_std(socket.into()));
        let address = door.local_addr()?;
        poll.registry().register(&mut door, DOOR, Interest::READABLE)?;
        let bell = mio::Waker::new(poll.registry(), BELL)?;
        let poller = Poller { poll, events: Events::with_capacity(256), door, last_token: BELL };
        let shared = Arc::new(Shared {
            service: Arc::clone(service),
            poller: Mutex::new(Some(poller)),
            bell,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        shared.spawn(&mut shared.state.lock(), Shared::lead)?;
        let listener = Self(shared);
        listener.0.spawn(&mut listener.0.state.lock(), Shared::stand_by)?;
        Ok((listener, address))
    }

    /// Closes every connection. One in the middle of a command closes when that ends.
    pub(super) fn drop_connections(&self) {
        let mut state = self.0.state.lock();
        state.dropping_all = true;
        self.0.order(&mut state, |state| !state.dropping_all);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.stopping = true;
        if !self.0.order(&mut state, |state| state.leader == Activity::Stopped) {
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

    /// Makes sure that the leader looks at the state again.
    fn rouse(&self, state: &mut State) {
        if state.leader == Activity::Polling {
            state.leader = Activity::Choosing;
            _ = self.bell.wake();
        }
    }

    /// Has the leader act on the state, and waits until it `is_done`. Returns `false` at once on
    /// the listener's own threads, which a fault's condition can bring here.
    fn order(&self, state: &mut Guard<'_>, is_done: fn(&State) -> bool) -> bool {
        self.rouse(state);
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
            if !self.changed.wait_for(&mut state, PATIENCE).timed_out() || state.turn != turn {
                continue;
            }
            let leader = state.leader;
            match leader {
                // With no thread to be had, it stays the standby and tries again.
                Activity::Serving if self.spawn(&mut state, Self::stand_by).is_ok() => {
                    (state.turn, state.leader) = (turn + 1, Activity::Choosing);
                    state.threads.pop_front();
                    drop(state);
                    return self.lead();
                }
                Activity::Choosing | Activity::Polling => {
                    state.standby_dozes = true;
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
                Self::unseat_all(&mut state);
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
        Self::unseat_all(&mut state);
        state.leader = Activity::Stopped;
        self.changed.notify_all();
    }

    fn unseat_all(state: &mut Guard<'_>) {
        let seats = std::mem::take(&mut state.seats);
        MutexGuard::unlocked(state, || {
            seats.into_values().for_each(|seat| seat.session.close());
        });
    }

    /// Waits for something to do, and queues whoever it is for. Returns whether all connections
    /// are to be dropped, in which case those that were waiting to be accepted are among them.
    fn poll(self: &Arc<Self>, state: &mut Guard<'_>) -> bool {
        let mut poller = self.poller.lock();
        let Some(poller) = poller.as_mut() else { return false };
        let mut timeout = Some(Duration::ZERO);
        if state.queue.is_empty() && !state.dropping_all {
            timeout = state.alarms.first().map(|(at, _)| at.duration_since(Instant::now()));
            state.leader = Activity::Polling;
        }
        // It fails only when a signal interrupts it, and then has no events.
        _ = MutexGuard::unlocked(state, || poller.poll.poll(&mut poller.events, timeout));
        state.leader = Activity::Choosing;
        let dropping_all = state.dropping_all;
        let mut has_callers = dropping_all;
        for event in &poller.events {
            has_callers |= event.token() == DOOR;
            if let Some(seat) = state.seats.get_mut(&event.token()) {
                seat.readiness.note(event);
                state.request_turn(event.token());
            }
        }
        while let Some(&(_, token)) = state.alarms.first().filter(|(at, _)| *at <= Instant::now()) {
            state.alarms.pop_first();
            has_callers |= token == DOOR;
            state.request_turn(token);
        }
        if has_callers {
            self.accept(poller, state);
        }
        dropping_all
    }

    fn accept(self: &Arc<Self>, poller: &mut Poller, state: &mut Guard<'_>) {
        let error = loop {
            let mut stream = match poller.door.accept() {
                Ok((stream, _)) => stream,
                Err(error) => break error,
            };
            poller.last_token.0 += 1;
            let (token, interest) = (poller.last_token, Interest::READABLE | Interest::WRITABLE);
            let waker = Arc::new(TurnRequest { shared: Arc::downgrade(self), token }).into();
            let peer = MutexGuard::unlocked(state, || {
                poller.poll.registry().register(&mut stream, token, interest)?;
                Peer::new(stream, &self.service, waker).map(Box::new)
            });
            if let Ok(peer) = peer {
                let (session, readiness) = (peer.session(), Readiness::default());
                let seat = Seat { peer: Some(peer), session, readiness, wants_turn: false };
                state.seats.insert(token, seat);
            }
        };
        if error.kind() != io::ErrorKind::WouldBlock {
            state.alarms.insert((Instant::now() + ACCEPT_RETRY, DOOR));
        }
    }

    /// Serves the first in the queue. Returns whether this thread is still the leader.
    fn give_turn(&self, state: &mut Guard<'_>) -> bool {
        let Some(token) = state.queue.pop_front() else { return true };
        let Some(seat) = state.seats.get_mut(&token) else { return true };
        let Some(mut peer) = seat.peer.take() else { return true };
        let readiness = std::mem::take(&mut seat.readiness);
        seat.wants_turn = false;
        let turn = state.turn + 1;
        (state.turn, state.leader) = (turn, Activity::Serving);
        if std::mem::take(&mut state.standby_dozes) {
            self.changed.notify_all();
        }
        let served = MutexGuard::unlocked(state, || {
            // A panic, as in a test's own predicate, has been printed. It costs one connection.
            let next = panic::catch_unwind(AssertUnwindSafe(|| peer.serve(readiness)));
            next.ok().flatten().map(move |next| (peer, next))
        });
        if let Some(unseated) = Self::reseat(state, token, served) {
            MutexGuard::unlocked(state, || drop(unseated));
        }
        if state.turn == turn {
            state.leader = Activity::Choosing;
        }
        self.rouse(state);
        state.turn == turn
    }

    /// Puts a connection back after its turn, or returns it if its seat has gone meanwhile.
    fn reseat(
        state: &mut State,
        token: Token,
        served: Option<(Box<Peer>, Next)>,
    ) -> Option<Box<Peer>> {
        let Some((peer, next)) = served else { return state.seats.remove(&token)?.peer };
        let Some(seat) = state.seats.get_mut(&token) else { return Some(peer) };
        seat.peer = Some(peer);
        if std::mem::take(&mut seat.wants_turn) || next == Next::Again {
            state.request_turn(token);
        }
        if let Next::At(instant) = next {
            state.alarms.insert((instant, token));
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
            shared.rouse(&mut state);
        }
    }
}
