//! The episodes of the test with one connection, played by a client that follows `MOVED`.
//!
//! Most keys get a hash tag, so that commands on several keys both succeed and fail. Time stands
//! still.

use std::collections::HashSet;
use std::mem;

use fastrand::Rng;

use super::pair::{Pair, moved_to};
use crate::compare::differences;
use crate::episode::{Episode, Mode, OUR_PAYLOAD, Step, THEIR_PAYLOAD};
use crate::generate::{Generator, MULTI_CLIENT, Menu, is_safe};
use crate::relax::{self, Plan};
use crate::report::{Report, brief, contrast};
use crate::run::{Both, Exchange, Role, present_settings, unpack};
use crate::settings::Settings;
use crate::support::START_MS;
use crate::support::cluster::Cluster;
use crate::support::frame::Frame;
use crate::support::local::{Local, StoreKind};
use crate::support::words::{self, Words, listed, number, parse, spell};
use crate::{audit, grammar, words};

/// The tags of the keys that end in 1, 2 and 3. `b` and `f` are on one node.
const TAGS: [[&str; 3]; 5] = [
    ["{b}", "{b}", "{b}"],
    ["{c}", "{c}", "{c}"],
    ["{b}", "{b}", "{f}"],
    ["{a}", "{a}", "{c}"],
    ["", "", ""],
];

pub fn run(settings: &Settings) {
    let mut real = Cluster::start_frozen(0);
    let commands = grammar::load(&mut real.nodes[0].control);
    let read_only = commands.iter().filter(|c| c.read_only).map(|c| c.name.clone()).collect();
    let defaults = spell(&present_settings(&mut real.nodes[0].control));
    let (menu, mut rng) = (Menu::new(&commands, settings), Rng::with_seed(settings.seed));
    let (mut report, mut refusals) = (Report::default(), HashSet::new());
    while report.commands < settings.commands && report.distinct() < settings.differences {
        for node in &mut real.nodes {
            let wipe = ["FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH", &defaults];
            wipe.iter().for_each(|line| _ = node.control.call(line));
        }
        let episode = Generator::new(&menu, rng.u64(..)).episode();
        let log = play(&real, episode, &mut rng);
        report.compared += log.len();
        for step in log.iter().filter(|step| step.role == Role::Step) {
            report.count(&step.name, &step.replies.ours, &step.replies.theirs);
            refusals.extend(step.replies.ours.text().split(' ').next().map(String::from));
        }
        for difference in differences(&log, &read_only) {
            report.note(difference.signature, || transcript(&log[..=difference.index]));
        }
    }
    let never_succeeds = format!("MOVE SWAPDB {MULTI_CLIENT}");
    let scope = commands.iter().filter(|c| settings.wants(c) && !listed(&never_succeeds, &c.name));
    report.conclude(&scope.map(|command| command.name.as_str()).collect());
    assert!(refusals.contains("MOVED") && refusals.contains("CROSSSLOT"));
}

/// The last steps up to a difference, with Redis's replies.
fn transcript(log: &[Exchange]) -> String {
    let (Exchange { words, replies, events, .. }, earlier) = log.split_last().expect("a step");
    let steps: Vec<_> = earlier.iter().filter(|step| step.role == Role::Step).collect();
    let lines = steps[steps.len().saturating_sub(8)..]
        .iter()
        .map(|step| format!("> {}\n{}\n", brief(spell(&step.words)), brief(&step.replies.theirs)));
    let mut text = lines.collect::<String>() + &format!("> {}\n", brief(spell(words)));
    text += &contrast(&replies.ours.to_string(), &replies.theirs.to_string());
    if events.ours != events.theirs {
        let [ours, theirs] = [&events.ours, &events.theirs]
            .map(|events| events.iter().map(Frame::to_string).collect::<String>());
        text += &contrast(&ours, &theirs);
    }
    text
}

fn play(real: &Cluster, episode: Episode, rng: &mut Rng) -> Vec<Exchange> {
    let local = Local::new(StoreKind::Tracking, rng.u64(..));
    let fake = local.listen_as_cluster(0);
    let ports = Both {
        ours: fake.nodes().iter().map(|node| node.port()).collect(),
        theirs: real.nodes.iter().map(|node| node.port).collect(),
    };
    let connect = |node| Pair::connect(&ports, node);
    let mut run = Run {
        nodes: (0..3).map(connect).collect(),
        listeners: (0..3).filter(|_| episode.mode == Mode::Notifying).map(connect).collect(),
        at: rng.usize(..3),
        ..Run::default()
    };
    run.listeners.iter_mut().for_each(|listener| _ = listener.send(&parse("PSUBSCRIBE __key*")));
    // With this limit no offset, however wild, makes either side allocate much.
    run.send_to_all(&parse("CONFIG SET proto-max-bulk-len 1048576"), Role::Probe);
    let tags = TAGS[rng.usize(..TAGS.len())];
    for step in episode.steps {
        match step {
            Step::Command(words) if is_safe(&words, START_MS) && !has_doubtful_keys(&words) => {
                run.step(tag(words, tags, rng))
            }
            Step::Audit if run.queued.is_none() => run.audit(&local),
            _ => {}
        }
    }
    local.validate();
    for (exec, queued) in run.transactions {
        unpack(&mut run.log, exec, &queued);
    }
    run.log
}

/// Whether the two sides are known to find other keys in the command.
fn has_doubtful_keys(words: &[Vec<u8>]) -> bool {
    let is_wrapped = words.len() > 3 && words[1].ends_with(b"(unpack(ARGV))");
    let words = if is_wrapped { &words[3..] } else { words };
    // Redis makes what it can of a count such as `2.99`, though the command then refuses it.
    let is_malformed = |at: usize| {
        let is_plain = |count: &Vec<u8>| {
            number::<i32>(count).is_some_and(|n| *count == n.to_string().as_bytes())
        };
        words.get(at).is_some_and(|count| !is_plain(count))
    };
    match words::name(words).as_str() {
        "LMPOP" | "SINTERCARD" | "ZDIFF" | "ZINTER" | "ZINTERCARD" | "ZMPOP" | "ZUNION" => {
            is_malformed(1)
        }
        "BLMPOP" | "BZMPOP" | "ZDIFFSTORE" | "ZINTERSTORE" | "ZUNIONSTORE" => is_malformed(2),
        name if name.starts_with("EVAL") || name.starts_with("FCALL") => is_malformed(2),
        // In a script, Redis finds no keys in `MSETEX`, nor in an `XREAD` that makes no sense.
        "MSETEX" | "XREAD" | "XREADGROUP" => is_wrapped,
        _ => false,
    }
}

fn tag(mut words: Words, tags: [&str; 3], rng: &mut Rng) -> Words {
    let is_sort = words::name(&words).starts_with("SORT");
    for word in &mut words[1..] {
        let tag = match word[..] {
            [letter, digit @ b'1'..=b'3'] if b"sbpltzghx".contains(&letter) => {
                tags[usize::from(digit - b'1')]
            }
            _ if is_sort && word.contains(&b'*') && rng.u8(..4) > 0 => tags[0],
            _ => "",
        };
        word.splice(..0, tag.bytes());
    }
    words
}

#[derive(Default)]
struct Run {
    nodes: Vec<Pair>,
    /// One on each node, if the episode has notifications.
    listeners: Vec<Pair>,
    /// The node that the client is talking to.
    at: usize,
    log: Vec<Exchange>,
    /// The commands since MULTI, if one is open.
    queued: Option<Vec<usize>>,
    /// Each EXEC, with the commands that it was given.
    transactions: Vec<(usize, Vec<usize>)>,
    payloads: Both<Vec<u8>>,
}

impl Run {
    fn step(&mut self, words: Words) {
        match words::name(&words).as_str() {
            // keyloft's nodes share the settings of their store, so all of Redis's must get them.
            "CONFIG SET" if self.queued.is_some() => {}
            "CONFIG SET" | "HELLO" if self.queued.is_none() => self.send_to_all(&words, Role::Step),
            _ => self.follow(words, Role::Step),
        }
    }

    fn send_to_all(&mut self, words: &Words, role: Role) {
        for _ in 0..self.nodes.len() {
            self.at = (self.at + 1) % self.nodes.len();
            self.send(words.clone(), role);
        }
    }

    fn follow(&mut self, words: Words, role: Role) {
        let index = self.send(words.clone(), role);
        if let Some(node) =
            moved_to(&self.log[index].replies.theirs).filter(|_| self.queued.is_none())
        {
            self.at = node;
            self.send(words, role);
        }
    }

    fn audit(&mut self, local: &Local) {
        let queries = audit::queries(&mut local.connect(), Mode::Plain);
        self.listeners.iter_mut().for_each(|listener| _ = listener.messages());
        self.send_to_all(&parse("KEYS *"), Role::Probe);
        self.send_to_all(&parse("DBSIZE"), Role::Probe);
        for words in queries {
            if !listed("SELECT KEYS DBSIZE", &words::name(&words)) {
                self.follow(words, Role::Probe);
            }
        }
    }

    /// Sends a command to the present node, amid whatever its comparison needs.
    fn send(&mut self, words: Words, role: Role) -> usize {
        let Plan { before, witness, mut repair, repair_on } = relax::plan(&words);
        let in_slot = |mut probe: Words| {
            for word in probe.iter_mut().filter(|word| *word == b"unpopped") {
                *word = neighbour(&words[1]);
            }
            probe
        };
        let mut context: Vec<_> =
            before.into_iter().map(|probe| self.send(in_slot(probe), Role::Probe)).collect();
        let index = self.exchange(words.clone(), role);
        context.extend(witness.map(|words| self.exchange(words, Role::Witness)));
        let ours = &self.log[index].replies.ours;
        let applies = |code: &str| ours.is_error() && ours.bytes().starts_with(code.as_bytes());
        repair.extend(repair_on.and_then(|(code, words)| applies(code).then_some(words)));
        repair.into_iter().for_each(|probe| _ = self.send(in_slot(probe), Role::Probe));
        self.log[index].context = context;
        index
    }

    fn exchange(&mut self, mut words: Words, role: Role) -> usize {
        for word in &mut words {
            if word == OUR_PAYLOAD.as_bytes() {
                word.clone_from(&self.payloads.ours);
            } else if word == THEIR_PAYLOAD.as_bytes() {
                word.clone_from(&self.payloads.theirs);
            }
        }
        let (name, index) = (words::name(&words), self.log.len());
        let replies = self.nodes[self.at].send(&words);
        let Both { ours, theirs } = &replies;
        match (name.as_str(), &mut self.queued) {
            ("MULTI", None) if ours.is("OK") => self.queued = Some(Vec::new()),
            ("DISCARD" | "RESET", _) if !ours.is_error() => self.queued = None,
            ("EXEC", Some(queued)) => {
                self.transactions.push((index, mem::take(queued)));
                self.queued = None;
            }
            (_, Some(queued)) if ours.is("QUEUED") => queued.push(index),
            ("DUMP" | "FUNCTION DUMP", _) => {
                self.payloads = Both { ours: ours.bytes().into(), theirs: theirs.bytes().into() };
            }
            _ => {}
        }
        // Which node told of an event is part of what is compared.
        let mut events = Both::<Vec<Frame>>::default();
        for (node, listener) in self.listeners.iter_mut().enumerate() {
            let Both { ours, theirs } = listener.messages();
            for (all, new) in [(&mut events.ours, ours), (&mut events.theirs, theirs)] {
                all.extend(new.into_iter().map(|event| from_node(node, event)));
            }
        }
        self.log.push(Exchange { words, name, role, replies, events, context: Vec::new() });
        index
    }
}

fn from_node(node: usize, mut message: Frame) -> Frame {
    if let Frame::List(_, items) = &mut message {
        items[0] = Frame::Integer(node as i64);
    }
    message
}

/// Another key in the same slot.
fn neighbour(key: &[u8]) -> Vec<u8> {
    let slot = keyloft::fake::key_slot(key);
    let tagged = [words![key, "-2"].concat(), words!["{", key, "}"].concat()];
    let mut names = tagged.into_iter().chain((0..).map(|number| format!("{number}").into()));
    names.find(|name| keyloft::fake::key_slot(name) == slot).expect("every slot has a number")
}
