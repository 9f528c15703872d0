//! RDB files and `DUMP` payloads, given a right checksum so that the rest is looked at.
//!
//! Whatever is accepted must stand up to the commands for its type, and save and load again.

use crc::{CRC_64_REDIS, Crc};
use keyloft::{Expiry, Store};

use crate::specimens::{self, Encodings, FIXTURES, SPECIMENS};

const CHECKSUM_BYTES: usize = 8;

fn sealed(body: &[u8]) -> Vec<u8> {
    static CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);
    [body, &CRC.checksum(body).to_le_bytes()].concat()
}

fn unsealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - CHECKSUM_BYTES);
    bytes
}

fn empty(encodings: Encodings) -> Store {
    specimens::builder(encodings.limits()).0.build()
}

/// Both encodings get their turn, since one more byte picks the other.
fn store_for(input: &[u8]) -> Store {
    empty([Encodings::Small, Encodings::Large][input.len() % 2])
}

fn furnished() -> [Store; 2] {
    [Encodings::Small, Encodings::Large].map(|encodings| {
        let store = empty(encodings);
        specimens::furnish(&store, |_| true);
        store.string("compressible").set("ab".repeat(50)).unwrap();
        store
    })
}

pub fn check_payload(input: &[u8]) {
    let (store, payload) = (store_for(input), sealed(input));
    if store.key("original").restore(&payload, Expiry::Never).is_err() {
        return assert!(store.is_empty(), "a refused payload changes nothing");
    }
    let Some(kind) = store.key("original").kind().unwrap() else { return };
    // A fixture of each type has that type's name, but for strings.
    let name = kind.to_string().replace("string", "text").replace("sorted set", "zset");
    let redis = store.connect();
    for command in SPECIMENS.iter().filter(|command| specimens::mentions(command, &name)) {
        store.key(&name).restore(&payload, Expiry::Never).unwrap();
        _ = specimens::start(&redis, command.clone());
    }
    specimens::audit(&store);
}

pub fn payloads() -> Vec<Vec<u8>> {
    let mut names: Vec<_> =
        FIXTURES.iter().map(|&(name, _)| name).chain(["compressible"]).collect();
    names.dedup();
    let dump = |store: &Store, name| unsealed(store.key(name).dump().unwrap().unwrap());
    let all = |store| names.iter().map(move |name| dump(&store, *name));
    furnished().into_iter().flat_map(all).filter(|payload| payload.len() < 1000).collect()
}

pub fn check_file(input: &[u8]) {
    let store = store_for(input);
    match store.load_from(&sealed(input)[..]) {
        Ok(_) => specimens::audit(&store),
        Err(_) => assert_eq!(store.stats().keys, 0, "a refused file changes nothing"),
    }
}

pub fn files() -> Vec<Vec<u8>> {
    let save = |store: Store| {
        let library = "#!lua name=a\nredis.register_function('f', function() end)";
        store.connect().execute(["FUNCTION", "LOAD", library]);
        store.key("hll").delete().unwrap();
        store.key("number").move_to_database(3).unwrap();
        let mut file = Vec::new();
        store.save_to(&mut file).unwrap();
        unsealed(file)
    };
    let old_types = unsealed(include_bytes!("../../snapshots/files/old-types.rdb").into());
    furnished().map(save).into_iter().chain([old_types]).collect()
}
