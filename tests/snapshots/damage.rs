//! Files and payloads that are cut short, corrupt, too new, or have what a store lacks.

use crc::{CRC_64_REDIS, Crc};
use keyloft::snapshot::{Problem, SnapshotError};
use keyloft::{Error, Expiry, Store};

use crate::data::{SAMPLES, frozen_store};

/// `bytes`, with the checksum that makes them whole.
pub fn sealed(bytes: &[u8]) -> Vec<u8> {
    static CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);
    [bytes, &CRC.checksum(bytes).to_le_bytes()].concat()
}

/// A store with one key, which a failed load must leave there.
fn occupied() -> Store {
    let (store, _) = frozen_store();
    store.string("mine").set(1).unwrap();
    store
}

#[track_caller]
fn refusal(store: &Store, file: &[u8]) -> SnapshotError {
    match store.load_from(file) {
        Err(Error::Snapshot(error)) => *error,
        other => panic!("{other:?} from {}", file.escape_ascii()),
    }
}

#[test]
fn every_truncation_is_named_as_one() {
    let store = occupied();
    for (name, file, _) in SAMPLES {
        for len in 0..file.len() {
            let error = refusal(&store, &file[..len]);
            assert_eq!(error.problem, Problem::Truncated, "{name}, {len} bytes");
            assert!(error.offset.is_some_and(|offset| offset <= len as u64));
        }
    }
    assert_eq!(store.keys("*").unwrap(), ["mine"]);
}

#[test]
fn every_flipped_byte_is_an_error() {
    let store = occupied();
    for (_, file, _) in SAMPLES {
        for at in 0..file.len() {
            for bits in [0xff, 1 << (at % 8)] {
                let mut file = file.to_vec();
                file[at] ^= bits;
                refusal(&store, &file);
            }
        }
    }
    assert_eq!(store.keys("*").unwrap(), ["mine"]);
}

#[test]
fn what_loads_from_a_damaged_payload_with_a_good_checksum_is_usable() {
    let ((store, _), mut rng) = (frozen_store(), fastrand::Rng::with_seed(1));
    let (mut connection, mut loaded) = (store.connect(), 0);
    store.load_from(SAMPLES[0].1).unwrap();
    let mut names = store.keys("*").unwrap();
    names.sort();
    for name in names {
        let payload = store.key(&name).dump().unwrap().unwrap();
        let body = &payload[..payload.len() - 8];
        for at in (0..body.len()).cycle().take(4 * body.len()) {
            let mut body = body.to_vec();
            body[at] = rng.choice([0, 1, 0x7f, 0x81, 0xff, body[at] ^ 1, body[at] ^ 0x80]).unwrap();
            if store.key("k").restore(&sealed(&body), Expiry::Never).is_err() {
                continue;
            }
            loaded += 1;
            for line in [
                "XINFO STREAM k FULL",
                "XINFO CONSUMERS k workers",
                "XREADGROUP GROUP workers cy CLAIM 0 STREAMS k >",
                "XAUTOCLAIM k workers cy 0 0",
                "XTRIM k MAXLEN 1 ACKED",
                "HTTL k FIELDS 2 a age",
                "ZPOPMIN k",
            ] {
                connection.execute(line.split(' '));
            }
            if let Some(again) = store.key("k").dump().unwrap() {
                store.key("k").restore(&again, Expiry::Never).unwrap();
            }
        }
    }
    assert!(loaded > 500, "{loaded}");
}

#[test]
fn an_error_names_its_cause_and_its_key() {
    let huge = b"\x81\x3f\xff\xff\xff\xff\xff\xff\xff";
    let cases: [(&[&[u8]], &str); 18] = [
        (&[b"\x07\x01k\x00"], "a store cannot hold a module's value, at byte 12, in key \"k\""),
        (&[b"\x1c\x02k\n\x00"], "a store cannot hold an array, at byte 13, in key \"k\\n\""),
        (&[b"\xf7\x00\x06"], "a module's data has no known form, at byte 12"),
        (&[b"\xef\x3f"], "record type 239 is not known"),
        (&[b"\xf2\x3f"], "record type 242 is not known"),
        (&[b"\x09\x01k\x07\x02\x01a\x01\0b\xff"], "a zipmap is malformed"),
        (&[b"\x09\x01k\x04\xfe\x01a\xff"], "a field or member has no value"),
        (&[b"\x63\x01k"], "record type 99 is not known, at byte 12, in key \"k\""),
        (&[b"\xfe\x10"], "a store cannot hold a database above 15, at byte 11"),
        (&[b"\x00\x01k\x01a\x00\x01k\x01b"], "a key occurs twice"),
        (&[b"\x02\x01k\x02\x01a\x01a"], "a field or member occurs twice"),
        (&[b"\x04\x01k\x02\x01a\x00\x01a\x00"], "a field or member occurs twice"),
        (&[b"\x03\x01k\x02\x01a\x011\x01a\x012"], "a field or member occurs twice"),
        (&[b"\x05\x01k\x01\x01a", &f64::NAN.to_le_bytes()], "a score is not a number"),
        (&[b"\x00\x01k", huge], "the data ends too soon"),
        (&[b"\x01\x01k", huge], "the data ends too soon"),
        (&[b"\x00\x01k\xc3\x02\x80\x7f\xff\xff\xff\x00a"], "a compressed string does not unpack"),
        (&[b"\x0b\x01k\x08\x08\0\0\0\xff\xff\xff\xff"], "an intset is malformed"),
    ];
    let store = occupied();
    for (records, want) in cases {
        let file = sealed(&[b"REDIS0014", &records.concat()[..], b"\xff"].concat());
        let message = refusal(&store, &file).to_string();
        assert!(message.contains(want), "{message}");
    }
    assert_eq!(refusal(&store, b"REDIS0080").problem, Problem::Version(80));
    assert_eq!(refusal(&store, b"VALKEY014").problem, Problem::Version(14));
    assert_eq!(refusal(&store, b"REDIS0015\x1d\x01k").problem, Problem::UnknownType(29));
    assert_eq!(refusal(&store, b"VALKEY081\x18\x01k").problem, Problem::UnknownType(24));
    for more in [&b"*1\r\n"[..], &[b'x'; 40], &[b'a'; 41]] {
        let with_more = [SAMPLES[0].1, more].concat();
        assert_eq!(refusal(&store, &with_more).problem, Problem::Corrupt("more follows the end"));
    }
    assert_eq!(store.keys("*").unwrap(), ["mine"]);
}

#[test]
fn damage_is_found_anywhere_in_a_file_that_is_read_in_parts() {
    let (store, source, mut file) = (occupied(), Store::new(), Vec::new());
    for (at, len) in (0..40).chain([30_000, 5_000]).enumerate() {
        source.string(at.to_string()).set(vec![0; 100 * len]).unwrap();
    }
    source.database(1).unwrap().list("last").push_back([0; 600_000]).unwrap();
    source.save_to(&mut file).unwrap();
    for at in [100_000, 1 << 18, 1 << 20, 3 << 20, file.len() - 20] {
        assert_eq!(refusal(&store, &file[..at]).problem, Problem::Truncated, "{at}");
        let at = at + file[at..].windows(9).position(|bytes| bytes == [0; 9]).unwrap() + 4;
        file[at] = 1;
        assert_eq!(refusal(&store, &file).problem, Problem::Checksum, "{at}");
        file[at] = 0;
    }
    assert_eq!(store.load_from(&file[..]), Ok(43));
}

#[test]
fn a_declared_number_of_keys_is_not_trusted() {
    let keys = (0..20_000_u16).flat_map(|at| [&[0, 2][..], &at.to_be_bytes(), &[0]].concat());
    let keys: Vec<_> = keys.collect();
    for declared in [0, 5000, 20_000, u64::MAX] {
        let sizes = [&b"REDIS0010\xfb\x81"[..], &declared.to_be_bytes(), &[0]].concat();
        assert_eq!(
            occupied().load_from(&sealed(&[&sizes, &keys, &[0xff][..]].concat())[..]),
            Ok(20_000)
        );
    }
}

#[test]
fn an_endless_reader_of_something_else_is_refused_at_once() {
    let refused = Store::new().load_from(std::io::repeat(0));
    assert!(matches!(refused, Err(Error::Snapshot(error)) if error.problem == Problem::NotRdb));
}
