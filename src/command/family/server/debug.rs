//! The parts of `DEBUG` that test suites rely on.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::clock;
use crate::command::family::subcommands::help_text;
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::Context;
use crate::error::Error;
use crate::number;
use crate::reply::Reply;

const SUBCOMMANDS: &[&str] = &[
    "OBJECT <key>",
    "PAUSE-CRON <0|1>",
    "PROTOCOL <type>",
    #[cfg(feature = "snapshot")]
    "RELOAD",
    "SET-ACTIVE-EXPIRE <0|1>",
    "SET-ALLOW-ACCESS-EXPIRED <0|1>",
    "SET-DISABLE-DENY-SCRIPTS <0|1>",
    "SLEEP <seconds>",
    "HELP",
];

pub(super) fn debug(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    #[cfg(feature = "fake")]
    if !cx.server.served.settings.allows_debug.is_on() {
        return Err(super::served::DEBUG_IS_OFF);
    }
    // Redis: what is no number counts as zero.
    let is_on = |text| number::parse_i64(text).unwrap_or(0) != 0;
    let keyspace = cx.db.scope.keyspace();
    match (Keyword::new(args.bytes()?).bytes(), args.rest()) {
        (b"HELP", []) => return Ok(help_text("DEBUG", SUBCOMMANDS.iter().copied())),
        (b"OBJECT", [key]) => return object(cx, key),
        (b"PAUSE-CRON", [on]) => keyspace.pause_periodic_work(is_on(on)),
        (b"PROTOCOL", [kind]) => return protocol(cx, kind),
        #[cfg(feature = "snapshot")]
        (b"RELOAD", _) => return crate::command::family::dump::reload(cx, args),
        (b"SET-ACTIVE-EXPIRE", [on]) => keyspace.set_active_expiry(is_on(on)),
        (b"SET-ALLOW-ACCESS-EXPIRED", [on]) => cx.db.scope.set_lazy_expiry(!is_on(on))?,
        (b"SET-DISABLE-DENY-SCRIPTS", [on]) => cx.server.trusts_scripts.store(is_on(on), Relaxed),
        (b"SLEEP", [seconds]) => {
            let seconds = number::parse_f64(seconds).unwrap_or(0.0);
            clock::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        }
        _ => return Err(CommandError::BadSubcommand),
    }
    Ok(Reply::ok())
}

fn object(cx: &Context<'_>, name: &[u8]) -> Outcome {
    let found = cx.db.key(name).open(|slot| {
        Ok(slot.stored().map(|stored| (stored.encoding(), stored.bytes(), slot.idle_seconds())))
    })?;
    let (encoding, bytes, idle) = found.ok_or(Error::NoSuchKey)?;
    let mut line = format!("Value at:0x0 refcount:1 encoding:{encoding} serializedlength:{bytes}");
    if let Some(idle) = idle {
        // Redis: the time of the last use, in seconds, in 24 bits.
        let used = (cx.now_ms() / 1000 - i64::from(idle)) & 0xff_ffff;
        line += &format!(" lru:{used} lru_seconds_idle:{idle}");
    }
    Ok(Reply::status(&line))
}

/// A sample of each type of reply, for testing a client's parser.
fn protocol(cx: &Context<'_>, kind: &[u8]) -> Outcome {
    const BIG: &str = "1234567999999999999999999999999999999";
    const AFTER_ATTRIBUTE: &str = "Some real reply following the attribute";
    Ok(match (Keyword::new(kind).bytes(), cx.is_resp3()) {
        (b"STRING", _) => "Hello World".into(),
        (b"INTEGER", _) => 12345.into(),
        (b"DOUBLE", _) => cx.double(3141.0 / 1000.0),
        (b"BIGNUM", false) => BIG.into(),
        (b"BIGNUM", true) => Reply::BigNumber(BIG.into()),
        (b"NULL", _) => Reply::Nil,
        (b"ARRAY", _) => Reply::array(0..3),
        (b"SET", _) => cx.set(Reply::array(0..3)),
        (b"MAP", _) => cx.map((0..3).map(|key| (key, cx.boolean(key == 1)))),
        (b"ATTRIB", false) => AFTER_ATTRIBUTE.into(),
        (b"ATTRIB", true) => Reply::Attributed {
            attributes: vec![(
                "key-popularity".into(),
                vec![Reply::from("key:123"), 90.into()].into(),
            )],
            reply: Box::new(AFTER_ATTRIBUTE.into()),
        },
        (b"PUSH", false) => {
            return Err(CommandError::new("ERR RESP2 is not supported by this command"));
        }
        (b"PUSH", true) => {
            cx.session.shared.send(Reply::Push(vec!["server-cpu-usage".into(), 42.into()]));
            "Some real reply following the push reply".into()
        }
        (b"VERBATIM", _) => cx.verbatim("This is a verbatim\nstring"),
        (b"TRUE", _) => cx.boolean(true),
        (b"FALSE", _) => cx.boolean(false),
        _ => {
            return Err(CommandError::new(
                "ERR Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
            ));
        }
    })
}
