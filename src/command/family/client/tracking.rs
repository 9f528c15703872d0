//! `CLIENT TRACKING`: telling clients when the keys that they have cached change.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::arguments::choice;
use crate::c_string::until_nul;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::{Context, Mode, Session, TrackingOptions};
use crate::reply::Reply;
use crate::value::Value;

pub(super) fn tracking(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let switch = args.bytes()?;
    let (mut options, mut prefixes) = (TrackingOptions::default(), Vec::new());
    while let Some(option) = args.keyword() {
        match option.bytes() {
            b"REDIRECT" if options.redirect.is_some() && !args.is_empty() => {
                return Err(CommandError::new(
                    "ERR A client can only redirect to a single other client",
                ));
            }
            b"REDIRECT" => {
                let unknown =
                    CommandError::new("ERR The client ID you want redirect to does not exist");
                let target = cx.server.live_client(args.integer()?).ok_or(unknown)?;
                options.redirect = Some((target.id, Arc::downgrade(&target)));
            }
            b"BCAST" => options.broadcast = true,
            b"OPTIN" => options.opt_in = true,
            b"OPTOUT" => options.opt_out = true,
            b"NOLOOP" => options.no_loop = true,
            b"PREFIX" => prefixes.push(args.bytes()?),
            _ => return Err(CommandError::SYNTAX),
        }
    }
    let tracking = &cx.server.tracking;
    if !choice(switch, "ON", "OFF")? {
        cx.session.stop_tracking(tracking);
        return Ok(Reply::ok());
    }
    let earlier = current_options(cx);
    check_modes(&options, earlier.as_ref(), !prefixes.is_empty())?;
    options.prefixes = earlier.map(|earlier| earlier.prefixes).unwrap_or_default();
    check_overlaps(&prefixes, &options.prefixes)?;
    if options.broadcast && prefixes.is_empty() {
        prefixes.push(b"");
    }
    options.prefixes.extend(prefixes.into_iter().map(Value::from));
    // Only a first start changes the shards. Prefixes must not start in the middle of a write.
    let shared = &cx.session.shared;
    if options.broadcast || !tracking.has_user(shared.id) {
        cx.with_every_shard(|scope| {
            scope.set_tracker(Arc::clone(tracking) as _, true)?;
            tracking.start(shared, options);
            Ok(())
        })?;
    } else {
        tracking.start(shared, options);
    }
    cx.session.modes.set(Mode::Tracking, true);
    Ok(Reply::ok())
}

fn check_modes(
    new: &TrackingOptions,
    earlier: Option<&TrackingOptions>,
    has_prefixes: bool,
) -> Outcome<()> {
    let switch = |what| {
        format!(
            "ERR You can't switch {what} before disabling tracking for this client, and then \
             re-enabling it with a different mode."
        )
    };
    Err(if has_prefixes && !new.broadcast {
        CommandError::new("ERR PREFIX option requires BCAST mode to be enabled")
    } else if earlier.is_some_and(|old| old.broadcast != new.broadcast) {
        switch("BCAST mode on/off").into()
    } else if new.broadcast && (new.opt_in || new.opt_out) {
        CommandError::new("ERR OPTIN and OPTOUT are not compatible with BCAST")
    } else if new.opt_in && new.opt_out {
        CommandError::new("ERR You can't specify both OPTIN mode and OPTOUT mode")
    } else if earlier.is_some_and(|old| old.opt_in && new.opt_out || old.opt_out && new.opt_in) {
        switch("OPTIN/OPTOUT mode").into()
    } else {
        return Ok(());
    })
}

fn check_overlaps(new: &[&[u8]], earlier: &BTreeSet<Value>) -> Outcome<()> {
    // In sorted order, a prefix that overlaps any other overlaps its neighbour.
    let mut all = earlier.clone();
    let are_new = new.iter().all(|&prefix| all.insert(prefix.into()));
    if are_new && !all.iter().zip(all.iter().skip(1)).any(|(a, b)| b.starts_with(a)) {
        return Ok(());
    }
    for (at, prefix) in new.iter().enumerate() {
        let earlier = earlier.iter().map(|other| (&**other, "an existing"));
        let later = new[at + 1..].iter().map(|&other| (other, "another provided"));
        let overlaps =
            |(other, _): &(&[u8], _)| other.starts_with(prefix) || prefix.starts_with(other);
        if let Some((other, which)) = earlier.chain(later).find(overlaps) {
            let [prefix, other] = [prefix, other].map(until_nul);
            let (middle, end) = (
                format!("' overlaps with {which} prefix '"),
                b"'. Prefixes for a single client must not overlap.",
            );
            let line = [b"ERR Prefix '", prefix, middle.as_bytes(), other, end].concat();
            return Err(CommandError::Line(line.into()));
        }
    }
    Ok(())
}

/// `None` if the client has tracking off.
fn current_options(cx: &Context<'_>) -> Option<TrackingOptions> {
    let Session { modes, shared, .. } = &*cx.session;
    modes.has(Mode::Tracking).then(|| cx.server.tracking.options(shared.id))?
}

pub(super) fn caching(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let options = current_options(cx).ok_or(CommandError::new(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
         OPTOUT mode enabled",
    ))?;
    let (is_valid, word, mode) = match choice(args.bytes()?, "YES", "NO")? {
        true => (options.opt_in, "YES", "OPTIN"),
        false => (options.opt_out, "NO", "OPTOUT"),
    };
    if !is_valid {
        let rule = "is only valid when tracking is enabled in";
        return Err(format!("ERR CLIENT CACHING {word} {rule} {mode} mode.").into());
    }
    cx.session.modes.set(Mode::Caching, true);
    Ok(Reply::ok())
}

pub(super) fn getredir(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let options = current_options(cx);
    Ok(options.map_or(-1, |options| options.redirect_id()).into())
}

pub(super) fn trackinginfo(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let options = current_options(cx);
    let (switch, options) =
        (if options.is_some() { "on" } else { "off" }, options.unwrap_or_default());
    let caching = cx.session.modes.has(Mode::Caching);
    let flags = [
        (switch, true),
        ("bcast", options.broadcast),
        ("optin", options.opt_in),
        ("caching-yes", options.opt_in && caching),
        ("optout", options.opt_out),
        ("caching-no", options.opt_out && caching),
        ("noloop", options.no_loop),
        ("broken_redirect", options.has_broken_redirect),
    ];
    let redirect = getredir(cx, args)?;
    Ok(cx.map([
        (
            "flags",
            cx.set(Reply::array(
                flags.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag),
            )),
        ),
        ("redirect", redirect),
        ("prefixes", Reply::array(options.prefixes)),
    ]))
}
