//! Snapshots, payloads and transfers.
//!
//! The tests in `live` are ignored unless asked for. They start servers of their own on loopback,
//! from the programs that these variables name:
//!
//! | Variable | Server |
//! |---|---|
//! | `KEYLOFT_REDIS_SERVER` | Redis 8.8, with `redis-check-rdb` beside it |
//! | `KEYLOFT_REDIS70_SERVER` | Redis 7.0 |
//! | `KEYLOFT_REDIS62_SERVER` | Redis 6.2 |
//! | `KEYLOFT_VALKEY_SERVER` | Valkey 9 |

mod census;
mod damage;
mod data;
#[path = "../support/emulator.rs"]
mod emulator;
mod instant;
mod live;
mod other_writers;
mod released;
mod saving;
mod servers;
mod transfer;

/// Runs a command whose words are separated by spaces.
fn call(connection: &mut dyn redis::ConnectionLike, line: &str) -> redis::Value {
    let words: Vec<_> = line.split(' ').collect();
    let reply = redis::cmd(words[0]).arg(&words[1..]).query(connection);
    reply.unwrap_or_else(|error| panic!("{line}: {error}"))
}
