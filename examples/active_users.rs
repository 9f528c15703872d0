//! Daily active users: exactly, at one bit for each user id, and roughly, in 12 KiB for any names.

use keyloft::{BitOp, Result, Store};

const DAYS: [(&str, usize); 3] = [("monday", 2), ("tuesday", 3), ("wednesday", 5)];

fn main() -> Result<()> {
    let store = Store::new();
    for (day, step) in DAYS {
        let active = store.bitmap(day);
        for user in (1..100_000).step_by(step) {
            active.set(user, true)?;
            store.hyperloglog("visitors").insert(format!("user-{user}"))?;
        }
        println!("{day}: {}", active.count_ones()?);
    }

    let result = store.bitmap("result");
    let questions =
        [("any day", BitOp::Or), ("every day", BitOp::And), ("one day only", BitOp::ExactlyOne)];
    for (question, op) in questions {
        result.combine_from(op, DAYS.map(|(day, _)| day))?;
        println!("{question}: {}", result.count_ones()?);
    }
    println!("any day, estimated: {}", store.hyperloglog("visitors").count()?);
    Ok(())
}
