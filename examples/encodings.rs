//! Values start in a compact encoding, and upgrade by themselves as they grow.

use keyloft::{KeyRef, Result, Store};

fn main() -> Result<()> {
    let store = Store::new();
    let long = "y".repeat(65);

    let text = store.string("text");
    for value in ["12345", "short", &long] {
        text.set(value)?;
        describe(&text, &format!("a string of {} bytes", value.len()))?;
    }

    let ids = store.set("ids");
    ids.insert_many([3, 1, 2])?;
    describe(&ids, "a set of integers")?;
    ids.insert("x")?;
    describe(&ids, "with a word in it")?;
    ids.insert(&long)?;
    describe(&ids, "with a long member")?;

    let board = store.zset("board");
    board.insert("a", 1.0)?;
    describe(&board, "a small sorted set")?;
    board.insert(&long, 2.0)?;
    describe(&board, "with a long member")
}

fn describe(key: &KeyRef<'_>, what: &str) -> Result<()> {
    if let (Some(encoding), Some(bytes)) = (key.encoding()?, key.memory_usage()?) {
        println!("{what:<22} {encoding:<10} {bytes:>5} bytes");
    }
    Ok(())
}
