//! What a shared cache reads back from Redis, after another program has written to it.
//!
//! An input is a series of steps: `| action | length | so many bytes |`. Values and notices hold
//! hashes and random numbers, so a step's bytes are laid over a true one with XOR.

use std::time::Duration;

use keyloft::client::Delivery;
use keyloft::{Client, ManualClock, SharedCache, Store};

const LOG: &str = "keyloft:{c}:log";
const VALUE: &str = "keyloft:{c:7}";
const KEY: u8 = 7;
const TTL: Duration = Duration::from_secs(60);
const MOST_STEPS: usize = 32;

const BEND_VALUE: u8 = 0;
const CUT_VALUE: u8 = 1;
const BEND_NOTICE: u8 = 2;
const ADD_ENTRY: u8 = 3;
const CUT_LOG: u8 = 4;
const WAIT: u8 = 5;
const INSERT: u8 = 6;
const ACTIONS: u8 = 8;

type Names = SharedCache<u8, String>;

struct Service {
    store: Store,
    clock: ManualClock,
}

impl Service {
    async fn instance(&self) -> Names {
        let builder = Names::builder("c").clock(self.clock.clone()).ttl(TTL).absent_ttl(TTL);
        let builder = builder.tags(|_, name| [name.clone()]);
        let cache = builder.build::<String>(&Client::from(self.store.clone()));
        sync(&cache).await;
        cache
    }

    async fn step(&self, writer: &Names, action: u8, bytes: &[u8]) {
        let (value, log) = (self.store.string(VALUE), self.store.stream(LOG));
        let stored = value.get().unwrap().unwrap_or_default();
        match action % ACTIONS {
            BEND_VALUE => value.set(xor(&stored, bytes)).unwrap(),
            CUT_VALUE => value.set(&stored[..bytes.len().min(stored.len())]).unwrap(),
            BEND_NOTICE => {
                let (name, notice) = log.rev_range(.., 1).unwrap().remove(0).fields.remove(0);
                log.add([(name, xor(&notice, bytes))]).unwrap();
            }
            ADD_ENTRY => {
                let id = format!("{}-*", number(bytes));
                let start = [b"XADD", LOG.as_bytes(), id.as_bytes()].into_iter();
                let fields = crate::fields(bytes.get(size_of::<u64>()..).unwrap_or_default());
                // It is refused if the id is too low, or a field has no value.
                self.store.connect().execute(start.chain(fields).collect::<Vec<_>>());
            }
            CUT_LOG => {
                let last = log.rev_range(.., bytes.len()).unwrap();
                log.remove_many(last.iter().map(|entry| entry.id)).unwrap();
            }
            WAIT => self.clock.advance(Duration::from_millis(number(bytes) % 100_000)),
            INSERT => _ = writer.insert(KEY, String::from_utf8_lossy(bytes).into()).await,
            _ => _ = writer.remove_tag(bytes).await,
        }
        sync(writer).await;
    }

    async fn run(&self, mut input: &[u8]) {
        let (writer, reader) = (self.instance().await, self.instance().await);
        assert_eq!(load(&writer, "first").await, "first");
        for _ in 0..MOST_STEPS {
            let [action, length, rest @ ..] = input else { break };
            let bytes;
            (bytes, input) = rest.split_at(rest.len().min((*length).into()));
            self.step(&writer, *action, bytes).await;
            // A new instance has nothing in memory, and reads the whole log.
            self.instance().await.get(&KEY).await;
            sync(&reader).await;
            load(&reader, "loaded").await;
        }

        // Whatever was written, a removal still works, values are still shared, and they expire.
        assert_eq!(writer.remove(&KEY).await, Delivery::Confirmed);
        sync(&reader).await;
        assert_eq!(load(&reader, "last").await, "last");
        assert_eq!(writer.get(&KEY).await.as_deref(), Some("last"));
        self.clock.advance(TTL);
        assert_eq!(reader.get(&KEY).await, None);
    }
}

async fn sync(cache: &Names) {
    tokio::time::timeout(TTL, cache.sync()).await.unwrap_or_else(|_| panic!("{cache:?}"));
}

async fn load(cache: &Names, name: &str) -> String {
    cache.get_or_insert_with(&KEY, || async { name.into() }).await
}

/// The result is as long as the longer of the two.
fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    let byte = |bytes: &[u8], at: usize| bytes.get(at).copied().unwrap_or(0);
    (0..a.len().max(b.len())).map(|at| byte(a, at) ^ byte(b, at)).collect()
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(size_of::<u64>()).fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn check(input: &[u8]) {
    let clock = ManualClock::new();
    let service = Service { store: Store::builder().clock(clock.clone()).build(), clock };
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(service.run(input));
    service.store.validate();
}

pub fn seeds() -> Vec<Vec<u8>> {
    let step = |action, bytes: &[u8]| [&[action, bytes.len() as u8], bytes].concat();
    let flip = |action, at, bits| step(action, &[vec![0; at], vec![bits]].concat());
    let entry = |fields: &[u8]| step(ADD_ENTRY, &[&[0x7f; 8], fields].concat());
    // Each field of a value, and then of a notice.
    let bent_values = [0, 8, 16, 24, 39, 40, 48].map(|at| flip(BEND_VALUE, at, 0x81));
    let bent_notices = [0, 8, 16, 24].map(|at| flip(BEND_NOTICE, at, 1));
    let series = [
        [flip(BEND_VALUE, 40, 1), flip(BEND_VALUE, 38, 0x7f), step(WAIT, &[0xea, 0x60])],
        [step(CUT_VALUE, &[0; 47]), step(INSERT, b"Oslo"), step(ACTIONS - 1, b"Oslo")],
        [entry(b"other\xffprogram"), step(INSERT, b"Lima"), step(CUT_LOG, &[0; 2])],
        [entry(&[&b"n\xff"[..], &[1; 24]].concat()), step(CUT_LOG, &[0; 9]), step(WAIT, &[9, 0])],
    ];
    bent_values.into_iter().chain(bent_notices).chain(series.map(|steps| steps.concat())).collect()
}
