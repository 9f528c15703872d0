//! `Cache`, as a service uses it. These tests need no feature, and `.ci/sanitize cache` runs them
//! under the sanitizers.

mod bounds;
mod dropping;
mod expiry;
#[cfg(feature = "serde")]
mod files;
mod histories;
mod invalidation;
mod listener;
mod loading;
mod loads;
#[cfg(feature = "metrics")]
mod metrics;
mod mishaps;
mod model;
mod service;
mod support;
