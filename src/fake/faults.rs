//! Things that a test makes go wrong with commands.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Node, Received};
use crate::glob::Glob;
use crate::value::Value;

/// A longer delay is cut to this, so that it can be added to the present.
const LONGEST_DELAY: Duration = Duration::from_secs(365 * 86_400);

/// Something to go wrong, and which commands it happens to. [`FakeRedis::inject`] puts it in force.
///
/// A fault hits every command, unless [`on`](Fault::on), [`on_key`](Fault::on_key),
/// [`on_node`](Fault::on_node), [`when`](Fault::when), [`after`](Fault::after) and
/// [`times`](Fault::times) narrow that. It spares the commands that
/// [set a connection up](super::CommandLog::without_handshakes), unless `on` names them. Only
/// commands that come through the socket are hit, and not those that a script calls.
///
/// A pool's health check is a command like any other, and can use a fault up unnoticed. Behind a
/// pool, narrow the fault with `on` or `on_key`.
///
/// Where several faults match, their latencies add up, and of the others the earliest wins.
///
/// # Examples
///
/// ```
/// use keyloft::{FakeRedis, Fault};
/// use redis::Commands;
///
/// let fake = FakeRedis::start();
/// let mut redis = redis::Client::open(fake.url())?.get_connection()?;
///
/// let fault = fake.inject(Fault::error("LOADING Redis is loading").on("GET").times(1));
/// assert!(redis.get::<_, Option<String>>("name").is_err());
/// assert!(redis.get::<_, Option<String>>("name").is_ok());
/// assert_eq!(fault.hits(), 1);
/// # Ok::<(), redis::RedisError>(())
/// ```
///
/// [`FakeRedis::inject`]: super::FakeRedis::inject
#[derive(Clone)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    effect: Effect,
    names: Vec<String>,
    conditions: Vec<Condition>,
    skipped: u64,
    times: u64,
}

type Condition = Arc<dyn Fn(&Received) -> bool + Send + Sync>;

#[derive(Clone, Debug)]
enum Effect {
    Latency(Duration),
    Failure(Failure),
}

/// What happens in place of a command's reply.
#[derive(Clone, Debug)]
pub(super) enum Failure {
    Error(Value),
    DisconnectBefore,
    DisconnectAfter,
}

impl Fault {
    fn new(effect: Effect) -> Self {
        Self { effect, names: Vec::new(), conditions: Vec::new(), skipped: 0, times: u64::MAX }
    }

    /// The command does not run, and gets this error. Start it with a code, as Redis does.
    ///
    /// Inside `MULTI` this aborts the transaction, as any refusal does.
    ///
    /// # Examples
    ///
    /// ```
    /// let replica = keyloft::Fault::error("READONLY You can't write against a read only replica.");
    /// ```
    pub fn error(line: impl Into<String>) -> Self {
        Self::new(Effect::Failure(Failure::Error(line.into().into())))
    }

    /// The command waits this long, in real time, before it runs. Other connections do not wait.
    ///
    /// Each command of a pipeline waits in turn. One whose client gives up meanwhile still runs.
    ///
    /// # Examples
    ///
    /// ```
    /// let slow = keyloft::Fault::latency(std::time::Duration::from_millis(200));
    /// ```
    pub fn latency(delay: Duration) -> Self {
        Self::new(Effect::Latency(delay))
    }

    /// The connection closes, and the command does not run.
    ///
    /// # Examples
    ///
    /// ```
    /// let lost_request = keyloft::Fault::disconnect_before().times(1);
    /// ```
    pub fn disconnect_before() -> Self {
        Self::new(Effect::Failure(Failure::DisconnectBefore))
    }

    /// The command runs, and the connection closes in place of its reply. This shows whether a
    /// retry does the work twice.
    ///
    /// # Examples
    ///
    /// ```
    /// let lost_reply = keyloft::Fault::disconnect_after().on("INCRBY").times(1);
    /// ```
    pub fn disconnect_after() -> Self {
        Self::new(Effect::Failure(Failure::DisconnectAfter))
    }

    /// Hits only the command of this name, such as `GET` or `script load`. Call it again to add
    /// another. It is the name that is sent: redis-rs's `incr` sends `INCRBY`.
    ///
    /// # Examples
    ///
    /// ```
    /// let no_writes = keyloft::Fault::error("OOM no room").on("SET").on("HSET");
    /// ```
    pub fn on(mut self, name: impl Into<String>) -> Self {
        self.names.push(name.into());
        self
    }

    /// Hits only commands that have a key which matches this glob.
    ///
    /// # Examples
    ///
    /// ```
    /// let no_sessions = keyloft::Fault::error("ERR broken").on_key("session:*");
    /// ```
    pub fn on_key(self, pattern: impl AsRef<[u8]>) -> Self {
        let pattern = Value::from(pattern.as_ref());
        self.when(move |command| command.keys().iter().any(|key| Glob::new(&pattern).matches(key)))
    }

    /// Hits only commands that come to this node.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(3).start();
    /// let loading = keyloft::Fault::error("LOADING Redis is loading").on_node(fake.node(1));
    /// ```
    pub fn on_node(self, node: Node<'_>) -> Self {
        let index = node.index();
        self.when(move |command| command.node == index)
    }

    /// Hits only commands for which `condition` is true. It runs on the fake's thread, and a panic
    /// in it closes the connection.
    ///
    /// # Examples
    ///
    /// ```
    /// let not_there = keyloft::Fault::error("ERR broken").when(|command| command.database == 3);
    /// ```
    pub fn when(mut self, condition: impl Fn(&Received) -> bool + Send + Sync + 'static) -> Self {
        self.conditions.push(Arc::new(condition));
        self
    }

    /// Spares the first `count` commands that match.
    ///
    /// # Examples
    ///
    /// ```
    /// let third_fails = keyloft::Fault::error("ERR broken").after(2).times(1);
    /// ```
    pub fn after(self, count: u64) -> Self {
        Self { skipped: count, ..self }
    }

    /// Ends after `count` hits.
    ///
    /// # Examples
    ///
    /// ```
    /// let next_two_fail = keyloft::Fault::error("TRYAGAIN later").times(2);
    /// ```
    pub fn times(self, count: u64) -> Self {
        Self { times: count, ..self }
    }

    fn matches(&self, command: &Received) -> bool {
        let is_named = match &*self.names {
            [] => !command.is_handshake(),
            names => names.iter().any(|name| command.is(name)),
        };
        is_named && self.conditions.iter().all(|condition| condition(command))
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { effect, names, .. } = self;
        f.debug_struct("Fault").field("effect", effect).field("on", names).finish_non_exhaustive()
    }
}

/// A [`Fault`] that is in force. Dropping this ends it.
#[derive(Debug)]
#[must_use = "the fault ends when this is dropped; bind it to a name, or call `keep`"]
pub struct FaultGuard {
    faults: Option<Arc<Faults>>,
    injected: Arc<Injected>,
}

impl FaultGuard {
    /// Returns how many commands the fault has hit.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// assert_eq!(fake.inject(keyloft::Fault::disconnect_before()).hits(), 0);
    /// ```
    #[must_use]
    pub fn hits(&self) -> u64 {
        let Injected { fault, matches } = &*self.injected;
        matches.load(Ordering::SeqCst).saturating_sub(fault.skipped).min(fault.times)
    }

    /// Leaves the fault in force, until it is used up or
    /// [`clear_faults`](super::FakeRedis::clear_faults) is called.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.inject(keyloft::Fault::error("ERR broken").times(3)).keep();
    /// ```
    pub fn keep(mut self) {
        self.faults = None;
    }
}

impl Drop for FaultGuard {
    fn drop(&mut self) {
        if let Some(faults) = &self.faults {
            faults.remove(&self.injected);
        }
    }
}

#[derive(Debug)]
struct Injected {
    fault: Fault,
    matches: AtomicU64,
}

/// What is in store for one command.
#[derive(Default)]
pub(super) struct Plan {
    /// When it may run, if not at once.
    pub(super) start: Option<Instant>,
    pub(super) failure: Option<Failure>,
}

/// The faults that are in force, in the order in which they were injected.
#[derive(Debug, Default)]
pub(super) struct Faults {
    any: AtomicBool,
    /// Replaced whole, so that a test's conditions and destructors run with no lock held.
    list: Mutex<Arc<[Arc<Injected>]>>,
}

impl Faults {
    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<Injected>>)) {
        let mut list = self.list.lock();
        let (old, mut new) = (Arc::clone(&list), list.to_vec());
        change(&mut new);
        self.any.store(!new.is_empty(), Ordering::SeqCst);
        *list = new.into();
        drop(list);
        drop(old);
    }

    pub(super) fn add(self: &Arc<Self>, fault: Fault) -> FaultGuard {
        let injected = Arc::new(Injected { fault, matches: AtomicU64::new(0) });
        self.edit(|list| list.push(Arc::clone(&injected)));
        FaultGuard { faults: Some(Arc::clone(self)), injected }
    }

    fn remove(&self, injected: &Arc<Injected>) {
        self.edit(|list| list.retain(|other| !Arc::ptr_eq(other, injected)));
    }

    pub(super) fn clear(&self) {
        self.edit(Vec::clear);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        !self.any.load(Ordering::SeqCst)
    }

    pub(super) fn plan(&self, command: &Received) -> Plan {
        let (mut delay, mut failure) = (Duration::ZERO, None);
        let list = Arc::clone(&self.list.lock());
        for injected in list.iter() {
            let Injected { fault, matches } = &**injected;
            let is_too_late = failure.is_some() && matches!(fault.effect, Effect::Failure(_));
            if is_too_late || !fault.matches(command) {
                continue;
            }
            match (matches.fetch_add(1, Ordering::SeqCst).checked_sub(fault.skipped), &fault.effect)
            {
                (None, _) => {}
                (Some(hits), _) if hits >= fault.times => self.remove(injected),
                (_, Effect::Latency(more)) => delay = delay.saturating_add(*more),
                (_, Effect::Failure(chosen)) => failure = Some(chosen.clone()),
            }
        }
        let start = (!delay.is_zero()).then(|| Instant::now() + delay.min(LONGEST_DELAY));
        Plan { start, failure }
    }
}
