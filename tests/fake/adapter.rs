//! redis-rs on a `Connection`, which must give what it gives on a socket.

use keyloft::{FakeRedis, Store};
use redis::{AsyncCommands, ConnectionLike, ErrorKind, ServerErrorKind, Value};

use crate::wire::{await_blocked, connect};

fn cmd(line: &str) -> redis::Cmd {
    let mut cmd = redis::Cmd::new();
    line.split(' ').for_each(|word| _ = cmd.arg(word));
    cmd
}

fn pipe(lines: &[&str]) -> redis::Pipeline {
    let mut pipe = redis::pipe();
    lines.iter().for_each(|line| _ = pipe.add_command(cmd(line)));
    pipe
}

#[test]
fn values_and_errors_are_those_that_come_through_a_socket() {
    let kinds = "string integer double bignum null array set map attrib verbatim true";
    let mut lines: Vec<_> = kinds.split(' ').map(|kind| format!("DEBUG PROTOCOL {kind}")).collect();
    lines.extend(
        ["SET a x", "PING", "INCR a", "LPUSH a 1", "NOPE", "BLPOP b 0.001"].map(String::from),
    );
    let fake = FakeRedis::start();
    let (mut remote, mut local) = (connect(&fake), Store::new().connect());
    for hello in ["HELLO 2", "HELLO 3"] {
        cmd(hello).exec(&mut remote).unwrap();
        cmd(hello).exec(&mut local).unwrap();
        for line in &lines {
            assert_eq!(local.req_command(&cmd(line)), remote.req_command(&cmd(line)), "{line}");
        }
    }
}

#[test]
fn pipelines_and_transactions_end_as_they_do_through_a_socket() {
    let fake = FakeRedis::start();
    let (mut remote, mut local) = (connect(&fake), Store::new().connect());
    let batches: [&[&str]; 3] =
        [&["INCR n", "BLPOP b 0.001", "GET n"], &["INCR n", "LPUSH n 1"], &["INCR n", "GET"]];
    for lines in batches {
        for pipe in [pipe(lines), pipe(lines).atomic().clone()] {
            let outcome = |redis: &mut dyn ConnectionLike| {
                let replies = pipe.query::<Value>(redis).map_err(|error| error.kind());
                (replies, cmd("GET n").query::<i64>(redis))
            };
            assert_eq!(outcome(&mut local), outcome(&mut remote), "{lines:?}");
        }
    }
    let aborted = pipe(&["GET"]).atomic().exec(&mut local).unwrap_err();
    assert_eq!(aborted.kind(), ErrorKind::Server(ServerErrorKind::ExecAbort));
}

#[test]
fn a_watched_transaction_is_retried() {
    let store = Store::new();
    let mut tries = 0;
    let total = redis::transaction(&mut store.connect(), &["n"], |redis, pipe| {
        tries += 1;
        if tries == 1 {
            store.string("n").set(10).unwrap();
        }
        pipe.incr("n", 1).query(redis)
    });
    assert_eq!((total, tries), (Ok((11,)), 2));
}

#[test]
fn a_scan_follows_its_cursor() {
    let store = Store::new();
    (0..500).for_each(|key| store.string(key.to_string()).set(1).unwrap());
    let mut redis = store.connect();
    let keys = redis::Commands::scan::<u32>(&mut redis).unwrap();
    assert_eq!(keys.map(Result::unwrap).sum::<u32>(), (0..500).sum::<u32>());
}

#[test]
fn clones_share_one_client_and_close_together() {
    let mut redis = Store::new().connect();
    cmd("SELECT 5").exec(&mut redis.clone()).unwrap();
    assert_eq!((redis.get_db(), redis.check_connection()), (5, true));
    cmd("QUIT").exec(&mut redis.clone()).unwrap();
    assert!(!redis.is_open());
    assert!(cmd("PING").exec(&mut redis).unwrap_err().is_connection_dropped());
}

#[test]
fn bytes_that_are_no_command_are_an_error() {
    let mut redis = Store::new().connect();
    for packed in ["", "*0\r\n", "*2\r\n$3\r\nGET\r\n", "*x\r\n"] {
        let error = redis.req_packed_command(packed.as_bytes()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Client);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_blocked_clone_holds_up_no_other_and_can_be_cancelled() {
    let store = Store::new();
    let mut redis = store.connect();
    let pop = |mut clone: keyloft::Connection| {
        tokio::spawn(async move { clone.blpop::<_, (String, String)>("jobs", 0.0).await })
    };
    let cancelled = pop(redis.clone());
    await_blocked(&store, 1);
    cancelled.abort();
    assert!(cancelled.await.unwrap_err().is_cancelled());

    let served = pop(redis.clone());
    await_blocked(&store, 1);
    let lengths: (i64, i64) =
        pipe(&["RPUSH jobs a b", "LLEN jobs"]).query_async(&mut redis).await.unwrap();
    assert_eq!((lengths, served.await.unwrap().unwrap().1), ((2, 1), "a".into()));
}

#[test]
fn transactions_of_clones_do_not_interleave() {
    let redis = Store::new().connect();
    std::thread::scope(|threads| {
        for mut clone in [redis.clone(), redis.clone(), redis.clone()] {
            threads.spawn(move || {
                for _ in 0..500 {
                    let pair = pipe(&["INCR n", "DECR n"]).atomic().query(&mut clone);
                    assert_eq!(pair, Ok((1, 0)));
                }
            });
        }
    });
}
