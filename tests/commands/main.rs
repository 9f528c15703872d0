//! Transcripts recorded from Redis 8.8, replayed through `Connection` with no server.
//!
//! Every `.txt` file in this directory is a transcript. Each case starts on an empty store, whose
//! clock stands still at 1,800,000,000 seconds. It is played on a plain, a tracking and a bounded
//! store, which is validated after every line.
//!
//! ```text
//! ## the-name-of-a-case
//! # A comment.
//! > SET greeting "hello there" PX 1500     a command, spelled as `support::words` describes
//! +OK                                      its reply, spelled as `support::frame` describes
//! @advance 500                             moves the clock on, in milliseconds
//! ~ KEYS *                                 the reply is sorted first, for it has no set order
//! ? RANDOMKEY                              only the reply's types and lengths count
//! 2> PUBLISH news hello                    a command on connection 2; the default is 1
//! 1< ["message", "news", "hello"]          a message that reaches connection 1
//! ```
//!
//! A command that blocks is left to time out, so give it a short timeout.
//!
//! Write only the commands, and let Redis fill in the replies:
//!
//! ```text
//! KEYLOFT_RECORD=tests/commands/list.txt cargo test --test commands -- --ignored redis
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `KEYLOFT_REDIS_SERVER` | The Redis 8.8 program; `redis-server` by default |
//! | `KEYLOFT_RECORD` | Files or directories whose replies Redis rewrites, separated as in `PATH` |
//! | `KEYLOFT_TRANSCRIPTS` | Files or directories to play in place of this one, separated likewise |

mod listing;
mod servers;
#[path = "../support/mod.rs"]
pub mod support;
mod transcript;

use std::env;
use std::ffi::OsString;

use servers::{Embedded, Live};
use support::local::StoreKind;
use transcript::{Case, Server, Transcript};

#[test]
fn keyloft_gives_the_recorded_replies() {
    check_stores(|case| !case.needs("lua") && !case.needs("snapshot") && !case.needs("fake"));
}

#[test]
#[cfg_attr(not(feature = "lua"), ignore = "needs feature lua")]
fn keyloft_gives_the_recorded_replies_to_scripts() {
    check_stores(|case| case.needs("lua") && !case.needs("snapshot"));
}

#[test]
#[cfg_attr(not(all(feature = "lua", feature = "snapshot")), ignore = "needs lua and snapshot")]
fn keyloft_gives_the_recorded_replies_about_payloads() {
    check_stores(|case| case.needs("snapshot"));
}

#[test]
#[cfg_attr(not(feature = "fake"), ignore = "needs feature fake")]
fn keyloft_gives_the_recorded_replies_of_a_server() {
    check_stores(|case| case.needs("fake"));
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_gives_the_recorded_replies() {
    let Some(paths) = env::var_os("KEYLOFT_RECORD") else {
        return check("Redis", Live::new, true, |_| true);
    };
    for mut file in load(&paths) {
        for case in &mut file.cases {
            let mut redis = Live::new();
            for step in &mut case.steps {
                step.replies = step.play(&mut redis);
            }
        }
        file.save();
    }
}

fn load(paths: &OsString) -> Vec<Transcript> {
    let files: Vec<_> = env::split_paths(paths).flat_map(|path| Transcript::load(&path)).collect();
    assert!(files.iter().any(|file| !file.cases.is_empty()), "no cases in {paths:?}");
    files
}

fn check_stores(wanted: fn(&Case) -> bool) {
    for kind in StoreKind::ALL {
        let name = format!("a {kind:?} store");
        check(&name, || Embedded::new(kind), kind == StoreKind::Tracking, wanted);
    }
}

/// Plays each wanted case on a server of its own, and fails with every line that differs.
fn check<S: Server>(
    name: &str,
    start: impl Fn() -> S,
    tracks_idle_time: bool,
    wanted: fn(&Case) -> bool,
) {
    let here = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands");
    let (mut played, mut failures) = (0, Vec::new());
    for file in load(&env::var_os("KEYLOFT_TRANSCRIPTS").unwrap_or_else(|| here.into())) {
        for case in file.cases.iter().filter(|case| wanted(case)) {
            let mut server = start();
            played += 1;
            for step in &case.steps {
                let replies = step.play(&mut server);
                let is_right = match step.reads_idle_time() && !tracks_idle_time {
                    true => replies == [format!("-ERR {}", keyloft::Error::NotTracked)],
                    false => replies == step.replies,
                };
                if !is_right {
                    failures.push(format!(
                        "{}:{} {}\n{}\n  recorded: {}\n  got:      {}",
                        file.path.display(),
                        step.line_number,
                        case.steps[0].line,
                        step.line,
                        step.replies.join(" "),
                        replies.join(" "),
                    ));
                }
            }
        }
    }
    println!("played {played} cases on {name}");
    assert!(
        failures.is_empty(),
        "{} replies differ on {name}:\n\n{}",
        failures.len(),
        failures.join("\n\n")
    );
}
