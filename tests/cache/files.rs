//! Saving and loading.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::{Duration, UNIX_EPOCH};

use keyloft::{Cache, ManualClock};
use serde::{Deserialize, Serialize};

use crate::support::{MINUTE, SECOND, builder, finish, slowly, started};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct User {
    name: String,
    score: f64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    visits: BTreeMap<(u8, u8), u128>,
}

fn users() -> [((u32, String), User); 2] {
    let visits = BTreeMap::from([((1, 2), u128::MAX)]);
    [
        ((1, "a".into()), User { name: "Mina".into(), score: 55.0 / 14.0, visits }),
        ((2, "b".into()), User { name: "Ola".into(), score: f64::INFINITY, visits: [].into() }),
    ]
}

fn saved<K: Serialize, V: Serialize>(cache: &Cache<K, V>) -> Vec<u8> {
    let mut bytes = Vec::new();
    cache.save_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_file_of_version_1_opens_whole() {
    let clock = ManualClock::starting_at(UNIX_EPOCH + Duration::from_secs(1_800_000_000));
    let cache: Cache<(u32, String), User> = Cache::builder().clock(clock).build();
    assert_eq!(cache.load_from(&include_bytes!("files/version-1.cache")[..]).unwrap(), 2);
    for ((key, user), ttl) in users().into_iter().zip([Some(MINUTE), None]) {
        assert_eq!((cache.get(&key), cache.ttl(&key)), (Some(user), ttl));
    }
}

#[test]
fn entries_keep_the_time_that_they_have_left() {
    let (builder, clock) = builder();
    let cache = builder.clone().build();
    (0..3000_u32).for_each(|key| cache.insert_with_ttl(key, key, (key + 1) * SECOND));
    let bytes = saved(&cache);
    clock.advance(1000 * SECOND);
    let restarted: Cache<u32, u32> = builder.ttl(1500 * SECOND).tags(|_, _| ["all"]).build();
    assert_eq!(restarted.load_from(&*bytes).unwrap(), 2000);
    let ttls = [999, 1000, 2999].map(|key| restarted.ttl(&key));
    assert_eq!(ttls, [None, Some(SECOND), Some(1500 * SECOND)]);
    assert_eq!(restarted.remove_tag("all"), 2000);
}

#[test]
fn loading_keeps_the_bound_and_what_is_newer() {
    let old = Cache::new(100);
    (0..100).for_each(|key| old.insert(key, 0));
    let (small, live) = (Cache::<u8, u8>::new(10), Cache::<u8, u8>::new(100));
    small.load_from(&*saved(&old)).unwrap();
    live.insert(1, 1);
    let load = started(live.get_or_insert_with_async(&2, || slowly(2)));
    assert_eq!((live.load_from(&*saved(&old)).unwrap(), finish(load), small.len()), (98, 2, 10));
    assert_eq!([1, 2, 3].map(|key| live.get(&key)), [Some(1), Some(2), Some(0)]);
}

#[test]
fn a_long_value_loads_into_a_type_that_parses_borrowed_text() {
    /// It asks for a `&str`, as a URL or a compact string does.
    #[derive(Clone, Debug, PartialEq)]
    struct Length(usize);

    impl<'de> Deserialize<'de> for Length {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            from.deserialize_str(Length(0))
        }
    }

    impl serde::de::Visitor<'_> for Length {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("text")
        }

        fn visit_str<E>(self, text: &str) -> Result<Self, E> {
            Ok(Self(text.len()))
        }
    }

    let (texts, lengths) = (Cache::new(10), Cache::<usize, Length>::new(10));
    let lens = [0, 4096, 4097, 1 << 20];
    lens.into_iter().for_each(|len| texts.insert(len, "x".repeat(len)));
    assert_eq!(lengths.load_from(&*saved(&texts)).unwrap(), 4);
    assert_eq!(lens.map(|len| lengths.get(&len)), lens.map(|len| Some(Length(len))));
}

#[test]
fn a_value_that_nests_too_deep_is_named_as_the_cause() {
    #[derive(Serialize, Deserialize)]
    struct Nest(Vec<Nest>);

    let reload = |depth| {
        let cache = Cache::new(10);
        cache.insert(1, (1..depth).fold(Nest(Vec::new()), |inner, _| Nest(vec![inner])));
        Cache::<u8, Nest>::new(10).load_from(&*saved(&cache))
    };
    assert_eq!(reload(255).unwrap(), 1);
    assert!(reload(256).unwrap_err().to_string().contains("nests more than 255 deep"));
}

#[test]
fn a_damaged_or_foreign_file_is_refused_and_changes_nothing() {
    let (cache, empty) = (Cache::new(10), Cache::<(u32, String), User>::new(10));
    users().into_iter().for_each(|(key, user)| cache.insert(key, user));
    let bytes = saved(&cache);
    let refusal = |bytes: &[u8]| empty.load_from(bytes).unwrap_err();
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert_eq!(
            [&flipped, &bytes[..at]].map(|bytes| refusal(bytes).kind()),
            [ErrorKind::InvalidData; 2]
        );
    }
    assert_eq!(refusal(b"KEYLOFT-CACHE\x02").to_string(), "the saved cache has version 2, not 1");
    let other = Cache::new(10);
    other.insert((1, "a"), "a secret");
    assert_eq!(
        refusal(&saved(&other)).to_string(),
        "the saved cache has keys or values of other types"
    );
    assert!(empty.is_empty());
}

#[test]
fn a_save_that_fails_leaves_the_old_file() {
    struct Fussy(u8);

    impl Serialize for Fussy {
        fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
            if self.0 == 0 { Err(serde::ser::Error::custom("no")) } else { to.serialize_u8(self.0) }
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let (path, cache) = (folder.path().join("cache"), Cache::new(10));
    cache.insert(1, Fussy(1));
    assert_eq!(cache.save(&path).unwrap(), 1);
    cache.insert(2, Fussy(0));
    assert!(cache.save(&path).is_err());
    assert_eq!(Cache::<u8, u8>::new(10).load(&path).unwrap(), 1);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
