//! Plays an episode to both sides, and keeps every reply.
//!
//! keyloft answers each command at once, while Redis's copy waits in a pipeline. Steps that depend
//! on the data, such as an audit, are therefore planned from keyloft's answers and sent to both.

use std::{mem, thread};

use crate::audit;
use crate::episode::{Episode, Mode, OUR_PAYLOAD, Step, THEIR_PAYLOAD};
use crate::relax::{self, GRACE_MS, Plan};
use crate::support::START_MS;
use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::local::{Local, Session, StoreKind};
use crate::support::redis::{Redis, set_clock};
use crate::support::words::{self, Words, listed, number, parse};
use crate::words;

pub const MAY_BLOCK: &str =
    "BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN WAIT XREAD XREADGROUP";

/// The name of the exchange in which the clocks move.
pub const ADVANCE: &str = "@ADVANCE";

/// Published to Redis's listener, to tell one command's notifications from the next one's.
const MARK: &str = "__key-mark";

/// The same thing from each side.
#[derive(Clone, Default)]
pub struct Both<T> {
    pub ours: T,
    pub theirs: T,
}

/// One command, and what came of it.
pub struct Exchange {
    pub words: Words,
    pub name: String,
    pub role: Role,
    pub replies: Both<Frame>,
    pub events: Both<Vec<Frame>>,
    /// The exchanges that a relaxed comparison of this one consults.
    pub context: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A step of the episode.
    Step,
    /// Added by the test, and compared like a step.
    Probe,
    /// Added by the test, and compared only as another exchange's context.
    Witness,
}

/// The Redis side, which serves one episode after another.
pub struct Oracle {
    redis: Redis,
    client: Client,
    id: i64,
    listener: Client,
    defaults: Words,
}

impl Oracle {
    pub fn start() -> Oracle {
        let mut redis = Redis::start();
        let (client, id) = redis.connect();
        let (mut listener, _) = redis.connect();
        listener.call("PSUBSCRIBE __key*");
        redis.control.call("DEBUG SET-ACTIVE-EXPIRE 0");
        let defaults = present_settings(&mut redis.control);
        Oracle { redis, client, id, listener, defaults }
    }

    pub fn control(&mut self) -> &mut Client {
        &mut self.redis.control
    }

    pub fn play(&mut self, episode: &Episode, store: StoreKind, seed: u64) -> Vec<Exchange> {
        let mut run = Run::new(self, episode.mode, Local::new(store, seed));
        for step in &episode.steps {
            match step {
                Step::Command(words)
                    if store != StoreKind::Tracking && words::name(words) == "OBJECT IDLETIME" => {}
                Step::Command(words) => drop(run.send(words.clone(), Role::Step)),
                Step::Advance(_) | Step::Audit if run.queued.is_some() => {}
                Step::Advance(ms) => run.advance(*ms),
                Step::Audit => run.audit(),
            }
            if run.broken {
                break;
            }
            run.local.validate();
        }
        run.finish()
    }
}

/// The command that undoes whatever an episode may do to the settings.
pub fn present_settings(redis: &mut Client) -> Words {
    let changeable = "*-max-listpack-* *intset* stream-node-* hll-* notify-* maxmemory-policy";
    let settings = redis.call(&format!("CONFIG GET {changeable}"));
    let mut command = parse("CONFIG SET");
    command.extend(settings.items().iter().map(|word| word.bytes().to_vec()));
    command
}

/// What a reply in Redis's pipeline belongs to.
enum Due {
    Exchange(usize),
    Nothing,
}

struct Run<'a> {
    oracle: &'a mut Oracle,
    mode: Mode,
    local: Local,
    session: Session,
    listener: Option<Session>,
    log: Vec<Exchange>,
    due: Vec<Due>,
    /// The exchanges after which a mark was published.
    marked: Vec<usize>,
    /// The commands since MULTI, if one is open.
    queued: Option<Vec<usize>>,
    /// Each EXEC, with the commands that it was given.
    transactions: Vec<(usize, Vec<usize>)>,
    payloads: Both<Vec<u8>>,
    database: usize,
    now_ms: u64,
    /// keyloft panicked or Redis went away.
    broken: bool,
}

impl<'a> Run<'a> {
    fn new(oracle: &'a mut Oracle, mode: Mode, local: Local) -> Run<'a> {
        let listener = (mode == Mode::Notifying).then(|| {
            let mut listener = local.connect();
            listener.send(&parse("PSUBSCRIBE __key*"));
            listener
        });
        let defaults = oracle.defaults.clone();
        let mut run = Run {
            oracle,
            mode,
            session: local.connect(),
            local,
            listener,
            log: Vec::new(),
            due: Vec::new(),
            marked: Vec::new(),
            queued: None,
            transactions: Vec::new(),
            payloads: Both::default(),
            database: 0,
            now_ms: START_MS,
            broken: false,
        };
        let wipe = ["FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH"].map(parse);
        for words in wipe.iter().chain([&defaults, &set_clock(START_MS)]) {
            run.tell_redis(words);
        }
        // With this limit no offset, however wild, makes either side allocate much.
        run.send(parse("CONFIG SET proto-max-bulk-len 1048576"), Role::Probe);
        if mode == Mode::LazyExpiry {
            run.session.send(&parse("DEBUG SET-ACTIVE-EXPIRE 0"));
        }
        run
    }

    fn tell_redis(&mut self, words: &Words) {
        self.oracle.client.queue(words);
        self.due.push(Due::Nothing);
    }

    /// Sends a command to both sides, amid whatever its comparison needs.
    fn send(&mut self, words: Words, role: Role) -> usize {
        let Plan { before, witness, mut repair, repair_on } = relax::plan(&words);
        let mut context: Vec<_> = before.into_iter().map(|w| self.send(w, Role::Probe)).collect();
        let index = self.exchange(words, role);
        self.mark(index);
        if let Some(words) = witness {
            let witness = self.exchange(words, Role::Witness);
            self.mark(witness);
            context.push(witness);
        }
        let ours = &self.log[index].replies.ours;
        let applies = |code: &str| ours.is_error() && ours.bytes().starts_with(code.as_bytes());
        repair.extend(repair_on.and_then(|(code, words)| applies(code).then_some(words)));
        for words in repair {
            self.send(words, Role::Probe);
        }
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
        let ours = self.session.try_send(&words).unwrap_or_else(|| Frame::remark("blocks"));
        self.broken |= self.session.panicked();
        self.oracle.client.queue(&words);
        let index = self.record(words, role, ours);
        self.follow(index);
        let name = &self.log[index].name;
        if listed(MAY_BLOCK, name) {
            self.await_unless_blocked(index);
        } else if name.ends_with("DUMP") {
            self.due.push(Due::Exchange(index));
            self.collect();
            let Both { ours, theirs } = &self.log[index].replies;
            self.payloads = Both { ours: ours.bytes().to_vec(), theirs: theirs.bytes().to_vec() };
        } else {
            self.due.push(Due::Exchange(index));
        }
        index
    }

    fn record(&mut self, words: Words, role: Role, ours: Frame) -> usize {
        let (name, replies) = (words::name(&words), Both { ours, theirs: Frame::Nil });
        let (events, context) = (Both::default(), Vec::new());
        self.log.push(Exchange { words, name, role, replies, events, context });
        self.log.len() - 1
    }

    /// Keeps track of the connection's database and transaction.
    fn follow(&mut self, index: usize) {
        let Exchange { name, replies: Both { ours, .. }, .. } = &self.log[index];
        let mut ran = vec![(index, ours)];
        match (name.as_str(), &mut self.queued) {
            ("MULTI", None) if ours.is("OK") => self.queued = Some(Vec::new()),
            ("DISCARD", _) if ours.is("OK") => self.queued = None,
            ("RESET", _) if ours.is("RESET") => (self.queued, self.database) = (None, 0),
            ("EXEC", Some(queued)) => {
                ran = queued.iter().copied().zip(ours.items()).collect();
                self.transactions.extend(self.queued.take().map(|queued| (index, queued)));
            }
            (_, Some(queued)) if ours.is("QUEUED") => queued.push(index),
            _ => {}
        }
        for (index, reply) in ran {
            let Exchange { name, words, .. } = &self.log[index];
            if name == "SELECT" && reply.is("OK") {
                self.database = words.get(1).and_then(|index| number(index)).unwrap_or(0);
            }
        }
    }

    /// Gives an exchange the notifications that were raised since the last mark.
    fn mark(&mut self, index: usize) {
        if let (Some(listener), None) = (&mut self.listener, &self.queued) {
            self.log[index].events.ours = listener.messages();
            self.marked.push(index);
            self.tell_redis(&words!["PUBLISH", MARK, "next"]);
        }
    }

    fn read(&mut self) -> Frame {
        let reply = if self.oracle_is_broken() { None } else { self.oracle.client.read().ok() };
        reply.unwrap_or_else(|| {
            self.broken = true;
            self.oracle.id = 0;
            Frame::remark("no answer")
        })
    }

    fn oracle_is_broken(&self) -> bool {
        self.oracle.id == 0
    }

    /// Reads the replies that Redis owes.
    fn collect(&mut self) {
        for due in mem::take(&mut self.due) {
            let reply = self.read();
            if let Due::Exchange(index) = due {
                self.log[index].replies.theirs = reply;
            }
        }
    }

    fn await_unless_blocked(&mut self, index: usize) {
        self.collect();
        let mut blocked = false;
        if !self.oracle_is_broken() && self.oracle.client.flush().is_ok() {
            while !blocked && !self.oracle.client.has_input() {
                thread::yield_now();
                blocked = self.oracle.redis.time_out(self.oracle.id);
            }
        }
        let reply = self.read();
        self.log[index].replies.theirs = if blocked { Frame::remark("blocks") } else { reply };
    }

    /// Moves the clocks, and has Redis come across all that keyloft's clock has just removed.
    fn advance(&mut self, ms: u64) {
        let sweep = audit::sweep(&mut self.local.connect(), self.mode, self.now_ms + ms);
        if let Some(listener) = &mut self.listener {
            listener.messages();
        }
        self.now_ms += ms;
        self.local.advance(ms);
        self.tell_redis(&set_clock(self.now_ms + GRACE_MS));
        let index = self.record(words!["@advance", ms.to_string()], Role::Step, Frame::Nil);
        for words in sweep.into_iter().chain([self.reselect()]) {
            self.exchange(words, Role::Probe);
        }
        self.tell_redis(&set_clock(self.now_ms));
        self.mark(index);
    }

    fn audit(&mut self) {
        let queries = audit::queries(&mut self.local.connect(), self.mode);
        if let Some(listener) = &mut self.listener {
            listener.messages();
        }
        for words in queries.into_iter().chain([self.reselect()]) {
            self.send(words, Role::Probe);
        }
    }

    fn reselect(&self) -> Words {
        words!["SELECT", self.database.to_string()]
    }

    fn finish(mut self) -> Vec<Exchange> {
        self.tell_redis(&parse("RESET"));
        self.oracle.client.queue(&parse("ECHO end"));
        self.collect();
        // A command that Redis answers twice would put every later episode out of step.
        if !self.read().is("end") {
            *self.oracle = Oracle::start();
        } else if self.listener.is_some() {
            self.collect_events();
        }
        for (exec, queued) in mem::take(&mut self.transactions) {
            unpack(&mut self.log, exec, &queued);
        }
        self.log
    }

    fn collect_events(&mut self) {
        self.oracle.control().call(&format!("PUBLISH {MARK} end"));
        let (mut marked, mut events) = (self.marked.iter(), Vec::new());
        loop {
            let message = self.oracle.listener.read().expect("a notification");
            match message.items() {
                [.., channel, text] if channel.is(MARK) && text.is("end") => return,
                [.., channel, _] if channel.is(MARK) => {
                    let Some(&index) = marked.next() else { continue };
                    self.log[index].events.theirs = mem::take(&mut events);
                }
                _ => events.push(message),
            }
        }
    }
}

/// Hands EXEC's replies to the commands that were queued, so that each is judged by its rule.
pub fn unpack(log: &mut [Exchange], exec: usize, queued: &[usize]) {
    let Both { ours, theirs } = &mut log[exec].replies;
    let (Frame::List(_, ours), Frame::List(_, theirs)) = (ours, theirs) else { return };
    if ours.len() != queued.len() || theirs.len() != queued.len() {
        return;
    }
    let replies = mem::take(ours).into_iter().zip(mem::take(theirs));
    for (&index, (ours, theirs)) in queued.iter().zip(replies) {
        if log[index].replies.theirs.is("QUEUED") {
            log[index].replies = Both { ours, theirs };
        }
    }
}
