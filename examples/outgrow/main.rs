//! One program that runs embedded, on a Redis server, or on a cluster.
//!
//! ```text
//! cargo run --features redis --example outgrow
//! cargo run --features redis --example outgrow -- redis://127.0.0.1:6379
//! cargo run --features redis --example outgrow -- --cluster redis://127.0.0.1:7000
//! ```
//!
//! On a server it makes a few keys that start with `keyloft-example:`, and deletes them again.

mod logic;

use std::error::Error;

use keyloft::Store;
use redis::Client;
use redis::cluster::ClusterClient;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let report = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => logic::report(&mut Store::new().connect())?,
        ["--cluster", url] => logic::report(&mut ClusterClient::new([url])?.get_connection()?)?,
        [url] if !url.starts_with('-') => logic::report(&mut Client::open(url)?.get_connection()?)?,
        _ => return Err("usage: outgrow [[--cluster] URL]".into()),
    };
    println!("{report}");
    Ok(())
}
