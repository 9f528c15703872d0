//! A game's scores: a rate limiter in front of a queue, a worker, a leaderboard and a cache.

use std::time::Duration;

use keyloft::{Client, End, IncrOptions, Result, SharedCache};

const PREFIX: &str = "keyloft-example:";

/// A cluster keeps the keys that share a `{tag}` on one node, so one call can use them all.
const QUEUE: &str = "keyloft-example:{scores}:queue";
const WORKING: &str = "keyloft-example:{scores}:working";
const BOARD: &str = "keyloft-example:{scores}:board";

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Game {
    db: Client,
    cities: SharedCache<String, String>,
}

impl Game {
    /// Queues a result, unless the player has sent two already in this minute.
    async fn submit(&self, player: &str, points: u32) -> Result<bool> {
        let limit = IncrOptions::default().at_most(2).expire_if_unset(MINUTE);
        let sent = self.db.string(format!("{PREFIX}sent:{player}"));
        if sent.incr_by_with(1, limit).await?.applied == 0 {
            return Ok(false);
        }
        self.db.list(QUEUE).push_back(format!("{player} {points}")).await?;
        Ok(true)
    }

    /// Waits for a result, and scores it. One that a crash interrupts stays in `WORKING`.
    async fn score_next(&self) -> Result<()> {
        let [queue, working] = [QUEUE, WORKING].map(|key| self.db.list(key).of::<String>());
        let job = queue.move_to_async(WORKING, End::Front, End::Back, None).await?;
        let job = job.expect("it waits for ever");
        let (player, points) = job.rsplit_once(' ').expect("`submit` wrote it");
        let score = self.db.zset(BOARD).incr_by(player, points.parse().expect("`submit` wrote it"));
        self.db.atomically((score, working.remove(&job))).await?;
        Ok(())
    }

    async fn leaders(&self) -> Result<Vec<(String, f64)>> {
        self.db.zset(BOARD).of::<String>().rev_range(..10).await
    }

    /// A player's city, which is slow to look up. One instance does so, and all keep it in memory.
    async fn city(&self, player: &str) -> String {
        self.cities.get_or_insert_with(player, || look_up_city(player)).await
    }
}

/// Stands for a query to a database.
async fn look_up_city(player: &str) -> String {
    if player == "mina" { "Oslo" } else { "Bergen" }.into()
}

/// Plays a round, and reports on it.
pub async fn demonstrate(db: Client) -> Result<String> {
    let cities = SharedCache::builder("example-cities").ttl(MINUTE).build::<String>(&db);
    let (game, mut report, mut workers) = (Game { db, cities }, Vec::new(), Vec::new());
    for (player, points) in [("mina", 12), ("ola", 7), ("mina", 3), ("kai", 9), ("mina", 99)] {
        if game.submit(player, points).await? {
            let game = game.clone();
            workers.push(tokio::spawn(async move { game.score_next().await }));
        } else {
            report.push(format!("{player}'s {points} points were turned away"));
        }
    }
    for worker in workers {
        worker.await.expect("a worker panicked")?;
    }
    for (place, (player, points)) in (1..).zip(game.leaders().await?) {
        let city = game.city(&player).await;
        report.push(format!("{place}. {player} has {points} points, and lives in {city}"));
    }
    game.db.remove_prefix(PREFIX).await?;
    Ok(report.join("\n"))
}
