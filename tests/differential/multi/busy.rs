//! One client runs an endless script, and another ends it.

use crate::report::{Report, contrast};
use crate::support::client::Client;
use crate::support::frame::{Frame, Shape};
use crate::support::local::{Local, StoreKind};
use crate::support::redis::Redis;
use crate::support::words::parse;

const LIBRARY: &str =
    r##""#!lua name=slow\nredis.register_function('spin', function() while true do end end)""##;

pub fn compare(report: &mut Report) {
    let cases = [
        ("EVAL \"while true do end\" 0", "FUNCTION KILL", "SCRIPT KILL"),
        ("FCALL spin 0", "SCRIPT KILL", "FUNCTION KILL"),
    ];
    for (endless, wrong, kill) in cases {
        let (redis, fake) = (Redis::start(), Local::new(StoreKind::Plain, 7).listen());
        let [ours, theirs] =
            [fake.port(), redis.port].map(|port| play(port, endless, [wrong, kill]));
        report.count(kill, &ours.items()[2], &theirs.items()[2]);
        if ours != theirs {
            let transcript = format!("1> {endless}\n2> GET key\n2> {wrong}\n2> {kill}\n");
            let differ = contrast(&ours.to_string(), &theirs.to_string());
            report.note(format!("{kill}: a busy server"), || transcript + &differ);
        }
    }
}

/// The refusal, the replies to the two kills, and the script's own reply.
fn play(port: u16, endless: &str, kills: [&str; 2]) -> Frame {
    let [mut runner, mut killer] = [0; 2].map(|_| Client::connect(port).expect("a connection"));
    killer.call("CONFIG SET busy-reply-threshold 1");
    killer.call(&format!("FUNCTION LOAD {LIBRARY}"));
    runner.queue(&parse(endless));
    runner.flush().expect("an open connection");
    let mut ask = |line| {
        killer.queue(&parse(line));
        killer.read().expect("a reply")
    };
    let refusal = std::iter::repeat_with(|| ask("GET key")).take(100_000).find(Frame::is_error);
    let mut replies = vec![refusal.expect("a BUSY error")];
    replies.extend(kills.map(ask));
    replies.push(runner.read().expect("the script's end"));
    Frame::List(Shape::Array, replies)
}
