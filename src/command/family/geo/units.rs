//! Coordinates and distances, as arguments and as replies.

use crate::command::protocol::features::GEO_UPPER_CASE_UNITS;
use crate::command::protocol::{Args, CommandError, Keyword, Outcome, Version};
use crate::command::session::Context;
use crate::reply::{Reply, replies};
use crate::{Coordinates, DistanceUnit};

pub(super) fn coordinates(args: &mut Args<'_>) -> Outcome<Coordinates> {
    let (longitude, latitude) = (args.float()?, args.float()?);
    let invalid = |_| format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}");
    Ok(Coordinates::new(longitude, latitude).check().map_err(invalid)?)
}

pub(super) fn unit(name: &[u8], version: Version) -> Outcome<DistanceUnit> {
    match Keyword::new(name).bytes() {
        _ if !version.has(GEO_UPPER_CASE_UNITS) && name.iter().any(u8::is_ascii_uppercase) => {
            Err(CommandError::new("ERR unsupported unit provided. please use m, km, ft, mi"))
        }
        b"M" => Ok(DistanceUnit::Meters),
        b"KM" => Ok(DistanceUnit::Kilometers),
        b"FT" => Ok(DistanceUnit::Feet),
        b"MI" => Ok(DistanceUnit::Miles),
        _ => Err(CommandError::new("ERR unsupported unit provided. please use M, KM, FT, MI")),
    }
}

pub(super) fn position(cx: &Context<'_>, at: Coordinates) -> Reply {
    replies![cx.double(at.longitude), cx.double(at.latitude)]
}

/// A distance has four decimals, and is text in both protocols.
pub(super) fn distance(distance: f64) -> Reply {
    let units = (distance * 1e4).round_ties_even() as u64;
    let mut digits = itoa::Buffer::new();
    let (whole, mut text) = (digits.format(units / 10_000).as_bytes(), [b'.'; 24]);
    let decimals = [1000, 100, 10, 1].map(|place| b'0' + (units / place % 10) as u8);
    text[..whole.len()].copy_from_slice(whole);
    text[whole.len() + 1..][..4].copy_from_slice(&decimals);
    Reply::bulk(&text[..whole.len() + 5])
}
