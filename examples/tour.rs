//! A short tour: typed structures, time, a cache, and Redis's own commands.

use std::time::Duration;

use keyloft::DistanceUnit::Kilometers;
use keyloft::{Coordinates, Error, GeoSearch, Loaded, ManualClock, Result, Store};

fn main() -> Result<()> {
    structures()?;
    time()?;
    cache()?;
    commands()
}

fn structures() -> Result<()> {
    println!("Structures");
    let store = Store::new();

    let user = store.hash("user:1");
    user.insert_many([("name", "Mina"), ("city", "Oslo")])?;
    println!("  a hash: {:?}", user.entries()?);

    let jobs = store.list("jobs");
    jobs.push_back_many(["resize", "upload"])?;
    println!("  the next job: {:?}", jobs.pop_front()?);

    store.set("likes:mina").insert_many(["rust", "skiing"])?;
    store.set("likes:ola").insert_many(["rust", "chess"])?;
    println!("  both like: {:?}", store.set("likes:mina").intersection(["likes:ola"])?);

    let board = store.zset("board");
    board.insert_many([("mina", 12.5), ("ola", 9.0), ("kai", 11.0)])?;
    println!("  the top two: {:?}", board.rev_range(..2)?);

    let cities = store.geo("cities");
    cities.insert("Oslo", Coordinates::new(10.75, 59.91))?;
    cities.insert("Drammen", Coordinates::new(10.20, 59.74))?;
    for city in cities.search(Coordinates::new(10.5, 59.9), GeoSearch::circle(50.0, Kilometers))? {
        println!("  {} is {:.0} km away", city.member, city.distance);
    }

    let left = store.with_locked(["from", "to"], |locked| {
        locked.string("to").incr_by(5)?;
        locked.string("from").incr_by(-5)
    })?;
    println!("  after an atomic transfer: {left}");

    if let Err(error) = store.list("user:1").len() {
        println!("  a mistake: {error}");
    }
    Ok(())
}

fn time() -> Result<()> {
    println!("Time");
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();
    let session = store.string("session");
    session.set_with_ttl("mina", Duration::from_secs(60))?;
    for _ in 0..2 {
        clock.advance(Duration::from_secs(45));
        println!("  45 s later: {:?}, {:?}", session.get()?, session.ttl()?);
    }
    Ok(())
}

fn cache() -> Result<()> {
    println!("A cache of 1 MiB");
    let cache = Store::builder().max_memory(1 << 20).build();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..100_000 {
        // Low numbers are asked for far more often than high ones.
        let page = 50_000_f64.powf(rng.f64()) as u32;
        let render = || Ok::<_, Error>(Loaded::WithTtl([b'x'; 200], Duration::from_secs(300)));
        cache.string(format!("page:{page}")).get_or_insert_with(render)?;
    }
    println!("  {:?}", cache.stats());
    Ok(())
}

fn commands() -> Result<()> {
    println!("Redis's commands");
    let store = Store::new();
    let mut redis = store.connect();
    for command in ["ZADD board 3 ola 5 mina", "ZRANGE board 0 -1 REV", "INCR board"] {
        println!("  {command}: {:?}", redis.execute(command.split(' ')));
    }
    println!("  the same data, typed: {:?}", store.zset("board").score("mina")?);
    Ok(())
}
