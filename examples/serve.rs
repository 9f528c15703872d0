//! Runs a fake Redis until it is killed, for redis-cli and for clients in other languages.
//!
//! ```text
//! cargo run --release --features fake --example serve -- 6380
//! ```

use std::process::ExitCode;
use std::{env, thread};

use keyloft::FakeRedis;

fn main() -> ExitCode {
    let mut args = env::args_os().skip(1).map(|arg| arg.to_str()?.parse::<u16>().ok());
    let (Some(Some(port)), None) = (args.next(), args.next()) else {
        eprintln!("usage: serve PORT\n\nListens on 127.0.0.1. Port 0 takes any that is free.");
        return ExitCode::from(2);
    };
    // Nothing here could read the command log.
    match FakeRedis::builder().port(port).log_capacity(0).try_start() {
        Ok(fake) => {
            println!("{}", fake.url());
            loop {
                thread::park();
            }
        }
        Err(error) => {
            eprintln!("serve: cannot listen on port {port}: {error}");
            ExitCode::FAILURE
        }
    }
}
