//! A consumer group: workers share a stream of orders, and one takes over from another that died.

use std::time::Duration;

use keyloft::stream::{ReadOptions, References, Start};
use keyloft::{ManualClock, Result, Store};

const PATIENCE: Duration = Duration::from_secs(30);

fn main() -> Result<()> {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();
    let orders = store.stream("orders");
    let packers = orders.group("packers");
    packers.create(Start::Beginning)?;
    for item in ["kettle", "lamp", "rug", "clock"] {
        orders.add([("item", item)])?;
    }

    let lost = packers.consumer("robot-1").read(2)?;
    println!("robot-1 takes {} orders and breaks down", lost.len());

    let robot = packers.consumer("robot-2");
    for _ in 0..2 {
        for order in robot.read(ReadOptions::default().claim_idle(PATIENCE))? {
            let item = order.get("item").cloned().unwrap_or_default();
            println!("robot-2 packs the {item}, left waiting for {:?}", order.idle);
            packers.ack_and_remove([order.id], References::Respect)?;
        }
        println!("{} pending, {} in the stream", packers.info()?.pending, orders.len()?);
        clock.advance(PATIENCE);
    }
    Ok(())
}
