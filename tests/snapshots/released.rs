//! What released versions wrote opens whole. The files never change; a new format adds new ones.
//!
//! `keyloft-0.1-vN.rdb` is a store, saved as RDB version N. `keyloft-0.1-vN.dump` has the same
//! store as a series of `FUNCTION RESTORE` and `RESTORE` commands in RESP, with its payloads.

use std::fs;

use keyloft::Store;

use crate::call;
use crate::census::Census;
use crate::data::{self, Level, frozen_store};

const NEVER_ACTIVE: &str = "XGROUP CREATECONSUMER log workers never-active";

/// Each version, with the level of the sample and the further commands that called for it.
const VERSIONS: [(u16, Level, &[&str]); 5] = [
    (10, Level::Redis70, &[]),
    (11, Level::Redis70, &[NEVER_ACTIVE]),
    (12, Level::Valkey9, &[NEVER_ACTIVE]),
    (14, Level::Redis88, &[NEVER_ACTIVE, "XADD log IDMP till-1 receipt-7 * a 6"]),
    (80, Level::Valkey9, &[NEVER_ACTIVE]),
];

fn original(level: Level, commands: &[&str]) -> Store {
    let store = data::sample(level);
    commands.iter().for_each(|line| _ = call(&mut store.connect(), line));
    store
}

fn census(store: &Store) -> Census {
    Census::take(&mut store.connect(), Level::Redis88)
}

fn read(version: u16, extension: &str) -> Vec<u8> {
    fs::read(format!("tests/snapshots/files/keyloft-0.1-v{version}.{extension}")).unwrap()
}

#[test]
fn a_file_of_each_version_loads_whole() {
    for (version, level, commands) in VERSIONS {
        let (file, (store, _)) = (read(version, "rdb"), frozen_store());
        assert!(file[..9].ends_with(version.to_string().as_bytes()));
        assert_eq!(store.load_from(&file[..]), Ok(13), "version {version}");
        census(&original(level, commands)).assert_same(&census(&store), &version.to_string());
    }
}

#[test]
fn the_payloads_of_each_version_restore_whole() {
    for (version, level, commands) in VERSIONS {
        let (file, (store, _)) = (read(version, "dump"), frozen_store());
        let (mut parser, mut rest, mut connection) =
            (redis::Parser::new(), &file[..], store.connect());
        while let Ok(request) = parser.parse_value(&mut rest) {
            let words: Vec<Vec<u8>> = redis::from_redis_value(request).unwrap();
            let reply = connection.execute(&words);
            assert!(!reply.is_error(), "version {version}: {reply:?}");
        }
        census(&original(level, commands)).assert_same(&census(&store), &version.to_string());
    }
}
