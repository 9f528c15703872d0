//! Sorted sets as indexes: users by age, and words by prefix.

use keyloft::{Result, Selection, Store};

fn main() -> Result<()> {
    let store = Store::new();
    let age = store.zset("users:by-age").of::<u64>();
    age.insert_many([(1, 15.0), (2, 25.0), (3, 35.0), (4, 61.0)])?;
    println!("adults: {}", age.count(Selection::scores(18.0..))?);
    for (user, years) in age.select(Selection::scores(18.0..).skip(1).take(2))? {
        println!("user {user} is {years}");
    }

    // With equal scores, members sort by their bytes.
    let words = store.zset("words").of::<String>();
    words.insert_many(["ant", "bat", "bear", "bee", "cow"].map(|word| (word, 0.0)))?;
    println!("be… completes to {:?}", words.range_by_bytes("be".."bf")?);
    Ok(())
}
