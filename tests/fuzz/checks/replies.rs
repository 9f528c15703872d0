//! What a `Client` makes of replies that no Redis would give: an error or a result, and no panic.
//!
//! An input is `| call | edits |`. The call runs on a store, and each part of its true reply then takes
//! one byte of the edits, which says what becomes of that part. So every depth is within reach.

use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use keyloft::stream::{PendingFilter, ReadOptions};
use keyloft::{
    Client, Connection, Coordinates, Cursor, DistanceUnit, GeoSearch, ManualClock, ScanOptions,
    Store, StreamId,
};
use redis::aio::ConnectionLike;
use redis::{Cmd, Pipeline, RedisFuture, Value};

const DATA: [&str; 9] = [
    "SET s 12 EX 100",
    "HSETEX h EX 100 FIELDS 2 a 1 b 2",
    "RPUSH l a b a",
    "ZADD z 1 a 2 b",
    "GEOADD g 10 59 a 10.1 59.1 b",
    "XADD x 1 a 1",
    "XADD x 2 b 2",
    "XGROUP CREATE x g 0",
    "XREADGROUP GROUP g c COUNT 1 STREAMS x >",
];

/// A connection whose replies are edited.
#[derive(Clone)]
struct Edited {
    connection: Connection,
    edits: Arc<Mutex<std::vec::IntoIter<u8>>>,
}

impl Edited {
    fn edit(&self, mut reply: Value) -> Value {
        edit(&mut reply, &mut self.edits.lock().unwrap());
        reply
    }
}

fn edit(reply: &mut Value, edits: &mut std::vec::IntoIter<u8>) {
    let Some(choice) = edits.next() else { return };
    let mut bytes = || edits.by_ref().take((choice / 8).into()).collect::<Vec<_>>();
    match (choice % 8, &mut *reply) {
        (1, _) => *reply = Value::Nil,
        (2, _) => *reply = Value::Int(bytes().iter().fold(0, |n, &byte| n << 8 | i64::from(byte))),
        (3, _) => *reply = Value::BulkString(bytes()),
        (4, _) => {
            *reply =
                redis::parse_redis_value(&[&bytes(), &b"\r\n"[..]].concat()).unwrap_or_default()
        }
        (5, Value::Array(items)) => items.resize((choice / 8).into(), Value::Int(1)),
        (6, _) => *reply = Value::Array(vec![reply.clone()]),
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| edit(item, edits)),
        _ => {}
    }
}

impl ConnectionLike for Edited {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move {
            let reply = self.connection.req_packed_command(command).await?;
            Ok(self.edit(reply))
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async move {
            let replies = self.connection.req_packed_commands(pipeline, offset, count).await?;
            Ok(replies.into_iter().map(|reply| self.edit(reply)).collect())
        })
    }

    fn get_db(&self) -> i64 {
        0
    }
}

/// Defines `call`, which makes one of these calls and returns whether it succeeded.
macro_rules! calls {
    (|$db:ident| $($call:expr;)*) => {
        const CALLS: u8 = [$(stringify!($call)),*].len() as u8;

        async fn call($db: Client, number: u8) -> bool {
            let mut numbers = 0..;
            $(if numbers.next() == Some(number) {
                return Box::pin(async { $call.await.is_ok() }).await;
            })*
            unreachable!("there is no call {number}")
        }
    };
}

calls! { |db|
    db.get_many(["s", "absent"]);
    db.scan_page(Cursor::START, ScanOptions::default(), None);
    db.execute(["XINFO", "STREAM", "x"]);
    db.key("s").kind();
    db.key("s").ttl();
    db.key("s").deadline();
    db.key("s").encoding();
    db.key("s").expire(UNIX_EPOCH + Duration::from_secs(1 << 32));
    db.string("s").of::<u8>().get();
    db.string("s").incr_by_float(0.5);
    db.hash("h").entries();
    db.hash("h").get_many(["a", "c"]);
    db.hash("h").field_ttl("a");
    db.hash("h").field_deadlines(["a", "c"]);
    db.hash("h").scan_page(Cursor::START, ScanOptions::default());
    db.list("l").pop_any(["absent"], keyloft::End::Front, 2);
    db.zset("z").range(..);
    db.zset("z").rank_and_score("b");
    db.zset("z").pop_min();
    db.zset("z").pop_any(["absent"], keyloft::End::Front, 2);
    db.geo("g").search(Coordinates::new(10.0, 59.0), GeoSearch::circle(50.0, DistanceUnit::Kilometers));
    db.stream("x").add([("c", "3")]);
    db.stream("x").read(StreamId::MIN, None);
    db.stream("x").info();
    db.stream("x").groups();
    db.stream("x").group("g").info();
    db.stream("x").group("g").consumers();
    db.stream("x").group("g").pending(.., PendingFilter::default());
    db.stream("x").group("g").pending_summary();
    db.stream("x").group("g").consumer("c").read(ReadOptions::default());
    db.stream("x").group("g").consumer("c").read_pending(StreamId::MIN, None);
    db.stream("x").group("g").consumer("d").auto_claim(StreamId::MIN, 5, Duration::ZERO);
    db.stream("x").group("g").consumer("c").destroy();
}

pub fn check(input: &[u8]) {
    let [number, edits @ ..] = input else { return };
    let mut connection = Store::builder().clock(ManualClock::new()).build().connect();
    assert!(DATA.iter().all(|command| !connection.execute(command.split(' ')).is_error()));
    let edited = Edited { connection, edits: Arc::new(Mutex::new(Vec::from(edits).into_iter())) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let has_succeeded = runtime.block_on(call(Client::from_connection(edited), number % CALLS));
    assert!(has_succeeded || edits.iter().any(|edit| edit % 8 != 0), "a true reply was refused");
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..CALLS)
        .flat_map(|number| [4, 40].map(|parts| [vec![number], vec![0; parts]].concat()))
        .collect()
}
