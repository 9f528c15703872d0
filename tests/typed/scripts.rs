//! Scripts that misbehave, and scripts beside other callers. `tests/commands/script.txt` has what
//! Redis can be asked about.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use keyloft::{Clock, Connection, Eviction, ManualClock, Reply, Store};

fn eval(redis: &mut Connection, script: &str) -> Reply {
    redis.execute(["EVAL", script, "0"])
}

fn error_text(reply: &Reply) -> String {
    if let Reply::Error(line) = reply { line.to_string() } else { String::new() }
}

fn ok() -> Reply {
    Reply::Status("OK".into())
}

/// Checks that each script fails with `expected` in its error, and harms nothing.
#[track_caller]
fn assert_all_fail(store: &Store, expected: &str, scripts: &[&str]) {
    let mut redis = store.connect();
    for script in scripts {
        let reply = eval(&mut redis, script);
        assert!(error_text(&reply).contains(expected), "{script} gave {reply:?}");
        assert_eq!(eval(&mut redis, "return redis.call('ECHO', 7)"), "7".into(), "after {script}");
    }
}

#[test]
fn no_script_outlasts_the_time_limit() {
    let store = Store::builder().script_time_limit(Duration::from_millis(20)).build();
    let spin = "function() while true do end end";
    let scripts = [
        "while true do end",
        "local function again() return again() end again()",
        "while true do redis.pcall('PING') end",
        &format!("while true do pcall({spin}) end"),
        &format!("pcall({spin}) return 'escaped'"),
        &format!("while true do xpcall({spin}, {spin}) end"),
        &format!("xpcall(error, {spin})"),
        &format!("coroutine.wrap({spin})()"),
        &format!("while true do coroutine.resume(coroutine.create({spin})) end"),
        // No coroutine lives long enough to meet its own hook.
        "local function split(n) if n > 0 then for _ = 1, 2 do coroutine.wrap(split)(n - 1) end end end \
         split(80)",
        &format!("table.sort({{1, 2}}, {spin})"),
        &format!("string.gsub('a', 'a', {spin})"),
        &format!("load({spin})"),
        "return ('a'):rep(60):find(('a*'):rep(30) .. 'b')",
        "return ('a'):rep(60):match(('a?'):rep(60) .. ('a'):rep(60) .. 'b')",
        "return ('('):rep(1e6):gsub('%b()', '')",
        "for _ in ('a'):rep(1e5):gmatch('.-.-.-b') do end",
        "return cjson.new().encode((function(t) for _ = 1, 60 do t = {t, t} end return t end){})",
        "local t = {} for _ = 1, 60 do t = {t, t} end return t",
    ];
    assert_all_fail(&store, "time limit of 20ms", &scripts);
}

#[test]
fn a_library_that_never_finishes_loading_is_refused() {
    let mut redis = Store::builder().script_time_limit(Duration::from_millis(20)).build().connect();
    let endless = redis.execute(["FUNCTION", "LOAD", "#!lua name=a\nwhile true do end"]);
    assert_eq!(error_text(&endless), "ERR Error registering functions: ERR FUNCTION LOAD timeout");
    let library = "#!lua name=a\nredis.register_function('f', function() return type(1) end)";
    assert_eq!(redis.execute(["FUNCTION", "LOAD", library]), "a".into());
    assert_eq!(redis.execute(["FCALL", "f", "0"]), "number".into());
}

#[test]
fn no_script_outgrows_the_memory_limit() {
    let store = Store::builder().script_memory_limit(1 << 20).build();
    let scripts = [
        "return ('x'):rep(2^31 - 1)",
        "local s = 'x' while true do s = s .. s end",
        "local t = {} for i = 1, math.huge do t[i] = i end",
        "local t = {} while true do pcall(function() t = {t} end) end",
        "pcall(string.rep, 'x', 1e9) return 'escaped'",
        "collectgarbage('stop') while true do local _ = {} end",
        "return ('x'):rep(1e5):gsub('.+', ('%0'):rep(1e4))",
        "local s = ('x'):rep(1e5) local t = {} for i = 1, 1e3 do t[i] = s end return t",
        "local s = ('x'):rep(1e5) local t = {} for i = 1, 1e3 do t[i] = s end return table.concat(t)",
        "local t = {} t[1], t[2], t[3], t[4] = t, t, t, t return cmsgpack.pack(t)",
        "local json = cjson.new() json.encode_sparse_array(false, 0) return json.encode{[2e9] = 1}",
        "return cjson.decode('[' .. ('[],'):rep(1e5) .. '1]')",
        "return load(function() return ('-'):rep(1e4) end)",
        "local all, many = {}, {} for i = 1, 7000 do many[i] = i end \
         while true do local c = coroutine.create(function(...) \
         coroutine.yield() end) all[#all + 1] = c coroutine.resume(c, unpack(many)) end",
    ];
    assert_all_fail(&store, "memory limit of 1048576 bytes", &scripts);
    // The collector runs again, though a script has stopped it.
    let garbage = "for _ = 1, 1e5 do local _ = {} end return 1";
    assert_eq!(eval(&mut store.connect(), garbage), Reply::Integer(1));
}

#[test]
fn a_limit_too_small_for_lua_is_an_error() {
    let reply = eval(&mut Store::builder().script_memory_limit(0).build().connect(), "return 1");
    assert_eq!(error_text(&reply), "ERR Script exceeded its memory limit of 0 bytes");
}

#[test]
fn depth_is_an_error() {
    let store = Store::new();
    let cycle = "local t = {} t[1] = t";
    let overflows = [
        "local function f() return 1 + f() end return f()",
        "local function f() return (('a'):gsub('a', f)) end return f()",
        "local function f() return (coroutine.wrap(f)()) end return f()",
        "return setmetatable({}, {__index = function(t, k) return t[k] end}).x",
        "return cmsgpack.unpack(('\\145'):rep(1e6))",
        "return cmsgpack.unpack(('\\129'):rep(1e6))",
        "return cmsgpack.unpack(('\\1'):rep(1e5))",
        "return struct.unpack(('b'):rep(1e5), ('a'):rep(1e5))",
    ];
    assert_all_fail(&store, "stack overflow", &overflows);
    let replies = [&format!("{cycle} return t"), "local t = {} t.map = {t} return t"];
    assert_all_fail(&store, "reached lua stack limit", &replies);
    let json = [
        &format!("{cycle} return cjson.encode(t)"),
        "local t = {} t.a = t cjson.encode_max_depth(1e9) return cjson.encode(t)",
        "return cjson.decode(('['):rep(1e6))",
        "local t = {} t.a = t local function f(n) \
         return n == 0 and cjson.encode(t) or ('a'):gsub('a', function() f(n - 1) end) end f(190)",
        "cjson.decode_max_depth(1e9) return cjson.decode(('{\"a\":'):rep(1e6))",
    ];
    assert_all_fail(&store, "(1001)", &json);
    assert_all_fail(&store, "too many syntax levels", &[&"(".repeat(100_000)]);
    assert_all_fail(&store, "too many results", &["return unpack({}, -2^31, 2^31 - 1)"]);
}

#[test]
fn long_patterns_and_argument_lists_work() {
    let mut redis = Store::new().connect();
    let cases = [
        ("return #('a'):rep(1e5):match(('a?'):rep(1e5))", 100_000),
        ("return #(''):rep(2^31 - 1)", 0),
        (
            "local t = {} for i = 1, 7900 do t[i] = i end \
             return (select(2, pcall(redis.call, 'RPUSH', 'list', unpack(t))))",
            7900,
        ),
    ];
    for (script, expected) in cases {
        assert_eq!(eval(&mut redis, script), Reply::Integer(expected), "{script}");
    }
}

#[test]
fn scripts_reach_no_files_processes_or_bytecode() {
    let store = Store::new();
    let names = "io package require module dofile loadfile print debug getfenv setfenv newproxy";
    let scripts: Vec<_> = names.split(' ').map(|name| format!("return {name}")).collect();
    let scripts: Vec<_> = scripts.iter().map(String::as_str).collect();
    assert_all_fail(&store, "nonexistent global", &scripts);
    assert_all_fail(&store, "a nil value", &["os.execute('')", "os.getenv('')", "os.exit()"]);
    let bytecode = [
        "assert(loadstring(string.dump(function() end)))",
        "local code = string.dump(function() end) \
         assert(load(function() local piece = code code = nil return piece end))",
        "\x1bLua",
    ];
    assert_all_fail(&store, "unexpected symbol", &bytecode);
}

#[test]
fn scripts_leave_nothing_for_the_next() {
    let scripts = [
        "leak = 1",
        "loadstring('leak = 1')()",
        "coroutine.wrap(function() leak = 1 end)()",
        "_G._G.string.len = nil",
        "rawset(rawget(_G, 'redis'), 'call', 1)",
        "select(2, pairs(_G)).leak = 1",
        "for _, library in pairs(_G) do if library == math then library.pi = 3 end end",
        "table.foreach(_G, function(name, value) if name == 'os' then value.leak = 1 end end)",
        "getmetatable('').__index.len = nil",
        "getmetatable(_G).__index = {}",
        "setmetatable(cjson, nil)",
        "table.insert(bit, 1)",
    ];
    assert_all_fail(&Store::new(), "Attempt to modify a readonly table", &scripts);
}

#[test]
fn a_scripts_text_stays_on_one_line() {
    let reply = eval(&mut Store::new().connect(), "error({err = 'MINE a\\r\\n+OK'})");
    assert!(error_text(&reply).starts_with("MINE a  +OK script: "), "{reply:?}");
}

#[test]
fn a_panic_in_the_clock_does_not_end_a_script() {
    struct Faulty(Arc<AtomicBool>);
    impl Clock for Faulty {
        fn now(&self) -> SystemTime {
            assert!(!self.0.swap(false, Ordering::Relaxed), "the clock is broken");
            SystemTime::UNIX_EPOCH
        }
    }
    let is_broken = Arc::new(AtomicBool::new(false));
    let store = Store::builder().clock(Faulty(Arc::clone(&is_broken))).build();
    let mut redis = store.connect();
    is_broken.store(true, Ordering::Relaxed);
    let script = "redis.setresp(3) redis.call('SELECT', 1) pcall(redis.call, 'TIME') return 1";
    assert_eq!(eval(&mut redis, script), Reply::Integer(1));

    assert_eq!(eval(&mut redis, "return redis.call('SET', 'name', 'Mina')"), ok());
    assert_eq!(store.string("name").get().unwrap().unwrap(), "Mina");
    assert_eq!(redis.execute(["HGETALL", "absent"]), Reply::Array(vec![]));
}

#[test]
fn a_script_is_atomic_against_typed_callers() {
    let store = Store::new();
    thread::scope(|threads| {
        threads.spawn(|| {
            let script = "redis.call('SET', 'n', (redis.call('GET', 'n') or 0) + 1)";
            let mut redis = store.connect();
            (0..2000).for_each(|_| assert_eq!(eval(&mut redis, script), Reply::Nil));
        });
        (0..2000).for_each(|_| _ = store.string("n").incr_by(1).unwrap());
    });
    assert_eq!(store.string("n").get().unwrap().unwrap(), "4000");
}

#[test]
fn a_script_sees_one_instant() {
    let mut redis = Store::builder().clock(ManualClock::ticking()).build().connect();
    let script = "local before = redis.call('TIME') for _ = 1, 1e5 do end \
                  return table.concat(before) == table.concat(redis.call('TIME'))";
    assert_eq!(eval(&mut redis, script), Reply::Integer(1));
}

#[test]
fn a_full_store_refuses_a_scripts_first_write_or_none() {
    let store = Store::builder().max_keys(1).eviction(Eviction::Never).build();
    let mut redis = store.connect();
    assert_eq!(
        eval(&mut redis, "redis.call('SET', 'a', 1) return redis.call('SET', 'b', 1)"),
        ok()
    );
    assert!(error_text(&eval(&mut redis, "redis.call('SET', 'c', 1)")).starts_with("OOM"));
    assert_eq!(eval(&mut redis, "#!lua flags=allow-oom\nreturn redis.call('SET', 'c', 1)"), ok());
    assert!(redis.execute(["SET", "d", "1"]).is_error());
}

#[test]
fn only_the_scripts_that_eval_sent_are_evicted_least_recent_first() {
    let mut redis = Store::new().connect();
    let digest = |n| sha1_smol::Sha1::from(format!("return {n}")).digest().to_string();
    redis.execute(["SCRIPT", "LOAD", "return 0"]);
    for n in (1..=500).chain([1, 501]) {
        eval(&mut redis, &format!("return {n}"));
    }
    let cached =
        redis.execute(["SCRIPT", "EXISTS", &digest(0), &digest(1), &digest(2), &digest(3)]);
    assert_eq!(cached, vec![1, 1, 0, 1].into());
}

/// Runs `command`, and calls `meanwhile` on another connection once that has got `BUSY`. Its first
/// refusal is of a command that it sent as the script began, well before the threshold.
fn while_busy(store: &Store, command: &[&str], meanwhile: impl FnOnce(&mut Connection)) -> String {
    thread::scope(|threads| {
        let script = threads.spawn(|| store.connect().execute(command));
        let mut other = store.connect();
        while !error_text(&other.execute(["GET", "key"])).starts_with("BUSY") {
            assert!(!script.is_finished(), "no command got BUSY");
            thread::yield_now();
        }
        meanwhile(&mut other);
        error_text(&script.join().unwrap())
    })
}

fn impatient_store() -> Store {
    Store::builder().script_busy_threshold(Duration::from_millis(20)).build()
}

#[test]
fn a_busy_script_refuses_other_clients_until_it_is_killed() {
    let script = "while true do pcall(coroutine.wrap(function() while true do end end)) end";
    let ending = while_busy(&impatient_store(), &["EVAL", script, "0"], |other| {
        let busy = "BUSY Redis is busy running a script. \
                    You can only call SCRIPT KILL or SHUTDOWN NOSAVE.";
        for command in ["PING", "EVAL return 0", "FUNCTION KILL", "FUNCTION STATS"] {
            assert_eq!(error_text(&other.execute(command.split(' '))), busy, "{command}");
        }
        assert_eq!(other.execute(["MULTI"]), ok());
        assert_eq!(error_text(&other.execute(["GET", "key"])), busy);
        assert!(error_text(&other.execute(["EXEC"])).starts_with("EXECABORT"));
        assert_eq!(other.execute(["SCRIPT", "KILL"]), ok());
        assert_eq!(other.execute(["GET", "key"]), Reply::Nil);
        assert!(error_text(&other.execute(["SCRIPT", "KILL"])).starts_with("NOTBUSY"));
    });
    assert!(
        ending.starts_with("ERR Script killed by user with SCRIPT KILL... script: "),
        "{ending}"
    );
}

#[test]
fn a_busy_function_shows_in_the_stats_and_can_be_killed() {
    let store = impatient_store();
    let library = "#!lua name=a\nredis.register_function('spin', function() while true do end end)";
    store.connect().execute(["FUNCTION", "LOAD", library]);
    let ending = while_busy(&store, &["fcall", "spin", "0"], |other| {
        let Reply::Array(stats) = other.execute(["FUNCTION", "STATS"]) else { panic!("no stats") };
        let Reply::Array(running) = &stats[1] else { panic!("nothing runs: {stats:?}") };
        assert_eq!(
            (&running[1], &running[3]),
            (&"spin".into(), &vec!["fcall", "spin", "0"].into())
        );
        assert!(error_text(&other.execute(["SCRIPT", "KILL"])).contains("only call FUNCTION KILL"));
        assert_eq!(other.execute(["FUNCTION", "KILL"]), ok());
    });
    let killed = "ERR Script killed by user with SCRIPT KILL... script: spin, on @user_function:2.";
    assert_eq!(ending, killed);
}

#[test]
fn a_script_that_has_written_cannot_be_killed() {
    let builder = Store::builder().script_time_limit(Duration::from_secs(1));
    let store = builder.script_busy_threshold(Duration::from_millis(100)).build();
    let script = "redis.call('SET', 'key', 1) while true do end";
    let ending = while_busy(&store, &["EVAL", script, "0"], |other| {
        assert!(error_text(&other.execute(["SCRIPT", "KILL"])).starts_with("UNKILLABLE"));
    });
    assert!(ending.contains("time limit"), "{ending}");
}
