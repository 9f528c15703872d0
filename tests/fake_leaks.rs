//! A fake leaves nothing behind. This counts for the whole process, so it has one to itself.

#![cfg(target_os = "linux")]

use std::alloc::System;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use cap::Cap;
use keyloft::FakeRedis;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

fn use_fakes(count: usize) {
    for round in 0..count {
        let fake = match round % 20 {
            0 => FakeRedis::builder().cluster(3).start(),
            1 => FakeRedis::builder().sentinels(1).unix_socket().start(),
            _ => FakeRedis::start(),
        };
        let mut stream = TcpStream::connect(fake.node_for("b").address()).unwrap();
        // A deadline starts the store's own thread too, and a waiter refers back to its client.
        stream.write_all(b"CLIENT TRACKING ON\r\nSET f 1 EX 60\r\nBLPOP b 60\r\n").unwrap();
        stream.read_exact(&mut [0; 10]).unwrap();
    }
}

fn count(folder: &str) -> usize {
    fs::read_dir(format!("/proc/self/{folder}")).unwrap().count()
}

#[test]
fn two_thousand_fakes_leave_no_thread_socket_or_memory() {
    let before = (count("task"), count("fd"));
    use_fakes(200);
    let warm = HEAP.allocated();
    use_fakes(2000);

    // The background threads stay for a moment, in case another fake follows.
    let deadline = Instant::now() + Duration::from_secs(10);
    while (count("task"), count("fd")) != before && Instant::now() < deadline {
        std::thread::yield_now();
    }
    assert_eq!((count("task"), count("fd")), before);
    let growth = HEAP.allocated().saturating_sub(warm);
    assert!(growth < 16_000, "grew by {growth} bytes");
}
