//! A small service whose only difference between one process and a cluster is its URL.
//!
//! ```text
//! cargo run --features client --example outgrow
//! cargo run --features client --example outgrow -- redis://127.0.0.1:7000
//! ```
//!
//! On a server it makes a few keys that start with `keyloft-example:`, and deletes them again.
//! Its cache's keys, which start with `keyloft:{example-cities`, expire.

mod service;

#[tokio::main]
async fn main() -> keyloft::Result<()> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "memory://".into());
    let db = keyloft::Client::connect(url).await?;
    println!("{}", service::demonstrate(db).await?);
    Ok(())
}
