//! What fails or stalls on redis-rs's own connections must do so on a `Connection` too.
//!
//! Each rule is checked on a `Connection`, and on sockets to the fake and to a live Redis.

use std::time::Duration;

use futures_util::FutureExt;
use keyloft::{FakeRedis, Store};
use redis::aio::{self, MultiplexedConnection};
use redis::{
    AsyncConnectionConfig, ConnectionLike, ErrorKind, RedisResult, ServerErrorKind, Value,
};

use crate::adapter::{cmd, pipe};
use crate::support::redis::Redis;
use crate::wire::eventually;

/// How long to wait for a reply that must not come. A slow machine cannot fail a test by it.
const STALL: Duration = Duration::from_millis(50);

/// A way to connect to one server.
trait Server {
    type Blocking: ConnectionLike;
    type Multiplexed: aio::ConnectionLike + Clone;

    fn blocking(&self) -> Self::Blocking;

    async fn multiplexed(&self) -> Self::Multiplexed;

    /// Makes a read that would never end time out.
    fn expect_stall(_: &Self::Blocking) {}

    fn run<T: redis::FromRedisValue>(&self, line: &str) -> T {
        cmd(line).query(&mut self.blocking()).unwrap()
    }

    fn await_blocked(&self, clients: usize) {
        let field = format!("blocked_clients:{clients}\r\n");
        eventually(|| self.run::<String>("INFO clients").contains(&field));
    }
}

impl Server for Store {
    type Blocking = keyloft::Connection;
    type Multiplexed = keyloft::Connection;

    fn blocking(&self) -> Self::Blocking {
        self.connect()
    }

    async fn multiplexed(&self) -> Self::Multiplexed {
        self.connect()
    }
}

impl Server for redis::Client {
    type Blocking = redis::Connection;
    type Multiplexed = MultiplexedConnection;

    fn blocking(&self) -> Self::Blocking {
        self.get_connection().unwrap()
    }

    async fn multiplexed(&self) -> Self::Multiplexed {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        self.get_multiplexed_async_connection_with_config(&config).await.unwrap()
    }

    fn expect_stall(connection: &Self::Blocking) {
        connection.set_read_timeout(Some(STALL)).unwrap();
    }
}

/// Makes a test of each rule for each kind of server.
macro_rules! rules {
    ($($rule:ident,)*) => {$(
        mod $rule {
            use super::*;

            #[tokio::test(flavor = "multi_thread")]
            async fn in_process() {
                $rule(&Store::new()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn on_the_fake() {
                let fake = FakeRedis::start();
                $rule(&redis::Client::open(fake.url()).unwrap()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs redis-server 8.8"]
            async fn on_redis() {
                let redis = Redis::start_with_real_clock();
                $rule(&redis::Client::open(("127.0.0.1", redis.port)).unwrap()).await;
            }
        }
    )*};
}

rules! {
    an_empty_request_is_an_error,
    clones_wait_behind_a_blocked_command,
    clones_wait_behind_a_pause,
    a_dropped_future_leaves_its_command_blocked,
    dropping_the_connection_cancels_a_blocked_command,
    a_killed_connection_fails_all_that_wait,
    a_command_with_no_reply_stalls,
    surplus_replies_answer_later_commands,
    no_response_gives_nil_and_does_not_wait,
    a_reply_that_cannot_be_parsed_ends_the_connection,
    an_argument_past_the_bulk_limit_ends_the_connection,
    a_transaction_inside_another_fails,
    select_does_not_change_get_db,
}

/// Sends a command now. Its reply can be awaited later, or never.
fn start<C: aio::ConnectionLike + Clone>(
    connection: &C,
    line: &'static str,
) -> impl Future<Output = RedisResult<Value>> + Unpin + use<C> {
    let mut clone = connection.clone();
    let mut reply = Box::pin(async move { cmd(line).query_async(&mut clone).await });
    assert!((&mut reply).now_or_never().is_none(), "{line} is answered at once");
    reply
}

async fn stalls<T>(reply: impl Future<Output = RedisResult<T>>) -> bool {
    let outcome = tokio::time::timeout(STALL, reply).await;
    outcome.map_or(true, |reply| reply.is_err_and(|error| error.is_timeout()))
}

fn kind<T>(outcome: RedisResult<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

fn strings(words: &[&str]) -> Value {
    Value::Array(words.iter().map(|&word| Value::BulkString(word.into())).collect())
}

async fn an_empty_request_is_an_error(server: &impl Server) {
    let (mut blocking, mut shared) = (server.blocking(), server.multiplexed().await);
    let outcomes = [
        pipe(&[]).exec(&mut blocking),
        redis::Cmd::new().exec(&mut blocking),
        pipe(&[]).exec_async(&mut shared).await,
        redis::Cmd::new().exec_async(&mut shared).await,
    ];
    assert_eq!(outcomes.map(kind), [Some(ErrorKind::Client); 4]);
    assert_eq!(pipe(&[]).atomic().exec(&mut blocking), Ok(()));
    assert_eq!(pipe(&[]).atomic().exec_async(&mut shared).await, Ok(()));
}

async fn clones_wait_behind_a_blocked_command(server: &impl Server) {
    let shared = server.multiplexed().await;
    let pop = start(&shared, "BLPOP jobs 0");
    server.await_blocked(1);
    let [mut first, second, push] =
        ["INCR n", "INCR n", "RPUSH jobs own"].map(|line| start(&shared, line));
    assert!(stalls(&mut first).await);
    assert!(!server.run::<bool>("EXISTS n"));
    server.run::<()>("RPUSH jobs other");
    // They run in the order in which they were sent, whichever is awaited first.
    assert_eq!([push.await, second.await, first.await], [1, 2, 1].map(|n| Ok(Value::Int(n))));
    assert_eq!(pop.await, Ok(strings(&["jobs", "other"])));
}

async fn clones_wait_behind_a_pause(server: &impl Server) {
    let shared = server.multiplexed().await;
    server.run::<()>("CLIENT PAUSE 100000 WRITE");
    let [write, mut read] = ["SET a 1", "EXISTS a"].map(|line| start(&shared, line));
    assert!(stalls(&mut read).await);
    server.run::<()>("CLIENT UNPAUSE");
    assert_eq!([read.await, write.await], [Ok(Value::Int(1)), Ok(Value::Okay)]);
}

async fn a_dropped_future_leaves_its_command_blocked(server: &impl Server) {
    let mut shared = server.multiplexed().await;
    let pop_and_count = pipe(&["BLPOP jobs 0", "INCR n"]);
    {
        let mut reply = Box::pin(pop_and_count.exec_async(&mut shared));
        assert!((&mut reply).now_or_never().is_none());
        server.await_blocked(1);
    }
    let mut next = start(&shared, "MGET n");
    assert!(stalls(&mut next).await);
    server.run::<()>("RPUSH jobs a");
    assert_eq!(next.await, Ok(strings(&["1"])));
    assert!(!server.run::<bool>("EXISTS jobs"));
}

async fn dropping_the_connection_cancels_a_blocked_command(server: &impl Server) {
    let pop = start(&server.multiplexed().await, "BLPOP jobs 0");
    server.await_blocked(1);
    drop(pop);
    server.await_blocked(0);
    server.run::<()>("RPUSH jobs a");
    assert!(server.run::<bool>("EXISTS jobs"));
}

async fn a_killed_connection_fails_all_that_wait(server: &impl Server) {
    let mut shared = server.multiplexed().await;
    let id: u64 = cmd("CLIENT ID").query_async(&mut shared).await.unwrap();
    let waiting = ["BLPOP jobs 0", "PING"].map(|line| start(&shared, line));
    server.await_blocked(1);
    server.run::<()>(&format!("CLIENT KILL ID {id}"));
    for reply in waiting {
        assert!(reply.await.unwrap_err().is_connection_dropped());
    }
}

async fn a_command_with_no_reply_stalls<S: Server>(server: &S) {
    for (hello, line) in [
        ("HELLO 2", "CLIENT REPLY OFF"),
        ("HELLO 2", "CLIENT REPLY SKIP"),
        ("HELLO 3", "SUBSCRIBE news"),
    ] {
        let mut blocking = server.blocking();
        cmd(hello).exec(&mut blocking).unwrap();
        S::expect_stall(&blocking);
        assert!(cmd(line).exec(&mut blocking).unwrap_err().is_timeout(), "{line}");
    }
    let mut shared = server.multiplexed().await;
    assert!(stalls(pipe(&["CLIENT REPLY SKIP", "PING", "PING"]).exec_async(&mut shared)).await);
    assert!(stalls(cmd("PING").exec_async(&mut shared)).await);
}

async fn surplus_replies_answer_later_commands(server: &impl Server) {
    let mut blocking = server.blocking();
    let first = cmd("SUBSCRIBE a b").query(&mut blocking);
    assert_eq!(first, Ok(("subscribe".to_owned(), "a".to_owned(), 1)));
    let second = cmd("PING").query(&mut blocking);
    assert_eq!(second, Ok(("subscribe".to_owned(), "b".to_owned(), 2)));

    let mut blocking = server.blocking();
    cmd("SUBSCRIBE news").exec(&mut blocking).unwrap();
    server.run::<()>("PUBLISH news hello");
    assert_eq!(cmd("PING").query(&mut blocking), Ok(strings(&["message", "news", "hello"])));
}

async fn no_response_gives_nil_and_does_not_wait(server: &impl Server) {
    let unanswered = |line| cmd(line).set_no_response(true).clone();
    let (mut blocking, mut shared) = (server.blocking(), server.multiplexed().await);
    assert_eq!(unanswered("INCR n").query_async(&mut shared).await, Ok(Value::Nil));
    assert_eq!(cmd("INCR n").query_async(&mut shared).await, Ok(2));
    assert_eq!(unanswered("BLPOP jobs 0").query_async(&mut shared).await, Ok(Value::Nil));
    // A blocking connection does not skip the reply, and so is one behind from then on.
    assert_eq!(unanswered("INCR n").query(&mut blocking), Ok(Value::Nil));
    assert_eq!(cmd("PING").query(&mut blocking), Ok(3));
}

async fn a_reply_that_cannot_be_parsed_ends_the_connection(server: &impl Server) {
    let nested = |depth| format!("local t = 1 for i = 1, {depth} do t = {{t}} end return t");
    let eval = |script: &str| redis::cmd("EVAL").arg(script).arg(0).clone();
    assert_eq!(eval(&nested(99)).exec(&mut server.blocking()), Ok(()));
    for script in [&nested(100), r"return {ok = '\255'}", r"return {err = 'ERR \255'}"] {
        let (mut blocking, mut shared) = (server.blocking(), server.multiplexed().await);
        assert_eq!(kind(eval(script).exec(&mut blocking)), Some(ErrorKind::Parse), "{script}");
        assert!(!blocking.is_open());
        assert_eq!(kind(eval(script).exec_async(&mut shared).await), Some(ErrorKind::Parse));
        assert!(cmd("PING").exec_async(&mut shared).await.is_err());
    }
}

async fn an_argument_past_the_bulk_limit_ends_the_connection(server: &impl Server) {
    server.run::<()>("CONFIG SET proto-max-bulk-len 1mb");
    let echo = |len| redis::cmd("ECHO").arg(vec![b'x'; len]).clone();
    let mut blocking = server.blocking();
    assert_eq!(echo(1 << 20).exec(&mut blocking), Ok(()));
    assert!(echo((1 << 20) + 1).exec(&mut blocking).is_err());
    assert!(!blocking.check_connection());
}

async fn a_transaction_inside_another_fails(server: &impl Server) {
    let nested = pipe(&["MULTI", "INCR n"]).atomic().clone();
    let aborted = Some(ErrorKind::Server(ServerErrorKind::ExecAbort));
    assert_eq!(kind(nested.exec(&mut server.blocking())), aborted);
    assert_eq!(kind(nested.exec_async(&mut server.multiplexed().await).await), aborted);
}

async fn select_does_not_change_get_db(server: &impl Server) {
    let (mut blocking, mut shared) = (server.blocking(), server.multiplexed().await);
    cmd("SELECT 5").exec(&mut blocking).unwrap();
    cmd("SELECT 5").exec_async(&mut shared).await.unwrap();
    assert_eq!((blocking.get_db(), aio::ConnectionLike::get_db(&shared)), (0, 0));
}
