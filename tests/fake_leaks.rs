//! A fake leaves nothing behind. This counts for the whole process, so it has one to itself.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use keyloft::FakeRedis;

fn use_fakes(count: usize) {
    for _ in 0..count {
        let fake = FakeRedis::start();
        let mut stream = TcpStream::connect(fake.address()).unwrap();
        // A deadline starts the store's own thread too, and a waiter refers back to its client.
        stream.write_all(b"SET a 1 EX 60\r\nBLPOP b 60\r\n").unwrap();
        stream.read_exact(&mut [0; 5]).unwrap();
    }
}

fn count(folder: &str) -> usize {
    fs::read_dir(format!("/proc/self/{folder}")).unwrap().count()
}

fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn two_thousand_fakes_leave_no_thread_socket_or_memory() {
    let before = (count("task"), count("fd"));
    use_fakes(200);
    let warm_kib = resident_kib();
    use_fakes(2000);

    // The system lists a thread for a moment after it has been joined.
    let deadline = Instant::now() + Duration::from_secs(10);
    while (count("task"), count("fd")) != before && Instant::now() < deadline {
        std::thread::yield_now();
    }
    assert_eq!((count("task"), count("fd")), before);
    let growth_kib = resident_kib().saturating_sub(warm_kib);
    assert!(growth_kib < 2000, "grew by {growth_kib} KiB");
}
