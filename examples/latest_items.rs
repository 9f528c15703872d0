//! The latest posts: a list that is capped as it grows, and read a page at a time.

use keyloft::{Result, Store};

const KEPT: usize = 100;

fn main() -> Result<()> {
    let store = Store::new();
    let latest = store.list("latest").of::<u64>();
    for post in 1..=1000 {
        latest.push_front(post)?;
        latest.trim(..KEPT)?;
    }
    latest.remove(998)?;

    println!("kept: {}", latest.len()?);
    println!("first page: {:?}", latest.range(0..5)?);
    println!("second page: {:?}", latest.range(5..10)?);
    println!("oldest: {:?}", latest.get(-1)?);
    println!("post 990 is at: {:?}", latest.position(990)?);
    Ok(())
}
