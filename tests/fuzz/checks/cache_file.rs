//! The entries of a saved cache, between a good header and a good checksum.

use std::collections::BTreeMap;
use std::time::Duration;

use crc::{CRC_64_XZ, Crc};
use keyloft::{Cache, ManualClock};

const HEADER: &[u8] = b"KEYLOFT-CACHE\x01";
const MAX_KEYS: usize = 8;

type Nested = (Option<f64>, Vec<i64>, BTreeMap<String, Vec<u8>>);

fn cache() -> Cache<String, Nested> {
    let (minute, builder) = (Duration::from_secs(60), Cache::builder().clock(ManualClock::new()));
    builder.max_keys(MAX_KEYS).idle(minute).stale_if_error(minute).build()
}

fn saved(cache: &Cache<String, Nested>) -> Vec<u8> {
    let mut file = Vec::new();
    cache.save_to(&mut file).unwrap();
    file
}

pub fn check(entries: &[u8]) {
    let mut file = [HEADER, entries].concat();
    file.extend(Crc::<u64>::new(&CRC_64_XZ).checksum(&file).to_le_bytes());
    let (first, second) = (cache(), cache());
    if first.load_from(&file[..]).is_err() {
        return assert_eq!(first.len(), 0, "a file that is refused changes nothing");
    }
    assert!(first.len() <= MAX_KEYS);
    first.iter().for_each(|(key, _)| _ = first.ttl(&key));
    assert_eq!(second.load_from(&saved(&first)[..]).unwrap(), first.len());
    first.validate();
}

pub fn seeds() -> Vec<Vec<u8>> {
    let entries = |count: u8| {
        let cache = cache();
        for number in 0..count {
            let map = BTreeMap::from([("é".repeat(number.into()), vec![number; 3])]);
            let value = ((number > 0).then_some(0.1), vec![i64::MIN, number.into()], map);
            cache.insert_with_ttl(number.to_string(), value, Duration::from_secs(1 << number));
        }
        let file = saved(&cache);
        file[HEADER.len()..file.len() - size_of::<u64>()].to_vec()
    };
    [1, 3, 8].map(entries).into()
}
