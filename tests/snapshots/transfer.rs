//! Copying keys through a connection, here to another store.

use keyloft::snapshot::Target;
use keyloft::{Eviction, Store};

use crate::call;
use crate::census::Census;
use crate::data::{self, Level, frozen_store};

#[test]
fn keys_that_exist_are_replaced_only_when_asked() {
    let (source, (server, _)) = (data::sample(Level::Redis88), frozen_store());
    call(&mut source.connect(), "FUNCTION FLUSH");
    source.database(15).unwrap().clear().unwrap();
    server.string("list").set("theirs").unwrap();

    let mut reports = Vec::new();
    let transfer = source.transfer().batch_keys(5);
    let transfer = transfer.on_progress(|so_far| reports.push(so_far.copied + so_far.existing));
    let done = transfer.run(&mut server.connect()).unwrap();
    assert_eq!((done.total, done.copied, done.existing, reports), (12, 11, 1, vec![5, 10, 12]));
    assert_eq!(server.string("list").get().unwrap().unwrap(), "theirs");

    assert_eq!(source.transfer().replace().run(&mut server.connect()).unwrap().copied, 12);
    let census = |store: &Store| Census::take(&mut store.connect(), Level::Redis88);
    census(&source).assert_same(&census(&server), "replaced");
}

#[tokio::test]
async fn a_key_that_goes_meanwhile_is_counted() {
    let source = data::sample(Level::Redis62);
    let copying = tokio::spawn(async move {
        let transfer = source.transfer().batch_keys(5).on_progress(|_| source.clear().unwrap());
        transfer.run_async(&mut Store::new().connect()).await
    });
    let done = copying.await.unwrap().unwrap();
    assert_eq!((done.total, done.copied, done.vanished), (12, 5, 7));
}

#[test]
fn a_refusal_names_its_key() {
    let source = Store::new();
    call(&mut source.connect(), "HSETEX session EX 1000 FIELDS 1 f v");
    let for_target = source.transfer().target(Target::Redis70).run(&mut Store::new().connect());
    let full = Store::builder().max_keys(1).eviction(Eviction::Never).build();
    full.string("theirs").set(1).unwrap();
    for error in [for_target, source.transfer().run(&mut full.connect())] {
        let message = error.unwrap_err().to_string();
        assert!(message.contains("\"session\""), "{message}");
    }
}
