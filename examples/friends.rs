//! Unique visitors, friends in common, and quests: three jobs for sets.

use keyloft::{Result, Store};

fn main() -> Result<()> {
    let store = Store::builder().seed(7).build();

    let visitors = store.set("visitors").of::<u32>();
    visitors.insert_many([7, 8, 8, 9, 7])?;
    println!("unique visitors: {}", visitors.len()?);
    println!("has 8 been here: {}", visitors.contains(8)?);

    let (mina, ola) = (store.set("friends:mina"), store.set("friends:ola"));
    mina.insert_many(["ito", "roy", "kim"])?;
    ola.insert_many(["kim", "ito", "ana"])?;
    println!("friends in common: {:?}", mina.intersection(["friends:ola"])?);
    println!("Mina may know: {:?}", ola.difference(["friends:mina"])?);
    println!("guests if both invite: {}", mina.union_into("guests", ["friends:ola"])?);

    let open = store.set("quests:open");
    open.insert_many(["find the key", "cross the river", "wake the giant"])?;
    while let Some(quest) = open.random()? {
        open.move_to("quests:done", &quest)?;
        println!("done: {quest} ({} left)", open.len()?);
    }
    Ok(())
}
