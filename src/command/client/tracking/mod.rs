//! `CLIENT TRACKING`: telling clients when the keys that they have cached change.

mod table;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::table::Options;
pub(crate) use self::table::{Tracking, as_client};
use super::choice;
use crate::c_string::until_nul;
use crate::command::Reply;
use crate::command::dispatch::{Args, Context, Fault, Mode, Outcome, Session};
use crate::value::Value;

pub(super) fn tracking(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let switch = args.bytes()?;
    let (mut options, mut prefixes) = (Options::default(), Vec::new());
    while let Some(option) = args.keyword() {
        match option.bytes() {
            b"REDIRECT" if options.redirect.is_some() && !args.is_empty() => {
                return Err(Fault::new("ERR A client can only redirect to a single other client"));
            }
            b"REDIRECT" => {
                let unknown = Fault::new("ERR The client ID you want redirect to does not exist");
                let target = cx.server.live_client(args.integer()?).ok_or(unknown)?;
                options.redirect = Some((target.id, Arc::downgrade(&target)));
            }
            b"BCAST" => options.broadcast = true,
            b"OPTIN" => options.opt_in = true,
            b"OPTOUT" => options.opt_out = true,
            b"NOLOOP" => options.no_loop = true,
            b"PREFIX" => prefixes.push(args.bytes()?),
            _ => return Err(Fault::SYNTAX),
        }
    }
    let tracking = &cx.server.tracking;
    if !choice(switch, "ON", "OFF")? {
        cx.session.stop_tracking(tracking);
        return Ok(Reply::ok());
    }
    let earlier = cx.tracking_options();
    check_modes(&options, earlier.as_ref(), !prefixes.is_empty())?;
    options.prefixes = earlier.map(|earlier| earlier.prefixes).unwrap_or_default();
    check_overlaps(&prefixes, &options.prefixes)?;
    if options.broadcast && prefixes.is_empty() {
        prefixes.push(b"");
    }
    options.prefixes.extend(prefixes.into_iter().map(Value::from));
    // Only a first start changes the shards. Prefixes must not start in the middle of a write.
    let profile = &cx.session.profile;
    if options.broadcast || !tracking.has_user(profile.id) {
        cx.with_every_shard(|scope| {
            scope.set_tracker(Some(Arc::clone(tracking) as _))?;
            tracking.start(profile, options);
            Ok(())
        })?;
    } else {
        tracking.start(profile, options);
    }
    cx.session.modes.set(Mode::Tracking, true);
    Ok(Reply::ok())
}

fn check_modes(new: &Options, earlier: Option<&Options>, has_prefixes: bool) -> Outcome<()> {
    let switch = |what| {
        format!(
            "ERR You can't switch {what} before disabling tracking for this client, and then \
             re-enabling it with a different mode."
        )
    };
    Err(if has_prefixes && !new.broadcast {
        Fault::new("ERR PREFIX option requires BCAST mode to be enabled")
    } else if earlier.is_some_and(|old| old.broadcast != new.broadcast) {
        switch("BCAST mode on/off").into()
    } else if new.broadcast && (new.opt_in || new.opt_out) {
        Fault::new("ERR OPTIN and OPTOUT are not compatible with BCAST")
    } else if new.opt_in && new.opt_out {
        Fault::new("ERR You can't specify both OPTIN mode and OPTOUT mode")
    } else if earlier.is_some_and(|old| old.opt_in && new.opt_out || old.opt_out && new.opt_in) {
        switch("OPTIN/OPTOUT mode").into()
    } else {
        return Ok(());
    })
}

fn check_overlaps(new: &[&[u8]], earlier: &BTreeSet<Value>) -> Outcome<()> {
    let mut sorted: Vec<&[u8]> = new.iter().copied().chain(earlier.iter().map(|p| &**p)).collect();
    sorted.sort_unstable();
    if !sorted.windows(2).any(|pair| pair[1].starts_with(pair[0])) {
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
            return Err(Fault::Line(line.into()));
        }
    }
    Ok(())
}

impl Context<'_> {
    /// `None` if the client has tracking off.
    fn tracking_options(&self) -> Option<Options> {
        let Session { modes, profile, .. } = &*self.session;
        modes.has(Mode::Tracking).then(|| self.server.tracking.options(profile.id))?
    }
}

impl Session {
    pub(super) fn stop_tracking(&mut self, tracking: &Tracking) {
        self.modes.set(Mode::Caching, false);
        if self.modes.set(Mode::Tracking, false) {
            tracking.stop(self.profile.id);
        }
    }
}

pub(super) fn caching(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let options = cx.tracking_options().ok_or(Fault::new(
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
    let options = cx.tracking_options();
    Ok(options.map_or(-1, |options| options.redirect_id()).into())
}

pub(super) fn trackinginfo(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let options = cx.tracking_options();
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
        ("broken_redirect", options.is_broken),
    ];
    let redirect = getredir(cx, args)?;
    Ok(cx.map([
        ("flags", cx.set(flags.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag))),
        ("redirect", redirect),
        ("prefixes", Reply::array(options.prefixes)),
    ]))
}
