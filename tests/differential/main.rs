//! Sends the same random commands to keyloft and to a live Redis 8.8, and compares what they do.
//!
//! ```text
//! cargo test --release --all-features --test differential -- --ignored --nocapture
//! ```
//!
//! The test starts a Redis of its own, with a frozen clock, so even times are compared exactly.
//! That takes Linux and a C compiler. [`relax::TABLE`] has all that is not compared exactly. A
//! difference is shrunk and shown as a transcript, in the notation of `tests/commands`.
//!
//! Episodes take turns on a plain, a tracking and a bounded store, which is validated after every
//! step.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `KEYLOFT_REDIS_SERVER` | The Redis 8.8 program; `redis-server` by default |
//! | `KEYLOFT_OTHER_SERVERS` | The programs of the other versions, separated as in `PATH` |
//! | `KEYLOFT_SEED` | The seed; 1 by default. `.ci/run` takes it from the commit. |
//! | `KEYLOFT_COMMANDS` | How many commands to draw |
//! | `KEYLOFT_ONLY` | Groups or commands to draw from, such as `sorted-set,geo,sort,xinfo\|groups` |
//! | `KEYLOFT_SKIP` | Groups or commands to leave out |
//! | `KEYLOFT_DIFFERENCES` | How many kinds of difference end the run; 12 by default |

mod audit;
mod cluster;
mod compare;
mod episode;
mod generate;
mod grammar;
mod multi;
mod pair;
mod relax;
mod report;
mod run;
mod settings;
mod shrink;
mod single;
#[path = "../support/mod.rs"]
pub mod support;
mod users;
mod versions;

use settings::Settings;

#[test]
#[ignore = "needs redis-server 8.8"]
fn one_connection_cannot_tell_keyloft_from_redis() {
    run("one_connection", 120_000, single::run);
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn several_connections_cannot_tell_keyloft_from_redis() {
    run("several_connections", 15_000, multi::run);
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn users_are_refused_what_redis_refuses_them() {
    run("users", 10_000, users::run);
}

#[test]
#[ignore = "needs every version's server"]
fn other_versions_refuse_what_the_real_ones_refuse() {
    run("other_versions", 4_000, versions::run);
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn a_cluster_client_cannot_tell_keyloft_from_redis() {
    run("a_cluster_client", 60_000, cluster::run_every_command);
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn replicas_and_migrations_are_as_in_redis() {
    run("replicas_and_migrations", 15_000, cluster::run_routing);
}

fn run(test: &str, default_commands: usize, compare: fn(&Settings)) {
    let settings = Settings::from_env(default_commands);
    // The harness shows this beside any failure, a panic in the store too.
    println!("To repeat this run: {}", settings.command_line(test));
    compare(&settings);
}
