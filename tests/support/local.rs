//! keyloft's side: a seeded store on a manual clock, whose replies are turned into frames.

use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, UNIX_EPOCH};

use keyloft::{Connection, ManualClock, Reply, Store};

use super::START_MS;
use super::frame::{Frame, Shape};
use super::words::{Words, parse};

/// How a store is built. Each takes other paths through the same commands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreKind {
    /// The default, which alone takes the fastest paths.
    Plain,
    /// It keeps each key's idle time, as the fake does.
    Tracking,
    /// It accounts for every write, under bounds that no test reaches.
    Bounded,
}

impl StoreKind {
    /// Every kind.
    pub const ALL: [StoreKind; 3] = [StoreKind::Plain, StoreKind::Tracking, StoreKind::Bounded];
}

/// An empty store, whose clock stands at [`START_MS`].
#[derive(Debug)]
pub struct Local {
    store: Store,
    clock: ManualClock,
}

impl Local {
    /// The seed decides the order of its tables, and its random picks.
    pub fn new(kind: StoreKind, seed: u64) -> Local {
        let clock = ManualClock::starting_at(UNIX_EPOCH + Duration::from_millis(START_MS));
        let builder = Store::builder().clock(clock.clone()).seed(seed).background_thread(false);
        let builder = match kind {
            StoreKind::Plain => builder,
            StoreKind::Tracking => builder.track_idle_time(true),
            StoreKind::Bounded => builder.max_memory(1 << 30).max_keys(1 << 20),
        };
        Local { store: builder.build(), clock }
    }

    /// Panics if any of the store's running totals is wrong.
    pub fn validate(&self) {
        self.store.validate();
    }

    /// Makes a client.
    pub fn connect(&self) -> Session {
        Session { connection: self.store.connect(), panicked: false }
    }

    /// Serves the store on a free port.
    #[cfg(feature = "fake")]
    pub fn listen(&self) -> keyloft::FakeRedis {
        self.listen_as(Default::default())
    }

    /// Serves the store as another version.
    #[cfg(feature = "fake")]
    pub fn listen_as(&self, version: keyloft::fake::Version) -> keyloft::FakeRedis {
        keyloft::FakeRedis::builder().store(self.store.clone()).version(version).start()
    }

    /// Serves the store as a cluster of three primaries, with `replicas` each.
    #[cfg(feature = "fake")]
    pub fn listen_as_cluster(&self, replicas: usize) -> keyloft::FakeRedis {
        keyloft::FakeRedis::builder()
            .store(self.store.clone())
            .cluster(3)
            .replicas(replicas)
            .start()
    }

    /// Moves the clock on.
    pub fn advance(&self, ms: u64) {
        self.clock.advance(Duration::from_millis(ms));
    }
}

/// A [`Connection`]. A panic in a command becomes an error reply, so that it is reported in place.
#[derive(Debug)]
pub struct Session {
    connection: Connection,
    panicked: bool,
}

impl Session {
    /// Runs a command to its end, and returns its replies and any messages.
    pub fn send(&mut self, words: &Words) -> Vec<Frame> {
        let reply = self.guarded(|connection| Some(connection.execute(words)));
        reply.into_iter().chain(self.messages()).collect()
    }

    /// Runs a command, and cancels it if it blocks.
    pub fn try_send(&mut self, words: &Words) -> Option<Frame> {
        self.guarded(|connection| {
            let mut context = Context::from_waker(Waker::noop());
            match pin!(connection.execute_async(words)).poll(&mut context) {
                Poll::Ready(reply) => Some(reply),
                Poll::Pending => None,
            }
        })
    }

    /// Takes the messages that have arrived.
    pub fn messages(&mut self) -> Vec<Frame> {
        std::iter::from_fn(|| self.connection.try_receive()).map(|reply| frame(&reply)).collect()
    }

    /// Whether any command has panicked.
    pub fn panicked(&self) -> bool {
        self.panicked
    }

    fn guarded(&mut self, run: impl FnOnce(&mut Connection) -> Option<Reply>) -> Option<Frame> {
        match panic::catch_unwind(AssertUnwindSafe(|| run(&mut self.connection))) {
            Ok(reply) => reply.map(|reply| frame(&reply)),
            Err(cause) => {
                self.panicked = true;
                let text = cause.downcast_ref::<String>().map(String::as_str);
                let text = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or_default();
                Some(Frame::Error(format!("PANIC {text}").into()))
            }
        }
    }
}

fn frame(reply: &Reply) -> Frame {
    let list = |shape, items: &[Reply]| Frame::List(shape, items.iter().map(frame).collect());
    let flat = |pairs: &[(Reply, Reply)]| -> Vec<Reply> {
        pairs.iter().flat_map(|(key, value)| [key.clone(), value.clone()]).collect()
    };
    match reply {
        Reply::Status(text) => Frame::Status(text.to_vec()),
        Reply::Error(text) => Frame::Error(text.to_vec()),
        Reply::Integer(value) => Frame::Integer(*value),
        Reply::Bulk(bytes) => Frame::Bulk(bytes.to_vec()),
        Reply::Nil => Frame::Nil,
        Reply::NilArray => Frame::NilArray,
        Reply::Array(items) => list(Shape::Array, items),
        Reply::Map(pairs) => list(Shape::Map, &flat(pairs)),
        Reply::Set(items) => list(Shape::Set, items),
        Reply::Push(items) => list(Shape::Push, items),
        Reply::Double(value) => Frame::Double(digits(*value)),
        Reply::Boolean(value) => Frame::Boolean(*value),
        Reply::BigNumber(text) => Frame::BigNumber(text.to_vec()),
        Reply::Verbatim { format, text } => Frame::Verbatim([format, &b":"[..], text].concat()),
        Reply::Attributed { attributes, reply } => {
            list(Shape::Attribute, &[flat(attributes), vec![(**reply).clone()]].concat())
        }
        other => panic!("no frame for {other:?}"),
    }
}

/// A double as keyloft prints it.
fn digits(value: f64) -> Vec<u8> {
    thread_local!(static PRINTER: Connection = Store::new().connect());
    if value == 0.0 || value.is_nan() {
        return value.to_string().to_lowercase().into();
    }
    let mut printer = PRINTER.with(Connection::clone);
    printer.execute(parse(&format!("ZADD scores {value:e} member")));
    match printer.execute(["ZSCORE", "scores", "member"]) {
        Reply::Bulk(text) => text.to_vec(),
        _ => value.to_string().into(),
    }
}
