//! Copying a database's keys into a running Redis, Valkey or cluster.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use crc::{CRC_16_XMODEM, Crc};
use redis::{ErrorKind, Pipeline, RedisError, RedisResult, ServerErrorKind};

use super::{Target, payload};
use crate::error::Error;
use crate::handle::Store;
use crate::value::Value;

/// A pipeline is sent once its payloads pass a limit, however few its keys. That starts at the
/// first of these, and follows the speed of the link up to the second.
const BATCH_BYTES: [usize; 2] = [32 << 10, 4 << 20];

/// About how long sending a pipeline should take. redis-rs's default timeout is 500 ms.
const BATCH_TIME: Duration = Duration::from_millis(150);

/// So many timeouts with no key copied in between end a transfer.
const MAX_TIMEOUTS: u32 = 100;
const CLUSTER_SLOTS: u16 = 16_384;

/// How far a [`Transfer`] has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The keys that the database had at the start. In the end, the other three add up to it.
    pub total: usize,
    /// The keys that were copied.
    pub copied: usize,
    /// The keys that were not copied, because the server already has one of that name.
    pub existing: usize,
    /// The keys that expired or were deleted before their turn.
    pub vanished: usize,
}

/// A copy of one database's keys into a server, which [`Store::transfer`] sets up.
///
/// It sends `RESTORE` commands in pipelines, with the deadlines of keys and fields as they are,
/// so the two clocks should agree. The store stays in use and unchanged. Each key is copied as it
/// is when its turn comes, and one that is made after the start is not copied.
#[must_use = "nothing is copied until `run` or `run_async` is called"]
pub struct Transfer<'a> {
    store: &'a Store,
    target: Target,
    replaces: bool,
    batch_keys: usize,
    report: Box<dyn FnMut(Progress) + Send + 'a>,
}

impl Store {
    /// Prepares to copy this database's keys into any redis-rs connection, a cluster's too.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// store.zset("board").insert("mina", 12.5)?;
    /// // For a real server: redis::Client::open(url)?.get_connection()?
    /// let mut server = keyloft::Store::new().connect();
    /// assert_eq!(store.transfer().run(&mut server)?.copied, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "MIGRATE")]
    pub fn transfer(&self) -> Transfer<'_> {
        let (target, report) = (Target::default(), Box::new(drop));
        Transfer { store: self, target, replaces: false, batch_keys: 1000, report }
    }
}

impl<'a> Transfer<'a> {
    /// Says what sort of server the keys go to. The default is Redis.
    ///
    /// # Examples
    ///
    /// ```
    /// # let (store, mut server) = (keyloft::Store::new(), keyloft::Store::new().connect());
    /// store.transfer().target(keyloft::snapshot::Target::Valkey).run(&mut server)?;
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Replaces the keys that the server already has. By default they stay as they are.
    ///
    /// # Examples
    ///
    /// ```
    /// # let (store, mut server) = (keyloft::Store::new(), keyloft::Store::new().connect());
    /// assert_eq!(store.transfer().replace().run(&mut server)?.existing, 0);
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn replace(self) -> Self {
        Self { replaces: true, ..self }
    }

    /// Sends at most this many keys in a pipeline, and at least one. The default is 1,000.
    ///
    /// # Examples
    ///
    /// ```
    /// # let (store, mut server) = (keyloft::Store::new(), keyloft::Store::new().connect());
    /// store.transfer().batch_keys(100).run(&mut server)?;
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn batch_keys(self, keys: usize) -> Self {
        Self { batch_keys: keys.max(1), ..self }
    }

    /// Calls `report` after each batch, with no lock held.
    ///
    /// # Examples
    ///
    /// ```
    /// # let (store, mut server) = (keyloft::Store::new(), keyloft::Store::new().connect());
    /// let transfer = store.transfer().on_progress(|so_far| {
    ///     println!("{} of {} keys", so_far.copied, so_far.total);
    /// });
    /// transfer.run(&mut server)?;
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn on_progress(self, report: impl FnMut(Progress) + Send + 'a) -> Self {
        Self { report: Box::new(report), ..self }
    }

    /// Copies the keys into the database that `connection` has selected, and returns the counts.
    ///
    /// # Errors
    ///
    /// The connection's own, or one that names a key which the target or the server refuses. What
    /// was copied by then stays, and running again carries on from there.
    ///
    /// # Examples
    ///
    /// ```
    /// # let (store, mut server) = (keyloft::Store::new(), keyloft::Store::new().connect());
    /// store.string("name").set("Mina")?;
    /// assert_eq!(store.transfer().run(&mut server)?.copied, 1);
    /// assert_eq!(store.transfer().run(&mut server)?.existing, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run(
        self,
        connection: &mut (impl redis::ConnectionLike + ?Sized),
    ) -> RedisResult<Progress> {
        let mut job = Job::new(self)?;
        // A cluster's connection says so, and sends a pipeline to the node of its first key.
        if !connection.supports_pipelining() {
            job.group_by_slot();
        }
        while let Some(pipeline) = job.next_pipeline()? {
            let packed = pipeline.get_packed_pipeline();
            job.take_replies(connection.req_packed_commands(&packed, 0, pipeline.len()))?;
        }
        Ok(job.progress)
    }

    /// Like [`run`](Transfer::run), on an asynchronous connection.
    ///
    /// # Errors
    ///
    /// As for [`run`](Transfer::run).
    ///
    /// # Examples
    ///
    /// ```
    /// # tokio::runtime::Runtime::new()?.block_on(async {
    /// # let (store, mut server) = (keyloft::Store::new(), keyloft::Store::new().connect());
    /// assert_eq!(store.transfer().run_async(&mut server).await?.copied, 0);
    /// # Ok::<(), redis::RedisError>(())
    /// # })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub async fn run_async(
        self,
        connection: &mut impl redis::aio::ConnectionLike,
    ) -> RedisResult<Progress> {
        let mut job = Job::new(self)?;
        while let Some(pipeline) = job.next_pipeline()? {
            job.take_replies(connection.req_packed_commands(&pipeline, 0, pipeline.len()).await)?;
        }
        Ok(job.progress)
    }
}

impl fmt::Debug for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Transfer").field("target", &self.target))
            .field("replaces", &self.replaces)
            .field("batch_keys", &self.batch_keys)
            .finish_non_exhaustive()
    }
}

/// A transfer under way. It does no I/O, so that both sorts of connection can drive it.
///
/// A key goes from `waiting` to `to_restore`, by way of `EXISTS` unless it may be replaced. Asking
/// first spares the payloads that would be refused, and a cluster's connection reports only the
/// first refusal in a pipeline. If it is not known what became of a `RESTORE`, the key goes to
/// `in_doubt`, and the server is asked.
struct Job<'a> {
    transfer: Transfer<'a>,
    progress: Progress,
    /// A stack. For a cluster it is sorted by slot, and a batch has the keys of only one.
    waiting: Vec<Value>,
    is_by_slot: bool,
    /// A slot that is migrating. Its keys go one by one, since each may be on either node.
    migrating: Option<u16>,
    to_restore: VecDeque<Value>,
    in_doubt: Vec<Value>,
    /// The last key to be deleted so that `EXISTS` can tell whether its replacement has arrived.
    cleared: Option<Value>,
    /// The keys of the pipeline that is on its way, and what it does with them.
    sent: Vec<Value>,
    stage: Stage,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Checking,
    Restoring,
    Confirming,
    Clearing,
}

/// How much a pipeline may carry.
struct Pace {
    limit: usize,
    /// The most that the limit may grow to. A timeout lowers it.
    ceiling: usize,
    sent_bytes: usize,
    sent_at: Instant,
    /// The quickest round trip so far, which no smaller pipeline would beat.
    latency: Duration,
    timeouts: u32,
}

impl Pace {
    fn new() -> Self {
        let ([limit, ceiling], sent_at) = (BATCH_BYTES, Instant::now());
        Self { limit, ceiling, sent_bytes: 0, sent_at, latency: Duration::MAX, timeouts: 0 }
    }

    fn note_reply(&mut self) {
        let elapsed = self.sent_at.elapsed();
        self.latency = self.latency.min(elapsed);
        if self.sent_bytes >= self.limit {
            self.limit = match elapsed - self.latency {
                sending if sending < BATCH_TIME / 2 => (self.limit * 2).min(self.ceiling),
                sending if sending > BATCH_TIME => {
                    (self.limit / 2).max(BATCH_BYTES[0].min(self.limit))
                }
                _ => self.limit,
            };
        }
    }
}

impl<'a> Job<'a> {
    fn new(transfer: Transfer<'a>) -> RedisResult<Self> {
        let waiting: Vec<_> =
            transfer.store.scan("*").collect::<Result<_, _>>().map_err(refused)?;
        Ok(Self {
            transfer,
            progress: Progress { total: waiting.len(), ..Progress::default() },
            waiting,
            is_by_slot: false,
            migrating: None,
            to_restore: VecDeque::new(),
            in_doubt: Vec::new(),
            cleared: None,
            sent: Vec::new(),
            stage: Stage::Checking,
            pace: Pace::new(),
        })
    }

    fn group_by_slot(&mut self) {
        self.waiting.sort_by_cached_key(|name| slot(name));
        self.is_by_slot = true;
    }

    /// The most keys for a pipeline that starts with this one.
    fn most_keys(&self, first: Option<&Value>) -> usize {
        let is_migrating = |migrating| first.is_some_and(|name| slot(name) == migrating);
        if self.migrating.is_some_and(is_migrating) { 1 } else { self.transfer.batch_keys }
    }

    fn next_batch(&mut self) -> Vec<Value> {
        let batch = self.waiting.iter().rev().take(self.most_keys(self.waiting.last()));
        let only_slot = self.waiting.last().filter(|_| self.is_by_slot).map(|name| slot(name));
        let len = batch.take_while(|name| only_slot.is_none_or(|only| slot(name) == only)).count();
        self.waiting.split_off(self.waiting.len() - len)
    }

    fn next_pipeline(&mut self) -> RedisResult<Option<Pipeline>> {
        let mut pipeline = redis::pipe();
        self.pace.sent_bytes = 0;
        while pipeline.is_empty() {
            if let Some(last) = self.in_doubt.last() {
                let clears = self.transfer.replaces && self.cleared.as_ref() != Some(last);
                self.stage = if clears { Stage::Clearing } else { Stage::Confirming };
                let left = self.in_doubt.len().saturating_sub(self.most_keys(Some(last)));
                self.sent = self.in_doubt.split_off(left);
            } else if !self.to_restore.is_empty() {
                self.stage = Stage::Restoring;
                self.add_restores(&mut pipeline)?;
                continue;
            } else if self.waiting.is_empty() {
                return Ok(None);
            } else if self.transfer.replaces {
                self.to_restore = self.next_batch().into();
            } else {
                (self.stage, self.sent) = (Stage::Checking, self.next_batch());
            }
            let command = if self.stage == Stage::Clearing { "DEL" } else { "EXISTS" };
            self.sent.iter().for_each(|name| _ = pipeline.cmd(command).arg(&name[..]));
        }
        self.pace.sent_at = Instant::now();
        Ok(Some(pipeline))
    }

    fn add_restores(&mut self, pipeline: &mut Pipeline) -> RedisResult<()> {
        let Transfer { store, target, replaces, .. } = &self.transfer;
        let most_keys = self.most_keys(self.to_restore.front());
        while self.pace.sent_bytes < self.pace.limit
            && self.sent.len() < most_keys
            && let Some(name) = self.to_restore.pop_front()
        {
            // Opening the key does not count as a use of it.
            let found = store.key(&name).open(|slot| {
                let Some(stored) = slot.stored() else { return Ok(None) };
                Ok(Some((payload::dump(stored, *target)?, stored.deadline_ms())))
            });
            let Some((payload, deadline_ms)) = found.map_err(refused)? else {
                self.progress.vanished += 1;
                continue;
            };
            // A large key goes alone, so that its timeout puts no other in doubt.
            if payload.len() > self.pace.limit && !self.sent.is_empty() {
                self.to_restore.push_front(name);
                break;
            }
            self.pace.sent_bytes += payload.len();
            pipeline.cmd("RESTORE").arg(&name[..]).arg(deadline_ms.unwrap_or(0)).arg(&payload[..]);
            pipeline.arg("ABSTTL").arg(replaces.then_some("REPLACE"));
            self.sent.push(name);
        }
        Ok(())
    }

    fn take_replies(&mut self, replies: RedisResult<Vec<redis::Value>>) -> RedisResult<()> {
        let sent = std::mem::take(&mut self.sent);
        let replies = match replies {
            Ok(replies) if replies.len() == sent.len() => replies,
            Ok(_) => return Err((ErrorKind::Client, "a pipeline lost some replies").into()),
            Err(error) => return self.recover(error, sent),
        };
        self.pace.note_reply();
        let copied = self.progress.copied;
        for (name, reply) in sent.into_iter().zip(replies) {
            match reply.extract_error() {
                Ok(_) if self.stage == Stage::Restoring => self.progress.copied += 1,
                Ok(_) if self.stage == Stage::Clearing => {
                    self.cleared = Some(name.clone());
                    self.to_restore.push_front(name);
                }
                Ok(redis::Value::Int(0)) => self.to_restore.push_back(name),
                Ok(_) if self.stage == Stage::Confirming => self.progress.copied += 1,
                Ok(_) => self.progress.existing += 1,
                Err(error) if is_busy(&error) => self.progress.existing += 1,
                Err(error) => {
                    let detail = format!("{name:?}: {error}");
                    return Err((error.kind(), "the server refused a key", detail).into());
                }
            }
        }
        if self.progress.copied > copied {
            self.pace.timeouts = 0;
        }
        if self.stage == Stage::Restoring || self.to_restore.is_empty() {
            (self.transfer.report)(self.progress);
        }
        Ok(())
    }

    /// Puts a batch back, if its failure only shows that the link is slow, that the server is a
    /// cluster, that a slot is migrating, or that someone made one of its keys a moment ago.
    fn recover(&mut self, error: RedisError, sent: Vec<Value>) -> RedisResult<()> {
        use ServerErrorKind::{Ask, CrossSlot, Moved, TryAgain};
        let is_restoring = self.stage == Stage::Restoring;
        match error.kind() {
            _ if error.is_timeout() && self.pace.timeouts < MAX_TIMEOUTS => {
                self.pace.timeouts += 1;
                if is_restoring && sent.len() > 1 {
                    self.pace.ceiling = (self.pace.sent_bytes / 2).clamp(1, self.pace.ceiling);
                    self.pace.limit = self.pace.ceiling.div_ceil(2);
                }
            }
            ErrorKind::Server(Ask | Moved | TryAgain) if sent.len() > 1 => {
                self.migrating = Some(slot(&sent[0]));
            }
            ErrorKind::Server(CrossSlot) if !self.is_by_slot => {
                self.start_over(sent);
                self.group_by_slot();
                return Ok(());
            }
            _ if is_busy(&error) && is_restoring && !self.transfer.replaces => {
                self.start_over(sent);
                return Ok(());
            }
            _ => return Err(error),
        }
        match self.stage {
            Stage::Checking => self.waiting.extend(sent),
            // Replacing does no harm twice. But one key that is too large would time out again.
            Stage::Restoring if self.transfer.replaces && sent.len() > 1 => {
                self.to_restore.extend(sent)
            }
            _ => self.in_doubt.extend(sent),
        }
        Ok(())
    }

    fn start_over(&mut self, sent: Vec<Value>) {
        self.waiting.extend(sent.into_iter().chain(self.to_restore.drain(..)));
    }
}

fn is_busy(error: &RedisError) -> bool {
    error.code() == Some("BUSYKEY")
}

fn refused(error: Error) -> RedisError {
    (ErrorKind::Client, "could not copy a key", error.to_string()).into()
}

/// A key's slot in a cluster, which depends only on its `{tag}` if it has one.
pub(crate) fn slot(name: &[u8]) -> u16 {
    static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
    let after_brace = memchr::memchr(b'{', name).map(|open| &name[open + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?]));
    CRC.checksum(tag.filter(|tag| !tag.is_empty()).unwrap_or(name)) % CLUSTER_SLOTS
}
