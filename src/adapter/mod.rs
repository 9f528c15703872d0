//! redis-rs's connection traits, for [`Connection`].
//!
//! Code that is generic over them runs on a store with no socket, or on Redis, unchanged. What
//! would fail or stall on redis-rs's own connections does so here too.

mod queue;
mod value;

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;

use redis::{Arg, Cmd, Pipeline, RedisFuture, RedisResult, Value};
use smallvec::SmallVec;

use self::queue::Reader;
use crate::command::Connection;
use crate::command::protocol::resp::Bounds;
use crate::command::session::Handler;
use crate::engine::wake::thread_waker;
use crate::reply::Reply;

impl Connection {
    /// Runs a command without packing it, if it is sure to get one reply, at once.
    #[inline]
    fn run_unpacked(&mut self, cmd: &Cmd) -> Option<Reply> {
        let mut client = self.client.lock();
        if client.adapter_state.is_some() || cmd.is_no_response() {
            return None;
        }
        let mut argv = SmallVec::<[&[u8]; 8]>::new();
        for arg in cmd.args_iter() {
            match arg {
                Arg::Simple(bytes) if client.allows_bulk(bytes.len()) => argv.push(bytes),
                // Only the packed form has a cursor's digits.
                _ => return None,
            }
        }
        let (command, Handler::Simple(handler)) = client.fast_path(&argv)? else { return None };
        Some(client.run_simple(command, handler, &argv))
    }

    async fn command(&mut self, cmd: &Cmd, reader: Reader) -> RedisResult<Value> {
        if cmd.is_no_response() {
            // A multiplexed connection still expects the reply, and drops it.
            let expected = usize::from(reader == Reader::Multiplexed);
            return self.send(cmd.get_packed_command(), reader, expected).map(|_| Value::Nil);
        }
        Ok(self.request(cmd.get_packed_command(), reader, 0, 1).await?.remove(0))
    }

    /// Returns the `count` replies after the first `skipped`, which are a transaction's `QUEUED`.
    async fn request(
        &mut self,
        packed: Vec<u8>,
        reader: Reader,
        skipped: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        let answer = self.send(packed, reader, skipped + count)?;
        let replies = self.receive(answer).await?;
        if replies[..skipped].iter().any(Reply::is_error) {
            let line = "EXECABORT Transaction discarded because of previous errors.";
            self.convert(Reply::Error(line.into()))?.extract_error()?;
        }
        replies.into_iter().skip(skipped).map(|reply| self.convert(reply)).collect()
    }

    /// redis-rs drops a connection whose reply it cannot parse.
    #[inline]
    fn convert(&self, reply: Reply) -> RedisResult<Value> {
        value::convert(reply, 1).inspect_err(|_| self.client.lock_shared().session.shared.close())
    }
}

fn block_on<R>(future: impl Future<Output = R>) -> R {
    let mut future = pin!(future);
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return output;
    }
    let waker = thread_waker();
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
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
        match self.run_unpacked(cmd) {
            Some(reply) => self.convert(reply),
            None => block_on(self.command(cmd, Reader::Blocking)),
        }
    }

    fn req_packed_command(&mut self, packed: &[u8]) -> RedisResult<Value> {
        Ok(self.req_packed_commands(packed, 0, 1)?.remove(0))
    }

    fn req_packed_commands(
        &mut self,
        packed: &[u8],
        offset: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        block_on(self.request(packed.into(), Reader::Blocking, offset, count))
    }

    /// The database that it started in. As in redis-rs, `SELECT` does not change this.
    fn get_db(&self) -> i64 {
        self.client.lock_shared().store.db.into()
    }

    fn check_connection(&mut self) -> bool {
        redis::cmd("PING").query::<String>(self).is_ok()
    }

    fn is_open(&self) -> bool {
        !self.client.lock_shared().session.shared.is_closed()
    }
}

/// The same for `async` code, on any runtime.
///
/// It keeps the order of a multiplexed connection. While a command is blocked, the clones' commands
/// wait behind it, and dropping its future does not cancel it. So give blocking commands a
/// connection of their own, and drop that to cancel them.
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
            match self.run_unpacked(cmd) {
                Some(reply) => self.convert(reply),
                None => Box::pin(self.command(cmd, Reader::Multiplexed)).await,
            }
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(self.request(pipeline.get_packed_pipeline(), Reader::Multiplexed, offset, count))
    }

    fn get_db(&self) -> i64 {
        redis::ConnectionLike::get_db(self)
    }
}
