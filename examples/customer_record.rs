//! An object and a lookup table, each in a hash.

use std::time::Duration;

use keyloft::{ManualClock, Result, Store};

fn main() -> Result<()> {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();

    let customer = store.hash("customer:1");
    customer.insert_many([("name", "Mina"), ("city", "Oslo")])?;
    customer.incr_by("followers", 1)?;
    customer.incr_by_float("balance", 12.5)?;
    for (field, value) in customer.entries()? {
        println!("{field}: {value}");
    }

    let links = store.hash("links").of::<String>();
    links.insert("k7", "example.org/long/path")?;
    links.insert_with_ttl("sale", "example.org/today/only", Duration::from_secs(86_400))?;
    println!("today: {:?}", links.get_many(["k7", "sale"])?);
    clock.advance(Duration::from_secs(86_400));
    println!("tomorrow: {:?}", links.get_many(["k7", "sale"])?);
    Ok(())
}
