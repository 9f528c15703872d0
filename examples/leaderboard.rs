//! A leaderboard of a million players: the top, one player's neighbours, and two rounds combined.

use keyloft::{Aggregate, Result, ScoreIf, Store};

fn main() -> Result<()> {
    let store = Store::new();
    let board = store.zset("round:1");
    let mut rng = fastrand::Rng::with_seed(1);
    for player in 0..1_000_000 {
        board.insert(format!("player-{player}"), rng.u32(..5_000_000).into())?;
    }

    // Only a personal best counts, and a bonus comes on top.
    board.insert_if("mina", 4_999_000.0, ScoreIf::Greater)?;
    board.insert_if("mina", 12.0, ScoreIf::Greater)?;
    println!("mina has {} points", board.incr_by("mina", 500.0)?);

    let rank = board.rev_rank("mina")?.expect("mina has played");
    for ranks in [0..3, rank.saturating_sub(1)..rank + 2] {
        for (place, (player, points)) in (ranks.start + 1..).zip(board.rev_range(ranks)?) {
            println!("{place:>5}. {player:<14} {points}");
        }
    }

    store.zset("round:2").insert("mina", 5_100_000.0)?;
    board.union_into_with("season", ["round:2"], Aggregate::Max)?;
    println!("best of the season: {:?}", store.zset("season").rev_range(..1)?[0]);
    Ok(())
}
