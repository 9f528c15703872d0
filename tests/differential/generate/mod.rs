//! Draws episodes: which commands, in what order, on what kind of data.
//!
//! Each episode picks a few groups of commands and a small world of keys and members, so that its
//! commands keep meeting each other's data.

mod lua;
mod mistakes;
mod pools;
mod scripts;
mod streams;
mod syntax;
mod values;

use fastrand::Rng;

pub use self::mistakes::is_safe;
use self::pools::World;
use crate::episode::{Episode, Mode, OUR_PAYLOAD, Step, THEIR_PAYLOAD};
use crate::grammar::Command;
use crate::relax::{is_lexical, is_relaxed};
use crate::settings::Settings;
use crate::support::START_MS;
use crate::support::local::{Local, StoreKind};
use crate::support::words::{self, Words, listed, parse};
use crate::words;

/// The commands that mean little to one connection, or take it over. The test with several
/// connections answers for them.
pub const MULTI_CLIENT: &str = "AUTH MONITOR QUIT FUNCTION|KILL SCRIPT|KILL \
    CLIENT|CACHING CLIENT|GETREDIR CLIENT|INFO CLIENT|KILL CLIENT|LIST CLIENT|PAUSE CLIENT|REPLY \
    CLIENT|TRACKING CLIENT|TRACKINGINFO CLIENT|UNBLOCK CLIENT|UNPAUSE \
    PSUBSCRIBE PUBLISH PUBSUB|CHANNELS PUBSUB|NUMPAT PUBSUB|NUMSUB PUBSUB|SHARDCHANNELS \
    PUBSUB|SHARDNUMSUB PUNSUBSCRIBE SPUBLISH SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE UNSUBSCRIBE";

/// The commands that undo much of what an episode has built, or are slow, and so come seldom.
const SELDOM: &str = "FLUSHALL FLUSHDB SWAPDB SELECT RESET MULTI COMMAND INFO DEL UNLINK MOVE \
    FUNCTION|FLUSH SCRIPT|FLUSH XGROUP|DESTROY";

/// Each group that has a kind of data, and the command that fills a key with it.
const FILLERS: &[(&str, &str)] = &[
    ("string", "SET"),
    ("bitmap", "SETRANGE"),
    ("hyperloglog", "PFADD"),
    ("list", "RPUSH"),
    ("set", "SADD"),
    ("sorted-set", "ZADD"),
    ("geo", "GEOADD"),
    ("hash", "HSET"),
    ("stream", "XADD"),
];

/// The limits at which encodings change, and small values for them.
const LIMITS: &[(&str, &[&str])] = &[
    ("hash-max-listpack-entries", &["0", "3", "6"]),
    ("hash-max-listpack-value", &["2", "8"]),
    ("set-max-intset-entries", &["0", "3", "6"]),
    ("set-max-listpack-entries", &["0", "3", "6"]),
    ("set-max-listpack-value", &["2", "8"]),
    ("zset-max-listpack-entries", &["0", "3", "6"]),
    ("zset-max-listpack-value", &["2", "8"]),
    ("list-max-listpack-size", &["1", "4", "9", "-1"]),
    ("stream-node-max-entries", &["1", "3", "5"]),
    ("hll-sparse-max-bytes", &["0", "40", "200"]),
];

/// The commands that a run may draw.
pub struct Menu<'a> {
    wanted: Vec<&'a Command>,
    allowed: Vec<&'a Command>,
    limits: Vec<(&'static str, &'static [&'static str])>,
    notifies: bool,
}

impl<'a> Menu<'a> {
    pub fn new(commands: &'a [Command], settings: &Settings) -> Menu<'a> {
        let notifies = commands.iter().any(|c| c.name == "PSUBSCRIBE" && c.known);
        let solitary = commands.iter().filter(|command| !listed(MULTI_CLIENT, &command.name));
        let allowed: Vec<_> = solitary.filter(|c| c.known && settings.allows(c)).collect();
        let wanted: Vec<_> = allowed.iter().copied().filter(|c| settings.wants(c)).collect();
        assert!(!wanted.is_empty(), "KEYLOFT_ONLY and KEYLOFT_SKIP leave no command");
        let mut keyloft = Local::new(StoreKind::Plain, 7).connect();
        let mut limits = LIMITS.to_vec();
        limits.retain(|(name, _)| {
            !keyloft.send(&words!["CONFIG", "GET", name])[0].items().is_empty()
        });
        Menu { wanted, allowed, limits, notifies }
    }

    fn find(&self, name: &str) -> Option<&'a Command> {
        self.allowed.iter().copied().find(|command| command.name == name)
    }
}

/// Draws one episode.
pub struct Generator<'a> {
    menu: &'a Menu<'a>,
    rng: Rng,
    /// The groups whose data this episode has.
    groups: Vec<&'static str>,
    world: World,
    streams: streams::Ids,
    scripts: scripts::Loaded,
    now_ms: u64,
    steps: Vec<Step>,
}

impl<'a> Generator<'a> {
    pub fn new(menu: &'a Menu<'a>, seed: u64) -> Generator<'a> {
        let mut rng = Rng::with_seed(seed);
        let world = World::new(&mut rng);
        let (groups, steps) = (Vec::new(), Vec::new());
        let (streams, scripts) = Default::default();
        Generator { menu, rng, groups, world, streams, scripts, now_ms: START_MS, steps }
    }

    pub fn episode(mut self) -> Episode {
        let mode = match self.rng.u8(..10) {
            0 => Mode::LazyExpiry,
            1 | 2 if self.menu.notifies => Mode::Notifying,
            _ => Mode::Plain,
        };
        let mut focus = self.focus();
        if mode == Mode::LazyExpiry && focus.len() > 1 {
            focus.retain(|command| command.name != "DBSIZE");
        }
        self.configure(mode);
        for _ in 0..self.rng.usize(2..8) {
            self.fill();
        }
        for _ in 0..self.rng.usize(20..300) {
            match self.rng.u16(..1000) {
                0..20 => self.advance(),
                20..24 => self.steps.push(Step::Audit),
                24..80 => self.fill(),
                80..95 => self.transaction(&focus),
                95..130 => self.aside(),
                _ => self.draw(&focus),
            }
        }
        self.push_line("DISCARD");
        self.steps.push(Step::Audit);
        Episode { mode, steps: self.steps }
    }

    /// An episode of commands as their grammar has them, with no mistakes and no other steps.
    pub fn well_formed(mut self) -> Episode {
        let focus = self.focus();
        for step in 0..60 {
            if step < 6 || self.chance(10) {
                self.fill();
            } else {
                let command = self.pick(&focus);
                let words = self.spell(command);
                self.push(words);
            }
        }
        Episode { mode: Mode::Plain, steps: self.steps }
    }

    /// Picks the episode's groups, and returns their commands.
    fn focus(&mut self) -> Vec<&'a Command> {
        let menu = self.menu;
        let picked: Vec<_> =
            (0..self.rng.usize(1..4)).map(|_| &self.pick(&menu.wanted).group).collect();
        let available = FILLERS.iter().filter(|(_, filler)| menu.find(filler).is_some());
        let available: Vec<_> = available.map(|(group, _)| *group).collect();
        for group in &picked {
            let own = available.iter().copied().find(|own| own == group);
            let other = self.pick(&available);
            self.groups.push(own.unwrap_or(other));
        }
        menu.wanted.iter().copied().filter(|command| picked.contains(&&command.group)).collect()
    }

    fn configure(&mut self, mode: Mode) {
        if self.chance(50) {
            self.push_line("HELLO 3");
        }
        if self.chance(50) {
            for (name, values) in &self.menu.limits {
                if self.chance(60) {
                    let value = self.pick(values);
                    self.push(words!["CONFIG", "SET", name, value]);
                }
            }
        }
        if self.chance(10) {
            // OBJECT FREQ answers only under this policy.
            self.push_line("CONFIG SET maxmemory-policy allkeys-lfu");
        }
        if mode == Mode::Notifying {
            // `h` comes with `g`, for only `del` excuses the `hexpired` of a hash's last field.
            let classes = self.pick(&["EA", "EA", "KA", "EAn", "EAnoc", "EAm", "KEg$lz", "Egshxt"]);
            self.push(words!["CONFIG", "SET", "notify-keyspace-events", classes]);
        }
    }

    fn advance(&mut self) {
        let ms = self.pick(&[1, 1, 99, 100, 101, 499, 500, 1000, 1000, 1001, 2000]);
        self.now_ms += ms;
        self.steps.push(Step::Advance(ms));
    }

    /// One command of those given, perhaps spoiled, and perhaps sent by way of a script.
    fn draw(&mut self, commands: &[&'a Command]) {
        let mut command = self.pick(commands);
        while listed(SELDOM, &command.name) && self.chance(85) {
            command = self.pick(commands);
        }
        if command.name.ends_with("RESTORE") && self.chance(90) {
            return self.dump_and_restore(command);
        }
        let mut words = self.spell(command);
        if self.chance(15) {
            words = self.spoil(command, words);
        }
        if is_lexical(&words) && !self.world.flat && self.chance(85) {
            // It would level the scores that this episode is about.
            return;
        }
        // In Lua, a RESP3 set of statuses is keyed by tables, so its order depends on addresses.
        let scriptable = command.group != "scripting"
            && !command.name.starts_with("COMMAND")
            && command.name != "COMMAND GETKEYSANDFLAGS"
            && !is_relaxed(&command.name);
        if scriptable && self.menu.wanted.iter().any(|c| c.name == "EVAL") && self.chance(3) {
            words = if is_safe(&words, self.now_ms) { self.in_a_script(words) } else { words };
        }
        self.push(words);
    }

    fn dump_and_restore(&mut self, restore: &Command) {
        let key = self.key("generic");
        self.push(if restore.name == "RESTORE" {
            words!["DUMP", key]
        } else {
            parse("FUNCTION DUMP")
        });
        let mut words = self.spell(restore);
        let payload = words.iter_mut().find(|word| *word == OUR_PAYLOAD.as_bytes());
        if let (Some(payload), true) = (payload, self.chance(50)) {
            *payload = THEIR_PAYLOAD.into();
        }
        self.push(words);
    }

    fn transaction(&mut self, commands: &[&'a Command]) {
        if self.chance(50) {
            let keys = [self.key("generic"), self.key("generic")];
            self.push(words!["WATCH", keys[0], keys[1]]);
            for _ in 0..self.rng.usize(..3) {
                if self.chance(15) { self.advance() } else { self.draw(commands) }
            }
        }
        self.push_line("MULTI");
        for _ in 0..self.rng.usize(..6) {
            self.draw(commands);
        }
        let end = if self.chance(90) { "EXEC" } else { "DISCARD" };
        self.push_line(end);
    }

    /// A command from outside the episode's groups that bears on all of them.
    fn aside(&mut self) {
        let key = self.key("generic");
        let (other, ms) = (self.key("generic"), self.pick(&["100", "1000", "2000", "50000"]));
        let words = match self.rng.u8(..10) {
            0..3 => words!["PEXPIRE", key, ms],
            3..6 => words!["OBJECT", "ENCODING", key],
            6 => words!["COPY", key, other, "REPLACE"],
            7 => words!["DEL", key],
            8 => parse("SELECT 0"),
            _ => parse("EXEC"),
        };
        self.push(words);
    }

    /// Adds data to one key, sometimes just enough to stand on either side of a default limit.
    fn fill(&mut self) {
        let group = self.pick(&self.groups.clone());
        let key = self.own_key(group);
        let filler = FILLERS.iter().find(|filler| filler.0 == group).expect("a filler").1;
        let to_the_limit = self.world.size > 100 && self.chance(40);
        let count =
            if to_the_limit { self.world.size - self.rng.usize(..4) } else { self.rng.usize(1..9) };
        let mut words = words![filler, key];
        match group {
            "stream" => return self.fill_stream(&key, count),
            "string" => words.push(self.value()),
            "bitmap" => words.extend([self.small(0, 40), self.bits(count * 3)]),
            _ => {
                for nth in 0..count {
                    let member = if to_the_limit { self.world.member(nth) } else { self.member() };
                    match group {
                        "sorted-set" => words.extend([self.plain_score(), member]),
                        "geo" => words.extend([self.longitude(), self.latitude(), member]),
                        "hash" if to_the_limit => words.extend([member, self.small(0, 99)]),
                        "hash" => words.extend([member, self.value()]),
                        "list" if to_the_limit => words.push(vec![b'e'; 8192 / count - 2]),
                        "hyperloglog" if to_the_limit => words.extend([0; 3].map(|_| self.bits(4))),
                        _ => words.push(member),
                    }
                }
            }
        }
        self.push(words);
    }

    fn push_line(&mut self, line: &str) {
        self.push(parse(line));
    }

    /// Adds a step, unless it is dangerous or the run leaves its command out.
    fn push(&mut self, words: Words) {
        let name = words::name(&words);
        if is_safe(&words, self.now_ms)
            && (self.menu.find(&name).is_some() || name.contains("NO-SUCH"))
        {
            self.steps.push(Step::Command(words));
        }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// One of some space-separated words.
    fn one_of(&mut self, words: &str) -> Vec<u8> {
        let words: Vec<_> = words.split_ascii_whitespace().collect();
        self.pick(&words).into()
    }
}
