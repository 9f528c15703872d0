//! Files that no server in `live` saves: older, later, with a module's data, or sent over the wire.

use std::process::Command;

use keyloft::{Expiry, Store};
use redis::ConnectionLike;

use crate::census::{Census, ask};
use crate::damage::sealed;
use crate::data::{self, Level, SAMPLES, frozen_store};
use crate::servers::{self, Server};

/// Put together from the format's rules. Redis 8.8 loads it, as a test here checks.
const OLD_TYPES: &[u8] = include_bytes!("files/old-types.rdb");

/// A module's id, when its data is to be loaded, one item of each sort, and their end.
const MODULE_DATA: &[u8] =
    b"\xf7\x81\x91\xec\xa5\xa1\xfb\x5a\x5c\x01\x02\x02\x01\x07\x031234\x0412345678\x05\x02hi\x00";

/// A key with an empty collection of each type, as bugs of old servers left, and then a string.
fn with_empty_keys() -> Vec<u8> {
    const ZIPLIST: &[u8] = b"\x0b\x0b\0\0\0\x0a\0\0\0\0\0\xff";
    const LISTPACK: &[u8] = b"\x07\x07\0\0\0\0\0\xff";
    const TIME: &[u8] = &4_200_000_000_000_i64.to_le_bytes();
    let values: [(&[u8], &[&[u8]]); 7] = [
        (&[1, 2, 3, 4, 5, 14, 18, 22], &[b"\0"]),
        (&[10, 12, 13], &[ZIPLIST]),
        (&[14], &[b"\x01", ZIPLIST]),
        (&[16, 17, 20, 23], &[LISTPACK]),
        (&[18], &[b"\x01\x02", LISTPACK]),
        (&[24], &[TIME, b"\0"]),
        (&[25], &[TIME, LISTPACK]),
    ];
    let mut file = b"REDIS0012".to_vec();
    for (kinds, value) in values {
        for &kind in kinds {
            file.extend([&[0xfc], TIME, &[kind], b"\x05empty", &value.concat()].concat());
        }
    }
    sealed(&[&file[..], b"\0\x04name\x04Mina\xff"].concat())
}

fn loaded(file: &[u8]) -> Store {
    let (store, _) = frozen_store();
    store.load_from(file).unwrap();
    store
}

#[track_caller]
fn assert_is_sample(file: &[u8], level: Level) {
    let census = |store: Store| {
        Census::take_ignoring(&mut store.connect(), level, &["seen-time", "active-time"])
    };
    census(data::sample(level)).assert_same(&census(loaded(file)), "the sample");
}

/// `file`, with other bytes in place of its header.
fn with_start(start: &[&[u8]], file: &[u8]) -> Vec<u8> {
    sealed(&[&start.concat(), &file[9..file.len() - 8]].concat())
}

fn assert_has_old_types(server: &mut dyn ConnectionLike) {
    // Types 9, 22 and 23.
    for key in ["zipmap", "timed", "timed-listpack"] {
        let values: [Option<String>; 3] = ask(server, "HMGET", key.as_bytes(), "name age gone");
        assert_eq!(values, [Some("Mina".into()), Some("31".into()), None], "{key}");
        let deadlines: [i64; 2] = ask(server, "HPEXPIRETIME", key.as_bytes(), "FIELDS 2 name age");
        assert_eq!(deadlines, [-1, if key == "zipmap" { -1 } else { 4_200_000_000_456 }], "{key}");
    }
    assert_eq!(ask::<String>(server, "HGET", b"wide-zipmap", "bio"), "b".repeat(300));
    for (key, want) in [("ziplist-zero", "-0"), ("listpack-zero", "-0"), ("plain-zero", "0")] {
        assert_eq!(ask::<String>(server, "ZSCORE", key.as_bytes(), "a"), want, "{key}");
    }
}

fn assert_has_no_empty_keys(server: &mut dyn ConnectionLike) {
    assert_eq!(ask::<Vec<String>>(server, "KEYS", b"*", ""), ["name"]);
    assert_eq!(ask::<i64>(server, "TTL", b"name", ""), -1);
}

#[test]
fn a_key_with_an_empty_collection_is_left_out() {
    assert_has_no_empty_keys(&mut loaded(&with_empty_keys()).connect());
    let error = Store::new().key("empty").restore(&sealed(b"\x01\0\x0a\0"), Expiry::Never);
    assert!(error.unwrap_err().to_string().contains("a collection is empty"));
}

#[test]
fn old_types_load_and_are_saved_again() {
    let (store, mut file) = (loaded(OLD_TYPES), Vec::new());
    assert_has_old_types(&mut store.connect());
    store.save_to(&mut file).unwrap();
    assert_has_old_types(&mut loaded(&file).connect());
    for key in store.keys("*").unwrap().into_iter().map(|name| store.key(name)) {
        key.restore(&key.dump().unwrap().unwrap(), Expiry::Never).unwrap();
    }
    assert_has_old_types(&mut store.connect());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_reads_the_made_up_files_alike() {
    let mut saved = Vec::new();
    loaded(OLD_TYPES).save_to(&mut saved).unwrap();
    for file in [OLD_TYPES, &saved] {
        assert_has_old_types(&mut Server::start(Level::Redis88, Some(file)).connection);
    }
    let mut server = Server::start(Level::Redis88, Some(&with_empty_keys()));
    assert_has_no_empty_keys(&mut server.connection);
    // A server would want the module itself. Its checker does not.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, with_start(&[b"REDIS0012", MODULE_DATA], OLD_TYPES)).unwrap();
    let checker = servers::program(Level::Redis88).with_file_name("redis-check-rdb");
    let output = Command::new(checker).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", output.stdout.escape_ascii());
}

#[test]
fn the_mark_that_redis_cli_leaves_at_the_end_is_skipped() {
    let mut file = include_bytes!("files/redis-cli-8.8.rdb").to_vec();
    assert_is_sample(&file, Level::Redis88);
    let last_of_checksum = file.len() - 41;
    file[last_of_checksum] ^= 1;
    assert!(Store::new().load_from(&file[..]).unwrap_err().to_string().contains("checksum"));
}

#[test]
fn a_later_version_loads_if_its_records_are_known() {
    for (_, file, level) in SAMPLES {
        let later: &[u8] = if file.starts_with(b"VALKEY") { b"VALKEY081" } else { b"REDIS0015" };
        assert_is_sample(&with_start(&[later], file), level);
    }
}

#[test]
fn a_modules_own_data_is_skipped() {
    let (_, file, level) = SAMPLES[0];
    assert_is_sample(&with_start(&[&file[..9], MODULE_DATA], file), level);
}
