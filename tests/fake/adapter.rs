//! redis-rs on a `Connection`, which must give what it gives on a socket.

use keyloft::{FakeRedis, Store};
use redis::{ConnectionLike, ErrorKind, ServerErrorKind, Value};

use crate::wire::{await_blocked, connect};

pub fn cmd(line: &str) -> redis::Cmd {
    let mut cmd = redis::Cmd::new();
    line.split(' ').for_each(|word| _ = cmd.arg(word));
    cmd
}

pub fn pipe(lines: &[&str]) -> redis::Pipeline {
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
    assert!(cmd("CLIENT INFO").query::<String>(&mut redis).unwrap().contains(" db=5 "));
    assert!(redis.check_connection());
    cmd("QUIT").exec(&mut redis.clone()).unwrap();
    assert!(!redis.is_open());
    assert!(cmd("PING").exec(&mut redis).unwrap_err().is_connection_dropped());
}

#[test]
fn bytes_that_are_no_command_are_an_error() {
    let send = |packed: &str| Store::new().connect().req_packed_command(packed.as_bytes());
    assert_eq!(send("*2\r\n$3\r\nGET\r\n").unwrap_err().kind(), ErrorKind::Client);
    assert!(send("*0\r\n").unwrap_err().is_timeout());
    assert!(matches!(send("*x\r\n"), Ok(Value::ServerError(_))));
}

#[test]
fn a_blocking_call_on_a_clone_waits_its_turn() {
    let store = Store::new();
    let (mut popper, mut reader) = (store.connect(), store.connect());
    let mut clone = popper.clone();
    std::thread::scope(|threads| {
        let popped = threads.spawn(|| cmd("BLPOP jobs 0").query::<(String, String)>(&mut popper));
        await_blocked(&store, 1);
        let left = threads.spawn(|| cmd("LLEN jobs").query::<usize>(&mut clone));
        cmd("RPUSH jobs a b").exec(&mut reader).unwrap();
        assert_eq!((popped.join().unwrap().unwrap().1, left.join().unwrap()), ("a".into(), Ok(1)));
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn many_tasks_behind_a_timeout_are_all_answered_in_spite_of_cancelled_ones() {
    let store = Store::builder().clock(keyloft::ManualClock::new()).build();
    let redis = store.connect();
    let spawn = |line: &'static str| {
        let mut clone = redis.clone();
        tokio::spawn(async move { cmd(line).exec_async(&mut clone).await })
    };
    let tasks = Vec::from_iter(
        (0..2000).map(|n| spawn(if n % 500 == 0 { "BLPOP none 0.01" } else { "INCR n" })),
    );
    tasks.iter().step_by(2).for_each(|task| task.abort());
    let blocked = spawn("BLPOP none 0.01");
    for task in tasks.into_iter().skip(1).step_by(2).chain([blocked]) {
        assert_eq!(task.await.unwrap(), Ok(()));
    }
}

#[test]
fn execute_on_a_clone_does_not_wait_for_a_blocked_one() {
    let store = Store::new();
    let mut redis = store.connect();
    let mut clone = redis.clone();
    let popped = std::thread::spawn(move || clone.execute(["BLPOP", "jobs", "0"]));
    await_blocked(&store, 1);
    redis.execute(["RPUSH", "jobs", "a"]);
    assert_eq!(popped.join().unwrap(), vec!["jobs", "a"].into());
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
