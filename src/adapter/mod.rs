//! redis-rs's connection traits, for [`Connection`].
//!
//! Code that is generic over them runs on a store with no socket, or on Redis, unchanged.

mod value;

use std::io;

use redis::{Arg, Cmd, ErrorKind, Pipeline, RedisFuture, RedisResult, Value};
use smallvec::SmallVec;

use self::value::convert;
use crate::command::Connection;
use crate::command::protocol::resp::{Parser, Unbounded};
use crate::command::session::{Blocked, Step};
use crate::reply::Reply;

/// Packed commands that are being run, and their replies so far.
struct Batch<'a> {
    packed: &'a [u8],
    replies: Vec<Reply>,
}

impl Batch<'_> {
    /// Runs commands, with none of a clone's between them, up to the end or to one that waits.
    fn proceed(&mut self, connection: &mut Connection) -> RedisResult<Option<Box<Blocked>>> {
        let (mut parser, mut client) = (Parser::default(), connection.client.lock());
        while !self.packed.is_empty() {
            let request = parser.parse(self.packed, &Unbounded).ok().flatten();
            let request = request.filter(|request| !request.is_empty());
            let request = request.ok_or((ErrorKind::Client, "not a command"))?;
            self.packed = &self.packed[request.frame.len()..];
            match request.with_argv(|argv| client.run(argv)) {
                Step::Blocked(blocked) => return Ok(Some(blocked)),
                step => self.replies.push(reply_of(step)?),
            }
        }
        Ok(None)
    }
}

impl Connection {
    /// Starts a command, unless only its packed form has all its arguments, as with a cursor.
    #[inline]
    fn start_unpacked(&mut self, cmd: &Cmd) -> Option<Step> {
        let mut argv = SmallVec::<[&[u8]; 8]>::new();
        for arg in cmd.args_iter() {
            let Arg::Simple(bytes) = arg else { return None };
            argv.push(bytes);
        }
        (!argv.is_empty()).then(|| self.run(&argv))
    }

    fn run_packed(&mut self, packed: &[u8]) -> RedisResult<Vec<Reply>> {
        let mut batch = Batch { packed, replies: Vec::new() };
        while let Some(blocked) = batch.proceed(self)? {
            batch.replies.push(reply_of(self.finish(Step::Blocked(blocked)))?);
        }
        Ok(batch.replies)
    }

    async fn run_packed_async(&mut self, packed: &[u8]) -> RedisResult<Vec<Reply>> {
        let mut batch = Batch { packed, replies: Vec::new() };
        while let Some(blocked) = batch.proceed(self)? {
            batch.replies.push(reply_of(self.finish_async(Step::Blocked(blocked)).await)?);
        }
        Ok(batch.replies)
    }
}

#[inline]
fn reply_of(step: Step) -> RedisResult<Reply> {
    match step {
        Step::Closed => Err(io::Error::from(io::ErrorKind::BrokenPipe).into()),
        step => Ok(step.into_reply()),
    }
}

fn first(replies: Vec<Reply>) -> RedisResult<Value> {
    convert(replies.into_iter().next().ok_or((ErrorKind::Client, "not a command"))?)
}

/// The `count` replies after the first `skipped`, which are those to a transaction's queueing.
fn wanted(replies: Vec<Reply>, skipped: usize, count: usize) -> RedisResult<Vec<Value>> {
    let was_refused = replies.iter().take(skipped).any(Reply::is_error);
    let values = replies.into_iter().skip(skipped).take(count).map(convert);
    values.map(|value| if was_refused { value?.extract_error() } else { value }).collect()
}

/// Runs redis-rs's commands, pipelines and transactions with no socket.
///
/// # Examples
///
/// ```
/// use redis::{Commands, ConnectionLike, RedisResult};
///
/// fn visit(redis: &mut impl ConnectionLike) -> RedisResult<u64> {
///     redis.incr("visits", 1)
/// }
///
/// let store = keyloft::Store::new();
/// assert_eq!(visit(&mut store.connect())?, 1);
/// # Ok::<(), redis::RedisError>(())
/// ```
impl redis::ConnectionLike for Connection {
    fn req_command(&mut self, cmd: &Cmd) -> RedisResult<Value> {
        match self.start_unpacked(cmd) {
            Some(step) => convert(reply_of(self.finish(step))?),
            None => self.req_packed_command(&cmd.get_packed_command()),
        }
    }

    fn req_packed_command(&mut self, packed: &[u8]) -> RedisResult<Value> {
        first(self.run_packed(packed)?)
    }

    fn req_packed_commands(
        &mut self,
        packed: &[u8],
        offset: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        wanted(self.run_packed(packed)?, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.client.lock_shared().session.db.into()
    }

    fn check_connection(&mut self) -> bool {
        self.is_open()
    }

    fn is_open(&self) -> bool {
        !self.client.lock_shared().session.shared.is_closed()
    }
}

/// The same for `async` code, on any runtime. A blocking command holds up none of the clones.
///
/// # Examples
///
/// ```
/// use redis::AsyncCommands;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> redis::RedisResult<()> {
/// let mut redis = keyloft::Store::new().connect();
/// let visits: u64 = redis.incr("visits", 1).await?;
/// assert_eq!(visits, 1);
/// # Ok(())
/// # }
/// ```
impl redis::aio::ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, cmd: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move {
            match self.start_unpacked(cmd) {
                Some(step) => convert(reply_of(self.finish_async(step).await)?),
                None => first(self.run_packed_async(&cmd.get_packed_command()).await?),
            }
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async move {
            wanted(self.run_packed_async(&pipeline.get_packed_pipeline()).await?, offset, count)
        })
    }

    fn get_db(&self) -> i64 {
        redis::ConnectionLike::get_db(self)
    }
}
