//! The program's logic, which knows only redis-rs's traits.

use redis::{Commands, ConnectionLike, RedisResult};

/// A cluster keeps the keys that share a `{tag}` on one node, so one command can use them all.
const QUEUE: &str = "keyloft-example:{jobs}:queue";
const WORKING: &str = "keyloft-example:{jobs}:working";
const BOARD: &str = "keyloft-example:board";
const PLAYER: &str = "keyloft-example:player:mina";

/// Works through a queue of results, and reports on the leaderboard that they make.
pub fn report(redis: &mut impl ConnectionLike) -> RedisResult<String> {
    use redis::Direction::{Left, Right};

    let () = redis.rpush(QUEUE, &["mina 12", "ola 7", "mina 3", "kai 9"])?;
    while let Some(job) = redis.lmove::<_, _, Option<String>>(QUEUE, WORKING, Left, Right)? {
        if let Some((player, points)) = job.split_once(' ') {
            let () = redis.zincr(BOARD, player, points)?;
        }
        let () = redis.lrem(WORKING, 1, &job)?;
    }
    let () = redis.hset_multiple(PLAYER, &[("city", "Oslo"), ("level", "4")])?;

    let ranking: Vec<(String, f64)> = redis.zrevrange_withscores(BOARD, 0, -1)?;
    let city: String = redis.hget(PLAYER, "city")?;
    let unfinished: usize = redis.llen(WORKING)?;
    let () = redis.del(&[BOARD, PLAYER])?;

    let mut lines = Vec::new();
    for (place, (player, points)) in (1..).zip(ranking) {
        lines.push(format!("{place}. {player} has {points} points"));
    }
    lines.push(format!("mina lives in {city}"));
    lines.push(format!("{unfinished} jobs are unfinished"));
    Ok(lines.join("\n"))
}
