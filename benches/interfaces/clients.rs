//! What a Redis client sees, by the wall clock.

use keyloft::fake::Node;
use keyloft::{FakeRedis, Store};
use redis::{Commands, ConnectionLike};

use crate::support::client::Client;
use crate::support::cluster::Cluster;
use crate::support::redis::Redis;
use crate::{compare, names, time, time_once};

pub fn adapter(redis: &Redis) {
    fn gets(mut connection: impl ConnectionLike) -> f64 {
        let keys = names(1000);
        keys.iter().for_each(|key| connection.set(key, key).unwrap());
        time(&keys, |key| connection.get::<_, String>(key).unwrap())
    }

    let client = redis::Client::open(("127.0.0.1", redis.port)).unwrap();
    let (ours, theirs) = (gets(Store::new().connect()), gets(client.get_connection().unwrap()));
    compare("A redis-rs GET, through `Connection` and on loopback", ours, theirs);
}

pub fn pipelines(redis: &Redis) {
    const DEPTH: usize = 64;

    let (fake, keys) = (FakeRedis::start(), names(DEPTH * 200));
    let pipelines: Vec<_> = keys.chunks(DEPTH).collect();
    for (command, words) in [("SET", 3), ("GET", 2)] {
        let [ours, theirs] = [fake.port(), redis.port].map(|port| {
            let mut client = Client::connect(port).unwrap();
            let each = time(&pipelines, |keys| {
                keys.iter().for_each(|key| client.queue(&[command, key, key][..words]));
                keys.iter().for_each(|_| assert!(!client.read().unwrap().is_error()));
            });
            each / DEPTH as f64
        });
        compare(&format!("{command} over a socket, in pipelines of {DEPTH}"), ours, theirs);
    }
}

pub fn start_up() {
    let ours = time(&[(); 20], |()| {
        let fake = FakeRedis::start();
        Client::connect(fake.port()).unwrap().call("INFO server")
    });
    // Starting it takes one connection and this same command.
    let theirs = time(&[(); 2], |()| Redis::start_with_real_clock());
    compare("Start, connect, one command and drop", ours, theirs);

    let ours = time(&[(); 20], |()| {
        let fake = FakeRedis::builder().cluster(3).start();
        let ask = |node: Node<'_>| Client::connect(node.port()).unwrap().call("CLUSTER SLOTS");
        Vec::from_iter(fake.nodes().into_iter().map(ask))
    });
    let theirs = time_once(&[()], |()| Cluster::start(0));
    compare("The same for a cluster of three", ours, theirs);
}
