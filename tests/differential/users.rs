//! The test with users: random rules, and what they make of random commands.
//!
//! Only refusals are compared, with the users' descriptions and the log. Other replies are the
//! business of the other tests.

use fastrand::Rng;

use crate::generate::{Generator, Menu};
use crate::grammar::{self, Command};
use crate::pair::Pair;
use crate::run::{Both, MAY_BLOCK};
use crate::settings::Settings;
use crate::support::frame::Frame;
use crate::support::local::{Local, StoreKind};
use crate::support::redis::Redis;
use crate::support::words::{self, Words, listed, parse, spell};
use crate::words;

/// These would change the connection or the server under the test, so they are only tried dry.
const NOT_RUN: &str = "CONFIG|SET DEBUG DISCARD EVAL EVAL_RO EVALSHA EVALSHA_RO EXEC FCALL \
    FCALL_RO FUNCTION|LOAD HELLO MULTI RESET";

const KEYS: &str = "~* ~* allkeys resetkeys resetkeys ~[a-l]* ~[m-z]* ~*1 ~*[^1] ~?0 %R~* %R~* %W~* \
    %R~*[12] %W~*[01] %RW~* %wr~*2 %r~[h-t]* %W~[h-t]* ~ ~absent";
const CHANNELS: &str = "&* allchannels resetchannels resetchannels &a &a* &b &?b &[ab]";
const TOPICS: &str = "a b ab a* ?b * c";
const COMMANDS: &str = "+@all +@all allcommands -@all nocommands +eval +multi +exec +ping -exec \
    +@pubsub +select|0 +SELECT|1 +get|absent +object -object +xinfo -xgroup -sync +arlen";
const USER: &str = "on off nopass resetpass >other <other <p reset clearselectors \
    skip-sanitize-payload sanitize-payload \
    #d9298a10d1b0735837dc4bd85dac641b0f3cef27a47e5d53a54f2f3f5b2fcffa \
    !d9298a10d1b0735837dc4bd85dac641b0f3cef27a47e5d53a54f2f3f5b2fcffa";
const WRONG: &str = "other +other -@other +config|other -select|0 +select| +config|get|a %X~a %~a \
    %RR~a #abc (on) ( ) +";

struct Run<'a> {
    rng: Rng,
    commands: &'a [Command],
    categories: Vec<String>,
    ports: Both<u16>,
    admin: Pair,
    user: Pair,
    subscriber: Pair,
    /// How many commands were allowed, and how many refused.
    verdicts: [usize; 2],
    disconnections: usize,
}

pub fn run(settings: &Settings) {
    let (mut redis, fake) = (Redis::start(), Local::new(StoreKind::Plain, 7).listen());
    let commands = grammar::load(&mut redis.control);
    let ports = Both { ours: fake.port(), theirs: redis.port };
    let [mut admin, user, subscriber] = [(); 3].map(|()| Pair::connect(&ports));
    admin.agree("CONFIG SET proto-max-bulk-len 1048576");
    let mut run = Run {
        rng: Rng::with_seed(settings.seed),
        commands: &commands,
        categories: admin.agree("ACL CAT").items().iter().map(Frame::text).collect(),
        ports,
        admin,
        user,
        subscriber,
        verdicts: [0; 2],
        disconnections: 0,
    };
    let menu = Menu::new(&commands, settings);
    while run.verdicts.iter().sum::<usize>() < settings.commands {
        let episode = Generator::new(&menu, run.rng.u64(..)).episode();
        episode.commands().chunks(12).for_each(|commands| run.round(commands));
        run.admin.agree("FLUSHALL");
    }
    let Run { verdicts: [allowed, refused], disconnections, .. } = run;
    println!("{allowed} allowed, {refused} refused, {disconnections} subscribers disconnected");
    assert!(allowed.min(refused) > settings.commands / 10, "the rules are too one-sided");
}

impl Run<'_> {
    /// Changes the user, and tries some commands.
    fn round(&mut self, commands: &[&Words]) {
        if self.rng.u8(..4) == 0 || self.verdicts == [0; 2] {
            self.start_afresh();
        }
        let change = [parse("ACL SETUSER u"), self.rules()].concat();
        self.admin.agree_on(&change, Frame::clone);
        // The harness shows this beside a failure.
        println!("{}\n{}", spell(&change), self.admin.agree("ACL LIST"));
        self.admin.agree("ACL GETUSER u");
        self.user.agree(&format!("AUTH u {}", ["p", "other", "wrong"][self.rng.usize(..3)]));
        self.subscribe();
        let publish = words![self.pick("PUBLISH SPUBLISH"), self.pick(TOPICS), "hello"];
        for command in commands.iter().copied().chain([&publish]) {
            self.try_command(command);
        }
        let without_client = |entry: &Frame| {
            let fields = entry.items().chunks(2).filter(|field| !field[0].is("client-info"));
            fields.map(<[Frame]>::to_vec).collect::<Vec<_>>()
        };
        let entries = |log: &Frame| Vec::from_iter(log.items().iter().map(without_client));
        self.admin.agree_on(&parse("ACL LOG 15"), entries);
        let totals = |info: &Frame| {
            let text = info.text();
            let lines =
                text.lines().filter(|line| line.starts_with("acl_") && !line.contains("tls"));
            lines.map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(self.admin.agree_on(&parse("INFO stats"), totals).len(), 4);
    }

    fn start_afresh(&mut self) {
        if self.admin.agree("ACL DELUSER u") == Frame::Integer(1) {
            assert_eq!(self.user.agree("PING"), Frame::remark("closed"));
        }
        let grants = ["+@all ~* &*", "+@all &*", "+@all", "+@scripting +@transaction +@pubsub ~*"];
        self.admin.agree(&format!("ACL SETUSER u on >p {}", grants[self.rng.usize(..4)]));
        self.user = self.log_in();
        self.subscriber = self.log_in();
    }

    fn log_in(&mut self) -> Pair {
        let mut pair = Pair::connect(&self.ports);
        pair.agree_on(&parse("HELLO 3 AUTH u p"), refusal);
        pair
    }

    /// Sees whether the subscriber has outlived the change, and has it ask for one more name.
    fn subscribe(&mut self) {
        if self.subscriber.agree("PING") == Frame::remark("closed") {
            self.disconnections += 1;
            self.subscriber = self.log_in();
        }
        let request = words![self.pick("SUBSCRIBE PSUBSCRIBE SSUBSCRIBE"), self.pick(TOPICS)];
        self.subscriber.agree_on(&request, refusal);
    }

    fn try_command(&mut self, command: &Words) {
        let after = |start: &str| [parse(start), command.clone()].concat();
        // Redis makes a guess at the keys of a command whose count of keys is malformed.
        let Both { ours, theirs } = self.admin.send(&after("COMMAND GETKEYS"));
        if ours != theirs {
            assert!(ours.is_error() || ours.items().is_empty(), "{}: {ours}", spell(command));
            return;
        }
        let verdict = self.admin.agree_on(&after("ACL DRYRUN u"), Frame::clone);
        self.verdicts[usize::from(!verdict.is("OK"))] += 1;
        let name = words::name(command);
        let in_script = |function| format!("EVAL \"return redis.{function}(unpack(ARGV))\" 0");
        let sent = match self.rng.u8(..5) {
            0 => {
                self.user.agree_on(&after(&in_script("acl_check_cmd")), Frame::clone);
                return;
            }
            _ if listed(NOT_RUN, &name) => return,
            1 => vec![after(&in_script("pcall"))],
            _ if listed(MAY_BLOCK, &name) => vec![after(&in_script("call"))],
            2 => vec![parse("MULTI"), command.clone(), parse("EXEC")],
            _ => vec![command.clone()],
        };
        for words in sent {
            self.user.agree_on(&words, refusal);
        }
    }

    fn rules(&mut self) -> Words {
        let mut rules = Words::new();
        for _ in 0..self.rng.usize(..5) {
            match self.rng.u8(..100) {
                0..3 => rules.push(self.pick(WRONG)),
                3..10 => rules.push(self.pick(USER)),
                10..25 => {
                    let inner =
                        Words::from_iter((0..self.rng.usize(..5)).map(|_| self.permission()));
                    let whole = [b"(", &inner.join(&b' ')[..], b")"].concat();
                    match self.rng.bool() {
                        true => rules.push(whole),
                        false => rules.extend(whole.split(|&byte| byte == b' ').map(Vec::from)),
                    }
                }
                _ => rules.push(self.permission()),
            }
        }
        rules
    }

    fn permission(&mut self) -> Vec<u8> {
        let sign = if self.rng.u8(..5) < 3 { '+' } else { '-' };
        match self.rng.u8(..10) {
            0..3 => self.pick(KEYS),
            3..5 => self.pick(CHANNELS),
            5 => self.pick(COMMANDS),
            6..8 => format!("{sign}@{}", self.rng.choice(&self.categories).unwrap()).into(),
            _ => {
                let name = &self.rng.choice(self.commands).unwrap().name;
                format!("{sign}{}", name.replace(' ', "|")).into()
            }
        }
    }

    fn pick(&mut self, words: &str) -> Vec<u8> {
        self.rng.choice(Vec::from_iter(words.split_ascii_whitespace())).unwrap().into()
    }
}

/// The error in a reply that comes from access control, if there is one.
fn refusal(reply: &Frame) -> Option<String> {
    let text = reply.text();
    let is_refusal = ["NOPERM", "WRONGPASS", " ACL "].iter().any(|mark| text.contains(mark));
    (reply.is_error() && is_refusal)
        .then_some(text)
        .or_else(|| reply.items().iter().find_map(refusal))
}
