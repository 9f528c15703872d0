//! The two things that a transcript can be played to.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use crate::support::START_MS;
use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::local::{Local, Session, StoreKind};
use crate::support::redis::{Redis, set_clock};
use crate::support::words::{Words, spell};
use crate::transcript::Server;

/// An empty store.
pub struct Embedded {
    local: Local,
    sessions: BTreeMap<usize, Session>,
}

impl Embedded {
    pub fn new(kind: StoreKind) -> Embedded {
        Embedded { local: Local::new(kind, 7), sessions: BTreeMap::new() }
    }
}

impl Server for Embedded {
    fn send(&mut self, client: usize, words: &Words) -> Vec<Frame> {
        let replies =
            self.sessions.entry(client).or_insert_with(|| self.local.connect()).send(words);
        self.local.validate();
        replies
    }

    fn messages(&mut self) -> Vec<(usize, Frame)> {
        let sessions = self.sessions.iter_mut();
        sessions
            .flat_map(|(&n, session)| session.messages().into_iter().map(move |m| (n, m)))
            .collect()
    }

    fn advance(&mut self, ms: u64) {
        self.local.advance(ms);
        self.local.validate();
    }
}

/// A Redis that has just started.
pub struct Live {
    redis: Redis,
    clients: BTreeMap<usize, (Client, i64)>,
    now_ms: u64,
}

impl Live {
    pub fn new() -> Live {
        Live { redis: Redis::start(), clients: BTreeMap::new(), now_ms: START_MS }
    }
}

impl Server for Live {
    fn send(&mut self, client: usize, words: &Words) -> Vec<Frame> {
        // Redis reads a long command over many turns, and under CLIENT REPLY OFF never answers.
        const TURNS: usize = 500;
        let (client, id) = self.clients.entry(client).or_insert_with(|| self.redis.connect());
        client.queue(words);
        client.flush().expect("a connection that Redis has not closed");
        for _ in 0..TURNS {
            if client.has_input() || self.redis.time_out(*id) {
                break;
            }
        }
        self.redis.settle();
        arrived(client)
    }

    fn messages(&mut self) -> Vec<(usize, Frame)> {
        let clients = self.clients.iter_mut();
        clients
            .flat_map(|(&n, (client, _))| arrived(client).into_iter().map(move |m| (n, m)))
            .collect()
    }

    fn advance(&mut self, ms: u64) {
        self.now_ms += ms;
        self.redis.control.call(&spell(&set_clock(self.now_ms)));
        // Redis expires keys and fields, and winds its idle clock, in a cron of ten runs a second.
        thread::sleep(Duration::from_millis(350));
        self.redis.settle();
    }
}

fn arrived(client: &mut Client) -> Vec<Frame> {
    std::iter::from_fn(|| client.has_input().then(|| client.read().ok())?).collect()
}
