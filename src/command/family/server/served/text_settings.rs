//! The settings of a served store whose values are text.

use std::path::Path;

use super::persistence::{NO_DISK, has_disk};
use crate::command::family::server::setting::{Change, IMMUTABLE, TextSetting, memory};
use crate::command::protocol::Keyword;
use crate::command::session::Context;
use crate::command::session::served::{Disk, OutputLimit, SavePoint};
use crate::number;
use crate::value::Value;

const PROTECTED: &str = "can't set protected config";

/// A setting that only the start of a program can give another value.
macro_rules! fixed {
    ($name:literal, $default:literal) => {
        TextSetting { names: &[$name], get: |cx| fixed(cx, $name, $default), check: Err(IMMUTABLE) }
    };
}

#[rustfmt::skip]
pub(super) const SETTINGS: &[TextSetting] = &[
    TextSetting { names: &["client-output-buffer-limit"], get: output_limits, check: Ok(set_output_limits) },
    TextSetting { names: &["dbfilename"], get: |cx| part_of_file(cx, |file| file.file_name().map(Path::new)), check: Err(PROTECTED) },
    TextSetting { names: &["dir"], get: |cx| part_of_file(cx, Path::parent), check: Err(PROTECTED) },
    TextSetting { names: &["latency-tracking-info-percentiles"], get: percentiles, check: Ok(set_percentiles) },
    TextSetting { names: &["save"], get: save_points, check: Ok(set_save_points) },
    fixed!("bind", "127.0.0.1"),
    fixed!("daemonize", "no"),
    fixed!("logfile", ""),
    fixed!("pidfile", ""),
    fixed!("shutdown-on-sigint", "default"),
    fixed!("shutdown-on-sigterm", "default"),
    fixed!("tls-auth-clients", "yes"),
    fixed!("tls-ca-cert-file", ""),
    fixed!("tls-cert-file", ""),
    fixed!("tls-key-file", ""),
    fixed!("unixsocketperm", "0"),
];

fn fixed(cx: &Context<'_>, name: &str, default: &str) -> Value {
    cx.server.served.settings.fixed.lock().get(name).cloned().unwrap_or_else(|| default.into())
}

/// Empty for a fake that saves to memory.
fn part_of_file(cx: &Context<'_>, part: fn(&Path) -> Option<&Path>) -> Value {
    match &cx.server.served.persistence.lock().disk {
        Disk::File(file) => part(file).unwrap_or(file).as_os_str().as_encoded_bytes().into(),
        Disk::None | Disk::Memory(_) => Value::default(),
    }
}

/// Redis: each single space ends a word.
fn words(text: &[u8]) -> Vec<&[u8]> {
    text.split(|&byte| byte == b' ').filter(|_| !text.is_empty()).collect()
}

fn spaced(words: impl Iterator<Item = String>) -> Value {
    Vec::from_iter(words).join(" ").into()
}

fn save_points(cx: &Context<'_>) -> Value {
    let points = &cx.server.served.persistence.lock().save_points;
    spaced(points.iter().map(|point| format!("{} {}", point.seconds, point.changes)))
}

fn set_save_points(cx: &Context<'_>, text: &[u8]) -> Result<Change, String> {
    let point = |pair: &[&[u8]]| {
        let seconds = number::parse_i64(pair[0]).filter(|&seconds| seconds > 0)?;
        Some(SavePoint { seconds, changes: number::parse_i64(pair.get(1)?)?.try_into().ok()? })
    };
    let points: Vec<_> =
        words(text).chunks(2).map(point).collect::<Option<_>>().ok_or("Invalid save parameters")?;
    if !points.is_empty() && !has_disk(cx) {
        return Err(NO_DISK.into());
    }
    Ok(Box::new(|cx| {
        cx.server.served.persistence.lock().save_points = points;
        cx.server.review_saving();
        cx.server.served.wake_crons();
        Ok(())
    }))
}

fn percentiles(cx: &Context<'_>) -> Value {
    spaced(cx.server.served.settings.percentiles.lock().iter().map(f64::to_string))
}

fn set_percentiles(_: &Context<'_>, text: &[u8]) -> Result<Change, String> {
    let percentile = |word| match number::parse_f64(word) {
        Some(percent @ 0.0..=100.0) => Ok(percent),
        Some(_) => {
            Err("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
        }
        None => Err("Invalid latency-tracking-info-percentiles parameters"),
    };
    let percentiles = words(text).into_iter().map(percentile).collect::<Result<_, _>>()?;
    Ok(Box::new(|cx| {
        *cx.server.served.settings.percentiles.lock() = percentiles;
        Ok(())
    }))
}

fn output_limits(cx: &Context<'_>) -> Value {
    let limits = *cx.server.served.settings.output_limits.lock();
    spaced(["normal", "slave", "pubsub"].iter().zip(limits).map(|(class, limit)| {
        format!("{class} {} {} {}", limit.hard_bytes, limit.soft_bytes, limit.soft_seconds)
    }))
}

fn set_output_limits(cx: &Context<'_>, text: &[u8]) -> Result<Change, String> {
    let (words, mut limits) = (words(text), *cx.server.served.settings.output_limits.lock());
    let (classes, []) = words.as_chunks() else {
        return Err("Wrong number of arguments in buffer limit configuration.".into());
    };
    for &[class, hard, soft, seconds] in classes {
        let at = match Keyword::new(class).bytes() {
            b"NORMAL" => 0,
            b"REPLICA" | b"SLAVE" => 1,
            b"PUBSUB" => 2,
            _ => return Err("Invalid client class specified in buffer limit configuration.".into()),
        };
        let limit = || {
            Some(OutputLimit {
                hard_bytes: memory(hard)?.try_into().ok()?,
                soft_bytes: memory(soft)?.try_into().ok()?,
                soft_seconds: number::parse_i64(seconds)?.try_into().ok()?,
            })
        };
        limits[at] = limit()
            .ok_or("Error in hard, soft or soft_seconds setting in buffer limit configuration.")?;
    }
    Ok(Box::new(move |cx| {
        *cx.server.served.settings.output_limits.lock() = limits;
        for client in cx.server.live_clients_where(&|client| client.socket.is_some()) {
            cx.server.size_mailbox(&client);
        }
        Ok(())
    }))
}
