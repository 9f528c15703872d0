//! The two servers, behind one interface.

use std::hint::black_box;
use std::time::{Duration, Instant};

use keyloft::{Connection, Reply, Store};

use crate::draw::Batch;
use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::redis::Redis;

/// Which commands of a batch are timed: the one at `offset` in every `period`.
#[derive(Clone, Copy)]
pub struct Timed<'a> {
    pub command: &'a str,
    pub offset: usize,
    pub period: usize,
}

/// A server. Any error that it answers is a panic, since errors are quick.
pub trait Side {
    fn run(&mut self, batch: &Batch);

    /// Runs a batch, and returns how long its timed commands took in all.
    fn time(&mut self, batch: &Batch, timed: Timed<'_>) -> Duration;

    /// Runs a batch on the second connection.
    fn listen(&mut self, batch: &Batch);

    /// Throws away what the second connection has been sent.
    fn drain(&mut self);

    /// Removes all keys and subscriptions.
    fn clear(&mut self);
}

pub struct Keyloft {
    client: Connection,
    listener: Connection,
}

impl Keyloft {
    pub fn start() -> Self {
        let store = Store::new();
        Self { client: store.connect(), listener: store.connect() }
    }

    pub fn command_names(&mut self) -> Vec<String> {
        let Reply::Array(names) = self.client.execute(["COMMAND", "LIST"]) else {
            panic!("COMMAND LIST gives no array");
        };
        let text = |name| if let Reply::Bulk(name) = name { Some(name.to_string()) } else { None };
        names.into_iter().filter_map(text).collect()
    }
}

/// Runs a command, and drops its reply.
#[inline(always)]
fn execute(connection: &mut Connection, command: &[&[u8]]) {
    if let Reply::Error(line) = black_box(&connection.execute(command)) {
        panic!("keyloft answers {} with {line}", command.join(&b' ').escape_ascii());
    }
}

fn execute_all(connection: &mut Connection, commands: &[&[&[u8]]]) {
    commands.iter().for_each(|command| execute(connection, command));
}

impl Side for Keyloft {
    fn run(&mut self, batch: &Batch) {
        batch.with_commands(|commands| execute_all(&mut self.client, commands));
    }

    fn time(&mut self, batch: &Batch, Timed { offset, period, .. }: Timed<'_>) -> Duration {
        let mut time = |commands: &[&[&[u8]]]| {
            let start = Instant::now();
            execute_all(&mut self.client, commands);
            start.elapsed()
        };
        batch.with_commands(|commands| match period {
            1 => time(commands),
            _ => {
                let times: Vec<_> = commands.chunks(1).map(time).collect();
                times.iter().skip(offset).step_by(period).sum()
            }
        })
    }

    fn listen(&mut self, batch: &Batch) {
        batch.with_commands(|commands| execute_all(&mut self.listener, commands));
    }

    fn drain(&mut self) {
        while self.listener.try_receive().is_some() {}
    }

    fn clear(&mut self) {
        self.listener.execute(["RESET"]);
        self.client.execute(["FLUSHALL"]);
    }
}

pub struct Server {
    redis: Redis,
    client: Client,
    listener: Client,
}

impl Server {
    pub fn start() -> Self {
        let redis = Redis::start_with_real_clock();
        Self { client: redis.connect().0, listener: redis.connect().0, redis }
    }

    pub fn stop_prefetching(&mut self) {
        self.client.call("CONFIG SET lookahead 1 prefetch-batch-max-size 0");
    }

    /// Runs a batch, and returns its last reply.
    pub fn ask(&mut self, batch: &Batch) -> Frame {
        pipeline(&mut self.client, batch)
    }
}

fn pipeline(client: &mut Client, batch: &Batch) -> Frame {
    batch.with_commands(|commands| {
        commands.iter().for_each(|command| client.queue(command));
        commands.iter().fold(Frame::Nil, |_, command| {
            let reply = client.read().expect("a reply");
            let spelled = || command.join(&b' ').escape_ascii().to_string();
            assert!(!reply.is_error(), "Redis answers {} with {reply}", spelled());
            reply
        })
    })
}

impl Side for Server {
    fn run(&mut self, batch: &Batch) {
        self.ask(batch);
    }

    fn time(&mut self, batch: &Batch, timed: Timed<'_>) -> Duration {
        self.redis.control.call("CONFIG RESETSTAT");
        self.ask(batch);
        let (calls, time) = self.redis.time_spent_in(timed.command);
        assert_eq!(calls, batch.len() / timed.period, "calls of {}", timed.command);
        time
    }

    fn listen(&mut self, batch: &Batch) {
        pipeline(&mut self.listener, batch);
    }

    fn drain(&mut self) {
        let mut frame = self.listener.call("PING");
        while !frame.items().first().unwrap_or(&frame).bytes().eq_ignore_ascii_case(b"pong") {
            frame = self.listener.read().expect("a message");
        }
    }

    fn clear(&mut self) {
        self.listener.call("RESET");
        self.client.call("FLUSHALL");
    }
}
