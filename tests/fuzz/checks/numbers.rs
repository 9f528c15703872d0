//! Text in every place that takes a number. What is accepted must be read as Rust reads it.

use keyloft::{Reply, Store};

use crate::specimens::{EXTREMES, start};

fn float(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

pub fn check(input: &[u8]) {
    thread_local!(static STORE: Store = Store::builder().seed(7).build());
    let store = STORE.with(Store::clone);
    let (redis, mut fields) = (store.connect(), crate::fields(input));
    let (text, other) = (fields.next().unwrap_or_default(), fields.next().unwrap_or(b"1"));
    let run_with = |line: &str, text: &[u8]| {
        let word = |word: &str| if word == "_" { text.to_vec() } else { word.into() };
        start(&redis, line.split(' ').map(word).collect()).ok()
    };
    let run = |line: &str| run_with(line, text);

    let integer = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok());
    let integer = integer.filter(|integer| integer.to_string().as_bytes() == text);
    assert_eq!(
        run("INCRBY integer _").filter(|reply| !reply.is_error()),
        integer.map(Reply::Integer)
    );

    if run("ZADD scores _ read") == Some(Reply::Integer(1)) {
        let score = store.zset("scores").score("read").unwrap();
        assert!(float(text).is_none() || float(text) == score, "{score:?}");
    }
    let any = input.first_chunk().map(|&bits| f64::from_le_bytes(bits)).filter(|any| !any.is_nan());
    if let Some(score) = any {
        store.zset("scores").insert("printed", score).unwrap();
        let Some(Reply::Bulk(printed)) = run("ZSCORE scores printed") else { panic!("no score") };
        assert_eq!(float(&printed), Some(score));
    }

    run_with("SET sum _", other);
    if let Some(Reply::Bulk(sum)) = run("INCRBYFLOAT sum _") {
        assert!(float(&sum).is_some(), "{sum:?}");
    }
    let others =
        ["ZCOUNT scores _ _", "BLPOP absent _", "XRANGE absent _ _", "SCAN _", "GEOADD geo _ _ a"];
    others.into_iter().for_each(|line| _ = run(line));
    store.delete_many(["integer", "scores", "sum", "geo"]).unwrap();
}

pub fn seeds() -> Vec<Vec<u8>> {
    let odd = ["0.1\t0.2", "0x1.8p3\t-0", "(1.5", "+.5e-3\t1e4932", " 1", "1-1", "1e23\t4000.3"];
    crate::from_tabbed(&[EXTREMES, &odd].concat())
}
