//! Draws what each of several clients does next.

use fastrand::Rng;

use crate::support::words::{Words, parse};

pub const CLIENTS: usize = 4;

#[derive(Clone)]
pub enum Step {
    /// A pipeline from one client. `(id-N)` and `(addr-N)` stand for client N's id and address.
    Send(usize, Vec<Words>),
    HangUp(usize),
    /// Moves both clocks on by [`JUMP_MS`].
    Advance,
}

/// Timeouts and lifetimes are odd multiples of half of this, so no real time ever ends one.
pub const JUMP_MS: u64 = 100_000;

/// The only key that is given a deadline, since keys that expire together do so in any order.
pub const VOLATILE: &str = "s1";

/// What each placeholder in a theme stands for.
const CHOICES: &[(&str, &str)] = &[
    ("$list", "l1 l1 l2 l3"),
    ("$zset", "z1 z1 z2"),
    ("$stream", "x1 x1 x2"),
    ("$string", "s1 s1 s2 t1"),
    ("$key", "l1 l2 z1 x1 s2 h1"),
    ("$word", "a b c d"),
    ("$n", "1 1 2 3"),
    ("$end", "LEFT RIGHT"),
    ("$wait", "0 0 150 250"),
    ("$ms", "0 0 150000"),
    ("$db", "0 0 0 1"),
    ("$channel", "news news sport s1 n"),
    ("$pattern", "n* * s?ort [ns]*"),
    ("$id", "(id-0) (id-1) (id-2) (id-3)"),
    ("$addr", "(addr-0) (addr-1) (addr-2) (addr-3)"),
];

/// Commands that belong together, a line each; `;` joins a pipeline and `a|b` is a choice, in
/// which `_` is nothing.
///
/// A `STORE` deletes its destination first. Where it replaces a key of another type, Redis leaves
/// the clients that wait for that key blocked, and keyloft serves them.
const THEMES: &[&str] = &[LISTS, SORTED_SETS, STREAMS, WATCH, PUBSUB, NOTIFY, TRACKING, ADMIN];

const LISTS: &str = "\
    BLPOP|BRPOP $list $wait
    BLPOP|BRPOP $list $list $wait
    BLMOVE $list $list|$key $end $end $wait
    BRPOPLPUSH $list $list $wait
    BLMPOP $wait 2 $list $list $end COUNT $n
    RPUSH|LPUSH $list $word
    RPUSH $list $word $word $word
    RPUSH $list $word $word ; LRANGE $list 0 -1
    MULTI ; RPUSH $list $word ; RPUSH $list $word $word ; LLEN $list ; EXEC
    MULTI ; RPUSH l1 $word ; DEL l1 ; SET|RPUSH l1 $word ; EXEC
    EVAL \"redis.call('RPUSH',KEYS[1],'e','f');return(redis.call('LLEN',KEYS[1]))\" 1 $list
    LMOVE $list $list $end $end
    RENAME|COPY $list $list
    DEL l2 ; SORT $list ALPHA STORE l2
    MOVE $list $db
    DEL $list";

const SORTED_SETS: &str = "\
    BZPOPMIN|BZPOPMAX $zset $zset|$list $wait
    BZMPOP $wait 1 $zset MIN|MAX COUNT $n
    ZADD $zset $n $word
    ZADD $zset $n $word $n $word
    ZINCRBY $zset $n $word
    DEL z1 ; ZUNIONSTORE z1 1 z2
    ZRANGE $zset 0 -1
    DEL $zset";

const STREAMS: &str = "\
    XREAD BLOCK $ms STREAMS $stream $|+|0
    XREAD COUNT 1 BLOCK $ms STREAMS x1 x2 $ $
    XREADGROUP GROUP g $word COUNT $n BLOCK $ms NOACK|_|_ STREAMS $stream >
    XREADGROUP GROUP g $word BLOCK $ms STREAMS x1 x2 > >
    XADD $stream * n $word
    MULTI ; XADD $stream * n $word ; XADD $stream * n $word ; EXEC
    XGROUP CREATE $stream g $|0 MKSTREAM
    XGROUP CREATE $stream g $|0 MKSTREAM
    XGROUP DESTROY $stream g
    XGROUP SETID $stream g 0
    XPENDING $stream g - + 10
    DEL $stream";

const WATCH: &str = "\
    WATCH $string|$key
    WATCH $string $key
    MULTI ; INCR $string ; EXEC
    MULTI ; PING ; EXEC
    MULTI ; PING ; EXEC
    MULTI|EXEC|EXEC|DISCARD|UNWATCH
    SET $string $n NX|XX|_
    SET s1 $n PX 150000
    PERSIST|GET|DEL|TOUCH $string
    HSET|HSETNX h1 $word $n
    HDEL h1 $word
    LREM $list 0 $word
    ZADD $zset 1 $word";

const PUBSUB: &str = "\
    SUBSCRIBE|SSUBSCRIBE $channel $channel|_
    PSUBSCRIBE $pattern $pattern|_
    UNSUBSCRIBE|SUNSUBSCRIBE $channel|_
    PUNSUBSCRIBE $pattern|_
    PUBLISH|SPUBLISH $channel $word
    PUBLISH $channel $word
    MULTI ; PUBLISH $channel $word ; SUBSCRIBE|GET $channel ; EXEC
    EVAL \"return(redis.call('PUBLISH',ARGV[1],'e'))\" 0 $channel
    PUBSUB CHANNELS|SHARDCHANNELS $pattern|_
    PUBSUB NUMSUB|SHARDNUMSUB $channel|_ $channel|_
    PUBSUB NUMPAT
    PING $word|_
    RESET";

const NOTIFY: &str = "\
    CONFIG SET notify-keyspace-events KEA|KEA|EA|Kl$|Egxn
    HELLO 3 ; PSUBSCRIBE __key*|__keyevent@0__:*|__keyspace@*__:l1
    SUBSCRIBE __keyevent@0__:expired __keyspace@0__:s1
    SET s1 $n PX 150000
    INCR|DEL $string
    RPUSH $list $word";

const TRACKING: &str = "\
    HELLO 3 ; CLIENT TRACKING ON OPTIN|OPTOUT|_|_ NOLOOP|_|_
    HELLO 3 ; CLIENT TRACKING ON BCAST NOLOOP|_|_
    CLIENT TRACKING ON BCAST PREFIX s|s1|l PREFIX h|s
    CLIENT TRACKING ON REDIRECT $id BCAST|_|_
    CLIENT TRACKING OFF
    SUBSCRIBE __redis__:invalidate
    CLIENT CACHING YES|NO ; GET $string
    CLIENT GETREDIR|TRACKINGINFO
    GET|EXISTS|TTL $string
    MGET $string $string
    LLEN $list
    MULTI ; GET $string ; INCR $string ; EXEC
    EVAL \"return(redis.call('GET',KEYS[1]))\" 1 $string
    INCR|DEL $string
    MSET $string $n $string $n
    SET s1 $n PX 150000
    RPUSH $list $word";

const ADMIN: &str = "\
    CLIENT UNBLOCK $id TIMEOUT|ERROR|other|_
    CLIENT KILL ID $id
    CLIENT KILL ID $id SKIPME yes|no|other
    CLIENT KILL $addr
    CLIENT KILL ADDR $addr USER default|nobody
    CLIENT KILL TYPE pubsub|master|other
    CLIENT INFO|ID|GETNAME
    CLIENT LIST ID $id $id|_
    CLIENT LIST TYPE normal|pubsub|replica|other
    CLIENT LIST
    CLIENT SETNAME $word
    CLIENT SETINFO LIB-NAME|LIB-VER $word
    CLIENT NO-EVICT|NO-TOUCH ON|OFF
    CLIENT REPLY OFF ; INCR $string ; CLIENT REPLY ON
    CLIENT REPLY SKIP ; INCR $string ; PING
    CLIENT PAUSE 0|-1|x ALL|WRITE|other|_
    AUTH default|nobody|_ secret
    MONITOR|QUIT|RESET";

/// What any episode may do now and then.
const RARE: &str = "\
    HELLO 2|3|3
    SELECT $db
    SWAPDB 0 1
    FLUSHDB|FLUSHALL
    CLIENT UNBLOCK $id TIMEOUT|ERROR
    SET $key $word
    RESET";

pub fn episode(rng: &mut Rng) -> Vec<Step> {
    let themes: Vec<_> = (0..rng.usize(1..4)).map(|_| THEMES[rng.usize(..THEMES.len())]).collect();
    let mut steps = Vec::new();
    for _ in 0..rng.usize(40..200) {
        let client = rng.usize(..CLIENTS);
        match rng.u8(..100) {
            0..3 => steps.push(Step::Advance),
            3..5 => steps.push(Step::HangUp(client)),
            5 if themes.contains(&ADMIN) => {
                let script =
                    [(0, "CLIENT PAUSE 50000 WRITE"), (1, "INCR $string"), (2, "GET $string")];
                steps.extend(script.map(|(n, line)| send((client + n) % CLIENTS, line, rng)));
                steps.extend([send(client, "CLIENT UNPAUSE", rng), Step::Advance]);
            }
            5..12 => steps.push(send(client, RARE, rng)),
            _ => steps.push(send(client, themes[rng.usize(..themes.len())], rng)),
        }
    }
    steps
}

fn send(client: usize, theme: &str, rng: &mut Rng) -> Step {
    let line = rng.choice(Vec::from_iter(theme.lines())).expect("a line");
    let mut choose = |word: &'_ str| {
        let word = rng.choice(Vec::from_iter(word.split('|'))).expect("a choice");
        match CHOICES.iter().find(|(placeholder, _)| *placeholder == word) {
            Some((_, all)) => {
                rng.choice(Vec::from_iter(all.split(' '))).expect("a word").to_owned()
            }
            None if word == "_" => String::new(),
            None => word.to_owned(),
        }
    };
    let line = line.split_ascii_whitespace().map(&mut choose).collect::<Vec<_>>().join(" ");
    Step::Send(client, line.split(" ; ").map(parse).collect())
}
