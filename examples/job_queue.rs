//! A reliable job queue: move a job, work on it, acknowledge it, and set failures aside.
//!
//! A job is in exactly one list at every instant, so a worker that dies takes none with it.

use std::thread;
use std::time::Duration;

use keyloft::{End, Result, Store, Value};

const IDLE: Duration = Duration::from_millis(50);

fn main() -> Result<()> {
    let store = Store::new();
    store.list("jobs").push_back_many(["12", "7", "twelve", "30", "5"])?;

    // A worker took a job and died. Whoever notices puts back what it held.
    store.list("jobs").move_to("working:0", End::Front, End::Back)?;
    while let Some(job) = store.list("working:0").move_to("jobs", End::Back, End::Front)? {
        println!("recovered {job}");
    }

    thread::scope(|scope| {
        let workers = ["working:1", "working:2"].map(|list| scope.spawn(|| work(&store, list)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;

    let mut squares = store.list("squares").of::<u64>().range(..)?;
    squares.sort_unstable();
    println!("done: {squares:?}");
    println!("failed: {:?}", store.list("failed").range(..)?);
    println!("waiting: {}", store.list("jobs").len()?);
    Ok(())
}

/// Takes jobs until none has come for a while.
fn work(store: &Store, working: &str) -> Result<()> {
    let jobs = store.list("jobs");
    while let Some(job) = jobs.blocking_move_to(working, End::Front, End::Back, IDLE)? {
        let outcome = square(&job);
        // The outcome is recorded and the job acknowledged in one step.
        store.with_locked([working, "squares", "failed"], |locked| {
            match outcome {
                Ok(square) => locked.list("squares").push_back(square)?,
                Err(_) => locked.list("failed").push_back(&job)?,
            };
            locked.list(working).remove(&job)
        })?;
    }
    Ok(())
}

fn square(job: &Value) -> Result<u64> {
    Ok(u64::from(job.decode::<u32>()?).pow(2))
}
