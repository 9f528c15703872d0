//! `ACL` and its subcommands.

use std::hash::{BuildHasher, RandomState};

use super::subcommands::{container, help};
use crate::command::acl::{Entry, Event, Log, Selector, Users};
use crate::command::protocol::{Args, Category, CommandError, Outcome, integer};
use crate::command::session::{Context, Row, command};
use crate::encoding::rng::random_seed;
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("acl", -2, &container, "", &[]),
    command("acl|cat", -2, &cat, "noscript loading stale", &[]),
    command("acl|deluser", -3, &deluser, "admin noscript loading stale ?request_policy:all_nodes ?response_policy:all_succeeded +maybe_all", &[]),
    command("acl|dryrun", -4, &dryrun, "admin noscript loading stale", &[]),
    command("acl|genpass", -2, &genpass, "noscript loading stale", &[]),
    command("acl|getuser", 3, &getuser, "admin noscript loading stale", &[]),
    command("acl|help", 2, &help, "loading stale", &[]),
    command("acl|list", 2, &list, "admin noscript loading stale", &[]),
    command("acl|load", 2, &load, "admin noscript loading stale +maybe_all", &[]),
    command("acl|log", -2, &log, "admin noscript loading stale", &[]),
    command("acl|save", 2, &save, "admin noscript loading stale ?request_policy:all_nodes ?response_policy:all_succeeded", &[]),
    command("acl|setuser", -3, &setuser, "admin noscript loading stale ?request_policy:all_nodes ?response_policy:all_succeeded +maybe_all", &[]),
    command("acl|users", 2, &users, "admin noscript loading stale", &[]),
    command("acl|whoami", 2, &whoami, "noscript loading stale", &[]),
];

const NO_FILE: CommandError = CommandError::new(
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users \
     via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis \
     configuration file set) in order to store users in the Redis configuration.",
);

/// The argument of a subcommand that takes one at most.
fn only_argument<'a>(mut args: Args<'a>) -> Outcome<Option<&'a [u8]>> {
    let argument = args.optional();
    args.end().or(Err(CommandError::BadSubcommand)).map(|()| argument)
}

fn cat(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let Some(name) = only_argument(args)? else {
        return Ok(Reply::array(Category::all(cx.version()).map(Category::name)));
    };
    let category = Category::named(name, cx.version()).ok_or_else(|| {
        CommandError::quoting("ERR Unknown category '", &name[..name.len().min(128)], "'")
    })?;
    let included = cx.commands().all().filter(|command| category.includes(command));
    Ok(Reply::array(included.map(|command| command.name)))
}

fn setuser(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let name = args.bytes()?;
    cx.change_users(|users| users.apply(name, args.rest())).map(|()| Reply::ok())
}

fn deluser(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Ok(cx.change_users(|users| users.remove(args.rest()))?.into())
}

fn users(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(Reply::array(cx.acl().users.lock().iter().map(|user| user.name.clone())))
}

fn list(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(Reply::array(cx.acl().users.lock().iter().map(|user| Reply::bulk(user.line()))))
}

fn whoami(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(cx.session.shared.login.name().into())
}

fn getuser(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let Some(user) = cx.acl().users.lock().get(args.bytes()?).cloned() else {
        return Ok(Reply::Nil);
    };
    let parts =
        |selector: &Selector| selector.parts().map(|(name, text)| (name, Reply::bulk(text)));
    let mut fields = vec![
        ("flags", cx.set(user.flags().into())),
        ("passwords", user.password_digests().to_vec().into()),
    ];
    fields.extend(parts(&user.root));
    fields.push(("selectors", Reply::array(user.selectors.iter().map(|one| cx.map(parts(one))))));
    Ok(cx.map(fields))
}

fn dryrun(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (name, argv) = (args.bytes()?, args.rest());
    let user = cx.acl().users.lock().get(name).cloned();
    let user = user.ok_or_else(|| CommandError::quoting("ERR User '", name, "' not found"))?;
    if cx.commands().find(argv).is_none() {
        return Err(CommandError::quoting("ERR Command '", argv[0], "' not found"));
    }
    Ok(match user.check(cx.commands().resolve(argv)?, argv) {
        Ok(()) => Reply::ok(),
        Err(denial) => Reply::bulk(denial.in_full()),
    })
}

fn genpass(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let bits = only_argument(args)?.map_or(Ok(256), integer)?;
    if !(1..=4096).contains(&bits) {
        return Err(CommandError::new(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a \
             positive number up to 4096",
        ));
    }
    // Its keys come from the system, so that no seed of the store's gives the password away.
    // In a browser they are fixed, and only `random_seed` is random.
    let random = RandomState::new();
    let digit = |at: u64| b"0123456789abcdef"[random.hash_one((at, random_seed())) as usize % 16];
    Ok(Reply::bulk((0..bits.unsigned_abs().div_ceil(4)).map(digit).collect::<Vec<_>>()))
}

fn log(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (has_argument, now_ms) = (only_argument(args)?.is_some(), cx.now_ms());
    let Log { entries, .. } = &mut *cx.acl().log.lock();
    if args.eat("RESET") {
        entries.clear();
        return Ok(Reply::ok());
    }
    let count = if has_argument { args.integer()?.max(0) } else { 10 };
    let shown = entries.iter().take(count.try_into().unwrap_or(usize::MAX));
    Ok(Reply::array(shown.map(|entry| describe(cx, entry, now_ms))))
}

fn describe(cx: &Context<'_>, entry: &Entry, now_ms: i64) -> Reply {
    let Event { denial, place, client, at_ms } = &entry.latest;
    cx.map([
        ("count", entry.count.into()),
        ("reason", denial.reason.name().into()),
        ("context", place.name().into()),
        ("object", denial.object.clone().into()),
        ("username", denial.user.clone().into()),
        ("age-seconds", cx.double((now_ms - at_ms) as f64 / 1000.0)),
        ("client-info", Reply::bulk(client)),
        ("entry-id", entry.id.into()),
        ("timestamp-created", entry.first_ms.into()),
        ("timestamp-last-updated", (*at_ms).into()),
    ])
}

fn load(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.change_users(|users: &mut Users| match users.file.clone() {
        #[cfg(feature = "fake")]
        Some(path) => users.load(&path).map(|()| Reply::ok()).map_err(|error| {
            format!("ERR Error loading ACLs, so none has changed: {error}").into()
        }),
        _ => Err(NO_FILE),
    })
}

fn save(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let users = cx.acl().users.lock();
    match &users.file {
        #[cfg(feature = "fake")]
        Some(path) => users.save(path).map(|()| Reply::ok()).map_err(|error| {
            format!("ERR There was an error trying to save the ACLs: {error}").into()
        }),
        _ => Err(NO_FILE),
    }
}
