//! What makes a store a cache: bounds, loaders, a listener and statistics.

mod bounds;
mod invalidate;
mod listener;
mod load;
#[cfg(feature = "metrics")]
mod metrics;
mod stats;

pub use self::listener::Removal;
pub use self::load::Loaded;
pub use self::stats::Stats;
