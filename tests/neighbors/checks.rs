//! A user's crate that has mlua, and adds the fake for its tests. `.ci/cross neighbors` runs this.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use keyloft::{FakeRedis, Reply, Store};
use mlua::Lua;

#[test]
fn both_interpreters_run_in_one_program() -> mlua::Result<()> {
    let (lua, fake) = (Lua::new(), FakeRedis::start());
    // An `Rc` would not compile if keyloft turned on mlua's feature `send`.
    let connection = Rc::new(RefCell::new(fake.store().connect()));
    let eval = lua.create_function(move |_, script: String| {
        Ok(match connection.borrow_mut().execute(["EVAL", &script, "0"]) {
            Reply::Bulk(text) | Reply::Error(text) => String::from_utf8_lossy(&text).into_owned(),
            other => panic!("{other:?}"),
        })
    })?;
    lua.globals().set("eval", eval)?;
    let code = r#"return _VERSION, 7 // 2, eval("return _VERSION"), eval("error('oops')")"#;
    let (theirs, half, ours, error): (String, i64, String, String) = lua.load(code).eval()?;
    assert_eq!((&*theirs, half, &*ours), ("Lua 5.4", 3, "Lua 5.1"));
    assert!(error.contains("oops"), "{error}");

    let (mut socket, mut reply) = (TcpStream::connect(fake.address())?, [0; 13]);
    socket.write_all(b"EVAL \"return _VERSION\" 0\r\n")?;
    socket.read_exact(&mut reply)?;
    assert_eq!(&reply, b"$7\r\nLua 5.1\r\n");
    Ok(())
}

#[test]
fn the_default_clock_agrees_with_std_under_faketime() {
    const HOUR: Duration = Duration::from_secs(3600);
    let store = Store::new();
    let key = store.string("key");
    key.set(1).unwrap();
    key.expire(SystemTime::now() + 2 * HOUR).unwrap();
    assert!(key.get().unwrap().is_some());
    let left = key.ttl().unwrap().remaining().unwrap();
    assert!((HOUR..3 * HOUR).contains(&left), "{left:?}");
}
