//! Any string, used as a HyperLogLog.

use keyloft::Store;

const DENSE_HEADER: &[u8] = b"HYLL\0";
const DENSE_BYTES: usize = 16 + 12_288;

pub fn check(input: &[u8]) {
    thread_local!(static STORE: Store = Store::builder().seed(7).build());
    let store = STORE.with(Store::clone);
    // A dense one has one possible length, so its registers are the input, over and over.
    let len = if input.starts_with(DENSE_HEADER) { DENSE_BYTES } else { input.len() };
    store.string("a").set(input.iter().copied().cycle().take(len).collect::<Vec<_>>()).unwrap();

    let (sketch, merged) = (store.hyperloglog("a"), store.hyperloglog("b"));
    let count = sketch.union_count(["absent"]);
    assert_eq!(merged.merge(["a"]).is_ok(), count.is_ok());
    if count.is_ok() {
        assert_eq!(merged.union_count(["a"]), count);
    }
    _ = sketch.count();
    let inserted = sketch.insert_many(input.chunks(3).take(40));
    if count.is_ok() {
        inserted.expect("what can be counted can be added to");
        assert_eq!(sketch.insert_many(input.chunks(3).take(40)), Ok(false));
    }
    store.delete_many(["a", "b"]).unwrap();
}

pub fn seeds() -> Vec<Vec<u8>> {
    let sparse = |elements: u32| {
        let store = Store::new();
        store.hyperloglog("a").insert_many(0..elements).unwrap();
        store.string("a").get().unwrap().unwrap().to_vec()
    };
    vec![sparse(0), sparse(3), sparse(40), sparse(1600), [DENSE_HEADER, &[0x81; 20]].concat()]
}
