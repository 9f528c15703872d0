//! Every way in which the comparison is less than exact, each with its reason.

mod geo;
mod inbox;
mod server;

use crate::run::{ADVANCE, Both};
use crate::support::frame::Frame;
use crate::support::words::{self, Words, has, listed, number};
use crate::words;

/// A rule for the commands whose replies may differ from Redis's.
pub struct Relaxation {
    commands: &'static str,
    /// The commands to send around this one.
    plan: fn(&Words) -> Plan,
    /// Whether two different replies are both right.
    agree: fn(&Evidence) -> bool,
}

const fn relax(
    commands: &'static str,
    plan: fn(&Words) -> Plan,
    agree: fn(&Evidence) -> bool,
) -> Relaxation {
    Relaxation { commands, plan, agree }
}

/// All the relaxations. Any other reply, and any error but the one named here, has to be Redis's to
/// the byte.
pub const TABLE: &[Relaxation] = &[
    // Order: a hash table's depends on its hash function. Small encodings keep Redis's order.
    relax("KEYS CONFIG|GET", alone, any_order),
    relax("FUNCTION|LIST", alone, |e| by_name(e.ours) == by_name(e.theirs)),
    relax("PUBSUB|CHANNELS PUBSUB|SHARDCHANNELS", alone, any_order),
    relax("HGETALL HKEYS HVALS SMEMBERS SINTER SUNION SDIFF", encodings, any_order_from_a_table),
    // Order: of several libraries that are already there, the error names the first in a table.
    relax("FUNCTION|RESTORE", alone, |e| names_a_clash(e.ours) && names_a_clash(e.theirs)),
    // Order: a client's patterns, channels and tracked keys are in tables too.
    relax(INBOX, alone, inbox::same_messages),
    // Order: the replies are exact, but a small set that is filled from a table inherits its order.
    relax(SET_STORES, encodings, exact),
    // Order: a page of a table is any part of the whole, and its cursor is the table's own.
    relax("SCAN HSCAN SSCAN ZSCAN", whole_scan, page_of_the_whole),
    // Order: unsorted, a table comes in its own order; ties under BY and ALPHA fall as qsort likes.
    relax("SORT SORT_RO", sort_weights, sorted_alike),
    // Order: with COUNT, places that are equally far fall as Redis's partial sort likes.
    relax("GEOSEARCH GEOSEARCHSTORE GEORADIUS GEORADIUS_RO", geo::places, geo::same_distances),
    relax("GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO", geo::places, geo::same_distances),
    // Randomness: among unequal scores, a range by member depends on the skiplist's random levels.
    // The scores are made equal first.
    relax(
        "ZLEXCOUNT ZRANGEBYLEX ZREVRANGEBYLEX ZREMRANGEBYLEX ZRANGE ZRANGESTORE",
        level_scores,
        exact,
    ),
    // Randomness: as many picks as Redis's, all members, and distinct unless the count is negative.
    relax("RANDOMKEY SRANDMEMBER HRANDFIELD ZRANDMEMBER", population, picked_from_it),
    // Randomness: as above, and exactly the picks are gone. Both sides then get them back.
    relax("SPOP", pop_and_restore, popped_from_it),
    // Time: a clock jump removes keys and fields in any order; see `events_agree`.
    // And keyloft's are gone at their deadline, Redis's a millisecond later; see `GRACE_MS`.
    relax(ADVANCE, alone, exact),
    // Lookups: Redis raises `keymiss` each time it looks, also in a command that it then refuses.
    // So a key's misses count once, and not at all beside an error; see `events_agree`.
    // Time: Redis reads idle time off a clock that only its cron winds, and counts hits by chance.
    relax("OBJECT|IDLETIME OBJECT|FREQ", alone, same_outline),
    // Allocator: how long a string Redis embeds depends on the size of its key and header.
    // And a list that shrinks stays a quicklist there until its nodes happen to be down to one.
    // So does a list that SORT stores, if it is within a few bytes of the limit.
    // Order: with a low limit on intsets, a set that is filled from a table outgrows it or not,
    // as integers or words come first.
    // Format: Redis restores a plain list of more members than that limit as a table. keyloft dumps
    // a listpack in that form, and so has to restore it as one.
    relax("OBJECT|ENCODING", string_length, |e| {
        embedded_or_not(e)
            || packed_sooner(e)
            || filled_otherwise(e)
            || restored_packed(e)
            || restored_unpacked(e)
    }),
    // Allocator: a transaction's queue shares a value with the key that it was written to.
    relax("OBJECT|REFCOUNT", alone, same_outline),
    // Format: in RESP3 Redis prints all the digits of 80 bits, and `Reply::Double` holds 64.
    relax("INCREX", alone, same_doubles),
    // Allocator: bytes of memory, and the nodes of Redis's radix tree.
    // Time: Redis measures an expired key until its cron or a lookup removes it, so one comes first.
    relax("MEMORY|USAGE", look_up, same_outline),
    relax("XINFO|STREAM", alone, |e| equal_but_for(e, &["radix-tree-nodes"])),
    // Format: a value has many right payloads. Each side's are restored into both.
    relax("DUMP FUNCTION|DUMP", alone, same_outline),
    // Atomicity: when PFADD comes upon damage, Redis keeps the elements before; keyloft keeps none.
    relax("PFADD", drop_if_damaged, exact),
    // Identity: client ids, modules and the server's figures are its own.
    relax("CLIENT|ID", alone, same_outline),
    relax("ROLE", alone, |e| same_outline(e) && e.ours.items()[0] == e.theirs.items()[0]),
    relax("HELLO", alone, |e| equal_but_for(e, &["id", "modules"])),
    relax("CLIENT|INFO CLIENT|LIST", alone, inbox::same_clients),
    // Scope: keyloft has fewer commands and figures than Redis.
    relax("COMMAND|COUNT", alone, same_outline),
    relax("COMMAND COMMAND|INFO", alone, server::fewer_commands),
    relax("COMMAND|LIST", server::every_name, server::fewer_names),
    relax("INFO", alone, server::fewer_fields),
];

/// How far Redis's clock runs ahead while it drops what has expired.
pub const GRACE_MS: u64 = 1;

/// The name under which all that one client receives in a step is compared.
pub const INBOX: &str = "@INBOX";

const SET_STORES: &str = "SINTERSTORE SUNIONSTORE SDIFFSTORE";

/// The commands that go around one whose comparison is relaxed.
#[derive(Default)]
pub struct Plan {
    /// Sent first, and compared by their own rules.
    pub before: Vec<Words>,
    /// Sent next after the command. Only the command's rule looks at its replies.
    pub witness: Option<Words>,
    /// Sent last, to bring the two sides' data back in step.
    pub repair: Vec<Words>,
    /// Added to the repair if keyloft's reply is an error with this code.
    pub repair_on: Option<(&'static str, Words)>,
}

/// What a rule has to go on.
pub struct Evidence<'a> {
    pub name: &'a str,
    pub words: &'a Words,
    pub ours: &'a Frame,
    pub theirs: &'a Frame,
    /// The replies to the plan's `before`, and then to its `witness`.
    pub context: Vec<&'a Both<Frame>>,
    pub witnessed: bool,
    pub history: History,
}

impl<'a> Evidence<'a> {
    /// Two replies, and nothing about what led to them.
    pub fn bare(name: &'a str, ours: &'a Frame, theirs: &'a Frame) -> Evidence<'a> {
        const NONE: &Words = &Vec::new();
        Evidence {
            name,
            words: NONE,
            ours,
            theirs,
            context: Vec::new(),
            witnessed: false,
            history: History::default(),
        }
    }
}

/// What earlier commands of the episode may have done.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// A small set has taken its order from a table.
    scrambled: bool,
    /// A list has lost elements or bytes, or was stored by SORT.
    shrunk: bool,
    /// The limit on intsets has been lowered.
    small_intsets: bool,
    /// A set has been restored from a plain list of its members.
    plain_set: bool,
    /// A limit on the length of a listpack's elements has been changed.
    new_value_limit: bool,
    /// Something has been restored since.
    restored_under_it: bool,
    /// The longest name that a value has been renamed or copied from. It keeps its encoding.
    longest_source: usize,
}

impl History {
    pub fn after(e: &Evidence) -> History {
        const PLAIN_SET: u8 = 2;
        const SHRINKERS: &str = "LPOP RPOP LMPOP LMOVE RPOPLPUSH LREM LTRIM LSET \
            BLPOP BRPOP BLMPOP BLMOVE BRPOPLPUSH SORT EVAL";
        History {
            scrambled: e.history.scrambled || (listed(SET_STORES, e.name) && reads_a_table(e)),
            shrunk: e.history.shrunk || listed(SHRINKERS, e.name),
            small_intsets: e.history.small_intsets
                || (e.name == "CONFIG SET" && has(e.words, "set-max-intset-entries")),
            new_value_limit: e.history.new_value_limit
                || (e.name == "CONFIG SET" && e.words.iter().any(|word| word.ends_with(b"-value"))),
            restored_under_it: e.history.restored_under_it
                || (e.name == "RESTORE" && e.history.new_value_limit),
            longest_source: match e.words.get(1) {
                Some(source) if listed("RENAME RENAMENX COPY", e.name) => {
                    e.history.longest_source.max(source.len())
                }
                _ => e.history.longest_source,
            },
            plain_set: e.history.plain_set
                || (e.name == "RESTORE"
                    && e.words.get(3).is_some_and(|payload| payload.starts_with(&[PLAIN_SET]))),
        }
    }
}

fn rule(name: &str) -> Option<&'static Relaxation> {
    TABLE.iter().find(|rule| listed(rule.commands, name))
}

pub fn is_relaxed(name: &str) -> bool {
    rule(name).is_some()
}

pub fn plan(words: &Words) -> Plan {
    rule(&words::name(words)).map_or_else(Plan::default, |rule| (rule.plan)(words))
}

pub fn agree(e: &Evidence) -> bool {
    let refused = e.ours.is_error() || e.theirs.is_error();
    if (refused && e.name != "FUNCTION RESTORE") || e.theirs.is("QUEUED") {
        return exact(e);
    }
    // Equal replies say nothing of a witness, which only the rule looks at.
    (exact(e) && !e.witnessed) || rule(e.name).is_some_and(|rule| (rule.agree)(e))
}

/// Whether the notifications agree.
pub fn events_agree(e: &Evidence, events: &Both<Vec<Frame>>) -> bool {
    let is_miss = |event: &Frame| event.items().iter().any(|x| x.bytes().ends_with(b"keymiss"));
    let [(our_misses, ours), (their_misses, theirs)] = [&events.ours, &events.theirs]
        .map(|events| events.iter().cloned().partition::<Vec<_>, _>(is_miss));
    let may_be_refused = e.theirs.is_error() || listed("EXEC EVAL EVAL_RO", e.name);
    // In a clock jump, Redis still finds a hash whose last field is due, and only then removes it.
    let may_miss_more = e.name == ADVANCE;
    let same_misses =
        (may_miss_more || within(&our_misses, &their_misses)) && within(&their_misses, &our_misses);
    // Ties under BY and ALPHA fall as qsort likes, so LIMIT may pick another element to look up.
    let may_pick_another = listed("SORT SORT_RO", e.name)
        && ["BY", "ALPHA", "LIMIT", "GET"].iter().all(|word| has(e.words, word));
    (same_misses || may_be_refused || may_pick_another) && same_changes(e.name, &ours, &theirs)
}

/// Those of a clock jump count once each, in any order, since Redis raises them as the test touches
/// each key and field; and for a hash's last field it then raises `del` without `hexpired`.
fn same_changes(name: &str, ours: &[Frame], theirs: &[Frame]) -> bool {
    /// The key, or the key's channel, if the message is of this event.
    fn key_of<'a>(message: &'a Frame, event: &str) -> Option<&'a Frame> {
        let [.., channel, body] = message.items() else { return None };
        match channel.bytes().starts_with(b"__keyspace") {
            true => body.is(event).then_some(channel),
            false => channel.bytes().ends_with(format!(":{event}").as_bytes()).then_some(body),
        }
    }
    let is_deleted = |key| theirs.iter().any(|other| key_of(other, "del") == Some(key));
    let is_expected =
        |message| theirs.contains(message) || key_of(message, "hexpired").is_some_and(is_deleted);
    ours == theirs || (name == ADVANCE && ours.iter().all(is_expected) && within(theirs, ours))
}

fn alone(_: &Words) -> Plan {
    Plan::default()
}

fn preceded_by(before: impl IntoIterator<Item = Words>) -> Plan {
    Plan { before: before.into_iter().collect(), ..Plan::default() }
}

fn look_up(words: &Words) -> Plan {
    preceded_by(words.get(2).map(|key| words!["EXISTS", key]))
}

fn drop_if_damaged(words: &Words) -> Plan {
    let repair_on = (words.len() > 3).then(|| ("INVALIDOBJ", words!["DEL", words[1]]));
    Plan { repair_on, ..Plan::default() }
}

fn encoding(key: &[u8]) -> Words {
    words!["OBJECT", "ENCODING", key]
}

fn exact(e: &Evidence) -> bool {
    e.ours == e.theirs
}

fn same_outline(e: &Evidence) -> bool {
    e.ours.outline() == e.theirs.outline()
}

fn same_doubles(e: &Evidence) -> bool {
    let doubles = |reply: &Frame| -> Option<Vec<f64>> {
        let double = |item: &Frame| match item {
            Frame::Double(digits) => number(digits),
            _ => None,
        };
        reply.items().iter().map(double).collect()
    };
    doubles(e.ours).is_some_and(|ours| ours.len() == 2 && Some(ours) == doubles(e.theirs))
}

fn within<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    part.iter().all(|item| whole.contains(item))
}

fn distinct<T: Ord>(mut items: Vec<T>) -> bool {
    items.sort_unstable();
    items.windows(2).all(|pair| pair[0] != pair[1])
}

fn equal_but_for(e: &Evidence, fields: &[&str]) -> bool {
    let blanked = |reply: &Frame| {
        let mut reply = reply.clone();
        if let Frame::List(_, items) = &mut reply {
            let loose = |pair: &&mut [Frame]| fields.iter().any(|field| pair[0].is(field));
            items.chunks_exact_mut(2).filter(loose).for_each(|pair| pair[1] = Frame::Nil);
        }
        reply
    };
    blanked(e.ours) == blanked(e.theirs)
}

fn any_order(e: &Evidence) -> bool {
    let width = if listed("HGETALL CONFIG|GET", e.name) { 2 } else { 1 };
    e.ours.sorted(width) == e.theirs.sorted(width)
}

/// Sorts the libraries, and the functions in each: the lists whose elements are all lists.
fn by_name(reply: &Frame) -> Frame {
    let Frame::List(shape, items) = reply else { return reply.clone() };
    let list = Frame::List(*shape, items.iter().map(by_name).collect());
    if items.iter().all(|item| matches!(item, Frame::List(..))) { list.sorted(1) } else { list }
}

fn names_a_clash(reply: &Frame) -> bool {
    reply.bytes().starts_with(b"ERR Library ") && reply.bytes().ends_with(b" already exists")
}

fn encodings(words: &Words) -> Plan {
    let first = if listed(SET_STORES, &words::name(words)) { 2 } else { 1 };
    preceded_by(words.iter().skip(first).map(|key| encoding(key)))
}

fn reads_a_table(e: &Evidence) -> bool {
    let unordered = |found: &Frame| {
        found.is("hashtable")
            || (e.history.scrambled && e.name.starts_with('S') && found.is("listpack"))
    };
    e.context.iter().any(|probe| unordered(&probe.theirs))
}

fn any_order_from_a_table(e: &Evidence) -> bool {
    // Redis gathers a union or a difference in a table, unless it is of intsets and fits in one.
    let integers = e.theirs.items().iter().map(|member| number::<i64>(member.bytes()));
    let intset = integers.is_sorted() && !e.context.iter().any(|probe| probe.theirs.is("listpack"));
    (reads_a_table(e) || (listed("SUNION SDIFF", e.name) && !intset)) && any_order(e)
}

/// Whether the command takes a range by member.
pub fn is_lexical(words: &Words) -> bool {
    let name = words::name(words);
    name.starts_with('Z') && (name.contains("LEX") || has(words, "BYLEX"))
}

fn level_scores(words: &Words) -> Plan {
    let source = words.get(if has(&words[..1], "ZRANGESTORE") { 2 } else { 1 });
    let level = |key| words!["ZUNIONSTORE", key, "1", key, "WEIGHTS", "0"];
    preceded_by(source.filter(|_| is_lexical(words)).map(level))
}

/// More than any collection in the test holds.
const EVERYTHING: &str = "1000000";

fn whole_scan(words: &Words) -> Plan {
    let cursor = if has(&words[..1], "SCAN") { 1 } else { 2 };
    let mut before =
        Vec::from_iter(words[1..].first().filter(|_| cursor == 2).map(|k| encoding(k)));
    if words.len() > cursor && !has(words, EVERYTHING) {
        let mut whole = [words.clone(), words!["COUNT", EVERYTHING]].concat();
        whole[cursor] = b"0".to_vec();
        before.push(whole);
    }
    preceded_by(before)
}

fn page_of_the_whole(e: &Evidence) -> bool {
    let ([cursor, page], [_, their_page]) = (e.ours.items(), e.theirs.items()) else {
        return false;
    };
    let skiplist = e.context.first().is_some_and(|probe| probe.theirs.is("skiplist"));
    if e.name != "SCAN" && !skiplist && !reads_a_table(e) {
        return false;
    }
    let options = &e.words[if e.name == "SCAN" { 1 } else { 2 }..];
    let width = if listed("HSCAN ZSCAN", e.name) && !has(options, "NOVALUES") { 2 } else { 1 };
    let whole = match e.context.last().map(|probe| probe.theirs.items()) {
        Some([_, whole]) => whole,
        _ => return cursor.is("0") && page.sorted(width) == their_page.sorted(width),
    };
    if cursor.is("0") && options[0] == b"0" {
        return page.sorted(width) == whole.sorted(width);
    }
    let [page, whole] = [page, whole].map(|all| all.items().chunks(width).collect::<Vec<_>>());
    number::<u64>(cursor.bytes()).is_some() && within(&page, &whole)
}

/// The pattern after SORT's last BY.
fn sort_pattern(words: &Words) -> Option<&Vec<u8>> {
    words.windows(2).rfind(|pair| has(&pair[..1], "BY")).map(|pair| &pair[1])
}

fn sort_weights(words: &Words) -> Plan {
    let Some(pattern) = sort_pattern(words) else { return Plan::default() };
    let mut plan = preceded_by([encoding(&words[1])]);
    let stores: Vec<_> = words.windows(2).filter(|pair| has(&pair[..1], "STORE")).collect();
    if has(words, "ALPHA") && pattern.contains(&b'*') {
        plan.repair = stores.iter().map(|pair| words!["DEL", pair[1]]).collect();
        // The same sort, showing the weights in place of the elements, has no ties to break.
        let mut weights = words!["SORT_RO", words[1], "BY", pattern, "GET", pattern, "ALPHA"];
        weights.extend(has(words, "DESC").then(|| b"DESC".to_vec()));
        plan.before.extend((weights != *words).then_some(weights));
    }
    if has(&words[2..], "LIMIT") && stores.is_empty() && !has(words, EVERYTHING) {
        plan.before.push([words.clone(), words!["LIMIT", "0", EVERYTHING]].concat());
    }
    plan
}

fn sorted_alike(e: &Evidence) -> bool {
    let unsorted = e.words.windows(2).any(|pair| has(&pair[..1], "BY") && !pair[1].contains(&b'*'));
    let tied = e.context.get(1).is_some_and(|weights| !distinct(weights.theirs.items().to_vec()));
    let loose = if unsorted { reads_a_table(e) } else { tied && has(e.words, "ALPHA") };
    let cut_from = |whole: &&Both<Frame>| {
        e.ours.items().len() == e.theirs.items().len()
            && within(e.ours.items(), whole.theirs.items())
    };
    let cut = has(e.words, "LIMIT") && e.context.last().is_some_and(cut_from);
    loose && matches!(e.ours, Frame::List(..)) && (cut || any_order(e))
}

fn population(words: &Words) -> Plan {
    preceded_by(match (words::name(words).as_str(), words.get(1)) {
        ("RANDOMKEY", _) => Some(words!["KEYS", "*"]),
        ("SRANDMEMBER", Some(key)) => Some(words!["SMEMBERS", key]),
        ("HRANDFIELD", Some(key)) => Some(words!["HGETALL", key]),
        (_, Some(key)) => Some(words!["ZRANGE", key, "0", "-1", "WITHSCORES"]),
        _ => None,
    })
}

/// The strings and numbers of a reply, without the pairs that RESP3 wraps them in.
fn leaves(reply: &Frame) -> Vec<&Frame> {
    if let Frame::List(_, items) = reply {
        items.iter().flat_map(leaves).collect()
    } else {
        vec![reply]
    }
}

fn picked_from_it(e: &Evidence) -> bool {
    let Some(population) = e.context.first().map(|probe| leaves(&probe.theirs)) else {
        return false;
    };
    let stride = if listed("HRANDFIELD ZRANDMEMBER", e.name) { 2 } else { 1 };
    let width = if e.words.len() > 3 { 2 } else { 1 };
    let members: Vec<_> = population.chunks(stride).map(|member| &member[..width]).collect();
    let picks = leaves(e.ours);
    let picks: Vec<_> = picks.chunks(width).collect();
    let may_repeat = e.words.get(2).is_some_and(|count| count.starts_with(b"-"));
    same_outline(e) && within(&picks, &members) && (may_repeat || distinct(picks))
}

fn pop_and_restore(words: &Words) -> Plan {
    let Some(key) = words.get(1) else { return Plan::default() };
    Plan {
        before: vec![words!["SMEMBERS", key], words!["COPY", key, "unpopped"]],
        witness: Some(words!["SMEMBERS", key]),
        repair: vec![encoding(key), words!["PEXPIRETIME", key], words!["RENAME", "unpopped", key]],
        ..Plan::default()
    }
}

fn popped_from_it(e: &Evidence) -> bool {
    let [before, _, after] = e.context[..] else { return exact(e) };
    let picks = leaves(e.ours).into_iter().filter(|pick| matches!(pick, Frame::Bulk(_)));
    let mut together: Vec<_> = picks.chain(after.ours.items()).cloned().collect();
    together.sort_unstable();
    same_outline(e) && together == before.theirs.sorted(1).items()
}

fn string_length(words: &Words) -> Plan {
    preceded_by(words.get(2).map(|key| words!["STRLEN", key]))
}

fn embedded_or_not(e: &Evidence) -> bool {
    const ALWAYS_FITS: i64 = 36;
    let length = e.context.first().and_then(|probe| probe.theirs.integer()).unwrap_or(0);
    let name_length = e.words[2].len().max(e.history.longest_source) as i64;
    e.ours.is("embstr") && e.theirs.is("raw") && length + name_length > ALWAYS_FITS
}

fn filled_otherwise(e: &Evidence) -> bool {
    let mixed = |found: &Frame| found.is("listpack") || found.is("hashtable");
    e.history.scrambled && e.history.small_intsets && mixed(e.ours) && mixed(e.theirs)
}

fn restored_packed(e: &Evidence) -> bool {
    e.history.plain_set
        && e.history.small_intsets
        && e.ours.is("listpack")
        && e.theirs.is("hashtable")
}

/// Redis takes a restored listpack as it is, even if its elements are now too long for one.
fn restored_unpacked(e: &Evidence) -> bool {
    e.history.restored_under_it
        && e.theirs.bytes().starts_with(b"listpack")
        && (e.ours.is("hashtable") || e.ours.is("skiplist"))
}

fn packed_sooner(e: &Evidence) -> bool {
    e.history.shrunk && e.ours.is("listpack") && e.theirs.is("quicklist")
}
