//! The record of the commands that a fake has received.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Deref;

use crate::command::protocol::resp::{Parser, Unbounded};
use crate::command::table::TABLE;
use crate::value::Value;

/// However few commands it holds, the log keeps no more than this of their bytes.
const LIMIT_BYTES: usize = 16 << 20;

/// A command as a [`FakeRedis`](super::FakeRedis) received it.
///
/// It displays as one line, such as `SET name "Mina Park"`: the name in upper case, and an argument
/// in quotes, with escapes, unless it is a plain word. It is equal to that line.
///
/// # Examples
///
/// ```
/// # use redis::Commands;
/// # let fake = keyloft::FakeRedis::start();
/// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
/// let () = redis.set("name", "Mina Park")?;
///
/// let log = fake.commands();
/// let set = log.last().unwrap();
/// assert!(set.is("set"));
/// assert_eq!(set.args, ["name", "Mina Park"]);
/// assert_eq!(set, r#"SET name "Mina Park""#);
/// # Ok::<(), redis::RedisError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Received {
    /// The [number](super::Node::index) of the node that it came to. On a plain fake that is 0.
    pub node: usize,
    /// The sender's `CLIENT ID`, which each node counts from 1.
    pub client: u64,
    /// The database that the sender had selected.
    pub database: usize,
    /// The first word, in upper case.
    pub name: Value,
    /// The other words.
    pub args: Vec<Value>,
}

#[derive(Clone, Copy)]
pub(super) struct Sender {
    pub(super) client: u64,
    pub(super) node: u8,
    pub(super) db: u8,
}

impl Received {
    pub(super) fn new(Sender { client, node, db }: Sender, argv: &[&[u8]]) -> Self {
        let mut words = argv.iter().copied();
        let name = words.next().unwrap_or_default().to_ascii_uppercase().into();
        Self {
            node: node.into(),
            client,
            database: db.into(),
            name,
            args: words.map(Value::from).collect(),
        }
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        [&self.name].into_iter().chain(&self.args).map(Value::as_bytes)
    }

    /// Returns whether it starts with these words, such as `GET` or `script load`, in any case.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// assert_eq!(fake.commands().iter().filter(|command| command.is("GET")).count(), 0);
    /// ```
    #[must_use]
    pub fn is(&self, name: &str) -> bool {
        let mut words = self.words();
        name.split(' ').all(|wanted| {
            words.next().is_some_and(|word| word.eq_ignore_ascii_case(wanted.as_bytes()))
        })
    }

    /// Returns the arguments that are keys, as `COMMAND GETKEYS` would. It has none if it is not a
    /// valid command.
    ///
    /// # Examples
    ///
    /// ```
    /// # use redis::Commands;
    /// # let fake = keyloft::FakeRedis::start();
    /// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// let () = redis.mset(&[("a", 1), ("b", 2)])?;
    /// assert_eq!(fake.commands().last().unwrap().keys(), ["a", "b"]);
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[must_use]
    pub fn keys(&self) -> Vec<Value> {
        let argv: Vec<_> = self.words().collect();
        let keys = TABLE
            .commands
            .find(&argv)
            .filter(|command| command.accepts(argv.len()))
            .and_then(|command| command.find_keys(&argv));
        keys.into_iter().flatten().map(|(at, _)| argv[at].into()).collect()
    }

    /// Whether it is one of those that client libraries send to set a connection up.
    pub(super) fn is_handshake(&self) -> bool {
        ["HELLO", "AUTH", "SELECT", "CLIENT SETINFO", "CLIENT SETNAME", "CLIENT ID"]
            .iter()
            .chain(&["CLUSTER SHARDS", "CLUSTER SLOTS", "READONLY", "SENTINEL"])
            .any(|name| self.is(name))
    }
}

impl fmt::Display for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
        for (at, word) in self.words().enumerate() {
            let space = if at == 0 { "" } else { " " };
            let quote = if !word.is_empty() && word.iter().all(is_plain) { "" } else { "\"" };
            write!(f, "{space}{quote}{}{quote}", word.escape_ascii())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}

impl PartialEq<str> for Received {
    fn eq(&self, line: &str) -> bool {
        *line == *format!("{self}")
    }
}

impl PartialEq<&str> for Received {
    fn eq(&self, line: &&str) -> bool {
        self == *line
    }
}

/// The latest commands that a [`FakeRedis`](super::FakeRedis) received, oldest first.
///
/// It derefs to a slice of [`Received`], and displays with one command a line.
///
/// # Examples
///
/// ```
/// # use redis::Commands;
/// # let fake = keyloft::FakeRedis::start();
/// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
/// let _: i64 = redis.incr("visits", 2)?;
/// assert_eq!(*fake.commands().without_handshakes(), ["INCRBY visits 2"]);
/// # Ok::<(), redis::RedisError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLog {
    commands: Vec<Received>,
    dropped: u64,
}

impl CommandLog {
    /// Returns how many earlier commands the log had no room for.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::start().commands().dropped(), 0);
    /// ```
    #[must_use]
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Leaves out what client libraries send to set a connection up: `HELLO`, `AUTH`, `SELECT`,
    /// `CLIENT SETINFO`, `SETNAME` and `ID`, `CLUSTER SHARDS` and `SLOTS`, `READONLY` and `SENTINEL`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// let _connected = redis::Client::open(fake.url())?.get_connection()?;
    /// assert!(fake.commands().without_handshakes().is_empty());
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[must_use]
    pub fn without_handshakes(mut self) -> Self {
        self.commands.retain(|command| !command.is_handshake());
        self
    }

    pub(super) fn of_node(mut self, node: usize) -> Self {
        self.commands.retain(|command| command.node == node);
        self
    }
}

impl Deref for CommandLog {
    type Target = [Received];

    fn deref(&self) -> &[Received] {
        &self.commands
    }
}

impl fmt::Display for CommandLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.dropped > 0 {
            writeln!(f, "({} earlier commands were dropped)", self.dropped)?;
        }
        self.iter().try_for_each(|command| writeln!(f, "{command}"))
    }
}

/// The log as it is written: frames just as they came, to be parsed only if someone asks.
pub(super) struct Recorder {
    capacity: usize,
    entries: VecDeque<Entry>,
    frames: VecDeque<u8>,
    dropped: u64,
}

struct Entry {
    sender: Sender,
    len: usize,
}

impl Recorder {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, entries: VecDeque::new(), frames: VecDeque::new(), dropped: 0 }
    }

    /// What is kept is always the latest commands, with no gap.
    #[inline]
    pub(super) fn record(&mut self, sender: Sender, frame: &[u8]) {
        while self.entries.len() >= self.capacity || self.frames.len() + frame.len() > LIMIT_BYTES {
            self.dropped += 1;
            let Some(oldest) = self.entries.pop_front() else { return };
            self.frames.drain(..oldest.len);
        }
        self.entries.push_back(Entry { sender, len: frame.len() });
        self.frames.extend(frame);
    }

    pub(super) fn read(&mut self) -> CommandLog {
        let (mut parser, mut frames) = (Parser::default(), &*self.frames.make_contiguous());
        let commands = self.entries.iter().filter_map(|entry| {
            let request = parser.parse(frames.split_off(..entry.len)?, &Unbounded).ok()??;
            Some(request.with_argv(|argv| Received::new(entry.sender, argv)))
        });
        CommandLog { commands: commands.collect(), dropped: self.dropped }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }
}
