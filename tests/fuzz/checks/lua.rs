//! Any bytes, as the arguments of Lua's libraries and as the text of a script.

use std::time::Duration;

use keyloft::{Connection, Reply, Store};

use crate::specimens::{start, words};

/// Each script, and arguments for it. One that can check its result returns `WRONG` if that fails.
#[rustfmt::skip]
const SCRIPTS: &[(&str, &str)] = &[
    ("return cjson.encode(cjson.decode(ARGV[1]))", r#"{"a":[1,-2.5e3,null,true,{}],"b":"\u00e9\ud83d\ude00\n"}"#),
    ("return cjson.decode(cjson.encode(ARGV[1])) == ARGV[1] or 'WRONG'", "a\"/\\\u{1}é"),
    ("return cmsgpack.pack(cmsgpack.unpack(ARGV[1]))", "\u{90}\u{1}\u{480}abc\u{2c1}"),
    ("return {cmsgpack.unpack_limit(ARGV[1], ARGV[2], ARGV[3])}", "abc\t2\t1"),
    ("return {cmsgpack.unpack_one(ARGV[1], ARGV[2])}", "abc\t1"),
    ("return cmsgpack.unpack(cmsgpack.pack(ARGV))[1] == ARGV[1] or 'WRONG'", "abc\tdef"),
    ("return {struct.unpack(ARGV[1], struct.pack(unpack(ARGV)))}", ">!4bi3sc2xd\t1\t-2\tab\tcd\t0.5"),
    ("return {struct.size(ARGV[1]), struct.unpack(unpack(ARGV))}", "<HI2f\tabcdefghijkl\t2"),
    ("return {struct.unpack(unpack(ARGV))}", "Bc0s\t\u{2}abc\0"),
    ("return {string.find(unpack(ARGV))}", "hello (world)\t(%w+)%s*%b()()\t1"),
    ("return {string.match(unpack(ARGV))}", "key=key\t^([%a_]-)=%1%f[%z]$\t-9"),
    ("return {string.gsub(unpack(ARGV))}", "a b c\t([^ ]?)\t<%1%0%%>\t2"),
    ("local all = {} for a in string.gmatch(ARGV[1], ARGV[2]) do all[#all + 1] = a end return all", "a,b\t[a-z]*"),
    ("return string.format(unpack(ARGV))", "%5.2f %q %-3s %x %c\t1.5\ta\tb\t255\t65"),
    ("return {#string.rep(ARGV[1], ARGV[2]), string.sub(unpack(ARGV)), string.byte(unpack(ARGV))}", "abc\t2\t3"),
    ("return {bit.tohex(ARGV[1], ARGV[2]), bit.rol(ARGV[1], ARGV[2]), bit.arshift(ARGV[1], ARGV[2])}", "255\t-4"),
    ("return {tostring(tonumber(ARGV[1], ARGV[2])), math.random(ARGV[1], ARGV[2])}", "11\t16"),
    ("return {table.concat(ARGV, ',', ARGV[1], ARGV[2]), unpack(ARGV, ARGV[1], ARGV[2])}", "1\t2"),
    ("return {redis.sha1hex(ARGV[1]), redis.error_reply(ARGV[1]), redis.status_reply(ARGV[1])}", "ERR no"),
    ("error({err = ARGV[1]})", "ERR no"),
    ("return cjson.decode(ARGV[1])", r#"[{"ok":"a"},{"double":1.5},{"map":{"a":1}},{"big_number":"1"}]"#),
];

const SOURCES: &[&str] = &[
    "#!lua flags=no-writes\nlocal t = setmetatable({}, {__index = _G}) return {pcall(t.error, t)}",
    "local c = coroutine.wrap(function(a) coroutine.yield(a .. 'b') end) return c('a')",
    "#!lua name=a\nredis.register_function{function_name='f', callback=function() end, flags={}}",
];

fn connect() -> Connection {
    let builder = Store::builder().seed(7).max_memory(1 << 20).script_memory_limit(8 << 20);
    builder.script_time_limit(Duration::from_millis(200)).build().connect()
}

/// The first byte picks a script, or else says that the rest is one.
pub fn check(input: &[u8]) {
    thread_local!(static REDIS: Connection = connect());
    let Some((&pick, rest)) = input.split_first() else { return };
    if let Some((script, _)) = SCRIPTS.get(usize::from(pick) % (SCRIPTS.len() + 1)) {
        let head = ["EVAL", script, "0"].map(str::as_bytes).into_iter();
        let command = head.chain(crate::fields(rest)).map(Vec::from).collect();
        let reply = REDIS.with(|redis| start(redis, command)).ok();
        assert!(!script.contains("WRONG") || reply != Some(Reply::Bulk("WRONG".into())));
    } else {
        let redis = connect();
        _ = start(&redis, vec!["EVAL".into(), rest.into(), "0".into()]);
        _ = start(&redis, vec!["FUNCTION".into(), "LOAD".into(), rest.into()]);
        _ = start(&redis, words("FCALL f 0"));
        assert_eq!(start(&redis, words("EVAL return(1) 0")).ok(), Some(Reply::Integer(1)));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let arguments = SCRIPTS.iter().map(|&(_, arguments)| arguments).enumerate();
    let sources = SOURCES.iter().map(|&source| (SCRIPTS.len(), source));
    let seed = |(pick, rest)| [vec![pick as u8], crate::from_tabbed(&[rest]).concat()].concat();
    arguments.chain(sources).map(seed).collect()
}
