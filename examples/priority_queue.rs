//! A priority queue: a worker always takes the most urgent job, and sleeps while there is none.

use std::thread;
use std::time::Duration;

use keyloft::{Result, Store};

fn main() -> Result<()> {
    let store = Store::new();
    let jobs = store.zset("jobs").of::<String>().into_owned();
    let worker = thread::spawn(move || -> Result<()> {
        while let Some((job, priority)) = jobs.blocking_pop_max(Duration::from_millis(200))? {
            println!("{job} (priority {priority})");
        }
        Ok(())
    });

    store.zset("jobs").insert_many([("send mail", 10.0), ("page", 99.0), ("sync", 30.0)])?;
    worker.join().expect("the worker does not panic")
}
