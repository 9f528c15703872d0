//! The test with other versions: a fake that acts as one refuses what the real server refuses.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::PathBuf;

use keyloft::FakeRedis;
use keyloft::fake::Version;

use crate::generate::{Generator, Menu};
use crate::grammar;
use crate::pair::Pair;
use crate::run::{Both, MAY_BLOCK};
use crate::settings::Settings;
use crate::support::frame::Frame;
use crate::support::local::{Local, StoreKind};
use crate::support::redis::Redis;
use crate::support::versions::{cases, has_error};
use crate::support::words::{self, Words, listed, parse, spell};

/// Parts of the errors for a command or an option that a version lacks.
const REFUSALS: [&str; 9] = [
    "unknown command",
    "unknown subcommand",
    "unknown redis command",
    "wrong number of arg",
    "syntax error",
    "invalid stream id",
    "unsupported unit",
    "not allowed from script",
    "not allowed with block",
];

/// A real server, and the fake that acts as it.
struct Twins {
    version: Version,
    ports: Both<u16>,
    pair: Pair,
    /// `None` for Redis 8.8.
    program: Option<PathBuf>,
    _servers: (Redis, FakeRedis),
}

impl Twins {
    fn start(program: Option<PathBuf>) -> Twins {
        let mut redis = program.as_deref().map_or_else(Redis::start, Redis::start_other);
        let hello = redis.control.call("HELLO");
        let field = |name| hello.field(name).expect("a greeting").text();
        let version = format!("{}-{}", field("server"), field("version")).parse().unwrap();
        let fake = Local::new(StoreKind::Tracking, 7).listen_as(version);
        let ports = Both { ours: fake.port(), theirs: redis.port };
        let mut pair = Pair::connect(&ports);
        pair.agree("CONFIG SET proto-max-bulk-len 1048576");
        Twins { version, ports, pair, program, _servers: (redis, fake) }
    }
}

pub fn run(settings: &Settings) {
    let programs = env::var_os("KEYLOFT_OTHER_SERVERS").expect("KEYLOFT_OTHER_SERVERS is set");
    let commands = grammar::load(&mut Redis::start().control);
    let programs = env::split_paths(&programs).map(Some).chain([None]);
    let mut all: Vec<_> = programs.map(Twins::start).collect();
    for version in Version::ALL {
        assert!(all.iter().any(|twins| twins.version == *version), "no server for {version}");
    }
    let lists = Vec::from_iter(all.iter_mut().map(|twins| twins.pair.send(&parse("COMMAND LIST"))));
    let set = |list: &Frame| BTreeSet::from_iter(list.items().iter().map(Frame::text));
    let names = lists.iter().flat_map(|list| set(&list.theirs)).collect();
    let newest = lists.last().expect("Redis 8.8");
    let left_out = &set(&newest.theirs) - &set(&newest.ours);
    let (menu, mut failures) = (Menu::new(&commands, settings), Vec::new());
    for twins in &mut all {
        println!("{}", twins.version);
        twins.check_identity();
        twins.check_commands(&names, &left_out);
        twins.check_settings();
        twins.check_cases();
        failures.extend(twins.check_random_commands(&menu, settings));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

impl Twins {
    /// The patch number may differ from the one that the fake reports.
    fn check_identity(&mut self) {
        let series = |text: &str| text.splitn(3, '.').take(2).collect::<Vec<_>>().join(".");
        let greeting = |hello: &Frame| {
            ["server", "version"].map(|name| hello.field(name).map(|f| series(&f.text())))
        };
        self.pair.agree_on(&parse("HELLO"), greeting);
        self.pair.agree_on(&parse("INFO server"), |info| {
            const FIELDS: &str = "redis_version redis_mode server_name server_mode valkey_version \
                valkey_release_stage";
            let is_wanted =
                |line: &&str| listed(FIELDS, line.split(':').next().unwrap_or_default());
            info.text().lines().filter(is_wanted).map(series).collect::<Vec<_>>()
        });
        for name in ["REDIS_VERSION", "VALKEY_VERSION"] {
            let number = format!("math.floor((redis.{name}_NUM or 0) / 256)");
            let script = format!("EVAL \"return {number} .. ' ' .. tostring(redis.{name})\" 0");
            self.pair.agree_on(&parse(&script), |reply| series(&reply.text()));
        }
    }

    /// `names` has every command of every version, and `left_out` those of Redis 8.8 that keyloft
    /// lacks.
    fn check_commands(&mut self, names: &BTreeSet<String>, left_out: &BTreeSet<String>) {
        for name in names {
            // Redis 6.2 does not list its subcommands, or `QUIT`.
            if self.version == Version::Redis6_2 && (name.contains('|') || name == "quit") {
                self.check_subcommand_by_help(name);
                continue;
            }
            self.pair.agree_on(&parse(&format!("ACL SETUSER u -{name}")), Frame::is_error);
            let Both { ours, theirs } = self.pair.send(&parse(&format!("COMMAND INFO {name}")));
            let [ours, theirs] = [ours, theirs].map(|info| info.items()[0].items().len());
            let is_ok = ours == theirs || ours == 0 && left_out.contains(name);
            assert!(is_ok, "COMMAND INFO {name} has {ours} fields, and should have {theirs}");
        }
    }

    fn check_subcommand_by_help(&mut self, name: &str) {
        let Some((parent, subcommand)) = name.split_once('|') else { return };
        let Both { ours, theirs } = self.pair.send(&parse(&format!("{parent} HELP")));
        let has = |help: &Frame| {
            let is_about = |line: &Frame| {
                line.text()
                    .split(' ')
                    .next()
                    .is_some_and(|word| word.eq_ignore_ascii_case(subcommand))
            };
            help.items().iter().any(is_about)
        };
        // The real help leaves out this older name.
        assert!(!has(&ours) || has(&theirs) || subcommand == "slaves", "{name}");
    }

    fn check_settings(&mut self) {
        let Both { ours, theirs } = self.pair.send(&parse("CONFIG GET *"));
        for name in ours.items().iter().step_by(2) {
            // Redis 6.2 has these too, but does not list them.
            let is_unlisted = name.is("replicaof") || name.is("cluster-config-file");
            assert!(
                is_unlisted || theirs.field(&name.text()).is_some(),
                "the real server has no setting {name}"
            );
        }
    }

    fn check_cases(&mut self) {
        for case in cases() {
            let [ours, theirs] = [self.ports.ours, self.ports.theirs].map(|port| case.play(port));
            assert_eq!(!has_error(&theirs), case.suits(self.version), "{case:?}: {theirs}");
            assert!(ours == theirs || has_error(&ours) && has_error(&theirs), "{case:?}: {ours}");
        }
    }

    /// Sends well-formed commands of Redis 8.8. Returns an example of each that one side refuses
    /// and the other runs.
    fn check_random_commands(&mut self, menu: &Menu, settings: &Settings) -> Vec<String> {
        let (mut seeds, mut failures) = (fastrand::Rng::with_seed(settings.seed), BTreeMap::new());
        let (mut sent, mut refused) = (0, 0);
        while sent < settings.commands {
            self.pair = Pair::connect(&self.ports);
            self.pair.agree("FLUSHALL");
            for command in Generator::new(menu, seeds.u64(..)).well_formed().commands() {
                let Some(Both { ours, theirs }) = self.send(command) else { continue };
                if theirs == Frame::remark("closed") && self.program.is_some() {
                    // An old server's own bug says nothing of what it refuses.
                    println!("the real server did not survive {}", spell(command));
                    *self = Twins::start(self.program.take());
                    break;
                }
                sent += 1;
                refused += usize::from(is_refusal(&theirs));
                if has_error(&ours) == has_error(&theirs) {
                    continue;
                }
                if is_refusal(&theirs) || is_refusal(&ours) && !self.is_about_absent_key(command) {
                    let (version, line) = (self.version, spell(command));
                    let text = format!("{version}> {line}\n  keyloft: {ours}\n  real:    {theirs}");
                    failures.insert(words::name(command), text);
                }
                // The data may differ from here on.
                break;
            }
        }
        println!("{sent} commands, of which {refused} refused");
        failures.into_values().collect()
    }

    /// An old server answers these for an absent key before it reads their options.
    fn is_about_absent_key(&mut self, command: &Words) -> bool {
        listed("BITCOUNT BITPOS GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO", &words::name(command))
            && self.pair.send(&vec!["EXISTS".into(), command[1].clone()]).theirs
                == Frame::Integer(0)
    }

    /// A command that may block goes in a transaction.
    fn send(&mut self, command: &Words) -> Option<Both<Frame>> {
        let name = words::name(command);
        // Old servers overflow on numbers near the ends of 64 bits, and some then crash.
        let is_huge =
            |word: &Vec<u8>| word.split(|c| !c.is_ascii_digit()).any(|run| run.len() > 15);
        if listed("DEBUG DISCARD EXEC MULTI", &name) || command.iter().any(is_huge) {
            return None;
        } else if !listed(MAY_BLOCK, &name) {
            return Some(self.pair.send(command));
        }
        self.pair.agree("MULTI");
        let (queued, ran) = (self.pair.send(command), self.pair.send(&parse("EXEC")));
        let reply = |queued: Frame, ran: Frame| ran.items().first().cloned().unwrap_or(queued);
        Some(Both { ours: reply(queued.ours, ran.ours), theirs: reply(queued.theirs, ran.theirs) })
    }
}

fn is_refusal(reply: &Frame) -> bool {
    let text = reply.text().to_lowercase();
    reply.is_error() && REFUSALS.iter().any(|part| text.contains(part))
}
