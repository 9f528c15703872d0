//! The bitmap commands.

use smallvec::SmallVec;

use crate::c_string::until_nul;
use crate::command::protocol::features::{BIT_UNITS, BITCOUNT_WITHOUT_END, BITOP_DIFFERENCES};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome, integer, key};
use crate::command::session::{Context, Row, command};
use crate::handle::{FirstToLast, Unit};
use crate::number;
use crate::object::bitmap::{BitField, BitFieldOp, BitOp, BitOverflow};
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("bitcount", -2, &bitcount, "readonly @bitmap", &[key(1, "RO access")]),
    command("bitfield", -2, &bitfield, "write denyoom @bitmap", &[key(1, "RW access update variable_flags")]),
    command("bitfield_ro", -2, &bitfield_ro, "readonly fast @bitmap", &[key(1, "RO access")]),
    command("bitop", -4, &bitop, "write denyoom @bitmap", &[key(2, "OW update"), key(3, "RO access").through(-1, 1)]),
    command("bitpos", -3, &bitpos, "readonly @bitmap", &[key(1, "RO access")]),
    command("getbit", 3, &getbit, "readonly fast @bitmap", &[key(1, "RO access")]),
    command("setbit", 4, &setbit, "write denyoom @bitmap", &[key(1, "RW access update")]),
];

const BAD_OFFSET: CommandError =
    CommandError::new("ERR bit offset is not an integer or out of range");
const BAD_TYPE: CommandError = CommandError::new(
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
);

/// Redis: even a read's offset must be within the longest string.
fn offset(cx: &Context<'_>, offset: Option<i64>) -> Outcome<u64> {
    let limit = cx.db.scope.limits()?.max_string_bytes as u64;
    let offset = offset.and_then(|offset| u64::try_from(offset).ok());
    offset.filter(|offset| offset / 8 < limit).ok_or_else(|| BAD_OFFSET)
}

fn getbit(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, at] = args.take()?;
    Ok(cx.db.bitmap(key).get(offset(cx, number::parse_i64(at))?)?.into())
}

fn setbit(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, at, bit] = args.take()?;
    let at = offset(cx, number::parse_i64(at))?;
    if !matches!(bit, b"0" | b"1") {
        return Err(CommandError::new("ERR bit is not an integer or out of range"));
    }
    Ok(cx.db.bitmap(key).set(at, bit == b"1")?.into())
}

fn unit(cx: &Context<'_>, word: Option<&&[u8]>) -> Outcome<Unit> {
    match word.map(|word| Keyword::new(word)).as_ref().map(Keyword::bytes) {
        Some(_) if !cx.has(BIT_UNITS) => Err(CommandError::SYNTAX),
        None | Some(b"BYTE") => Ok(Unit::Byte),
        Some(b"BIT") => Ok(Unit::Bit),
        Some(_) => Err(CommandError::SYNTAX),
    }
}

fn bitcount(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let bitmap = cx.db.bitmap(args.bytes()?);
    let count = match args.rest() {
        [] => bitmap.count_ones(),
        [first] if cx.has(BITCOUNT_WITHOUT_END) => {
            bitmap.count_in(FirstToLast(integer(first)?, -1), Unit::Byte)
        }
        [first, last, rest @ ..] if rest.len() <= 1 => {
            let range = FirstToLast(integer(first)?, integer(last)?).unless_reversed();
            bitmap.count_in(range, unit(cx, rest.first())?)
        }
        _ => return Err(CommandError::SYNTAX),
    };
    Ok(count?.into())
}

fn bitpos(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let bitmap = cx.db.bitmap(args.bytes()?);
    let bit = match args.integer()? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(CommandError::new("ERR The bit argument must be 1 or 0.")),
    };
    let position = match args.rest() {
        [] => bitmap.position_in(bit, .., Unit::Byte),
        [first] => bitmap.position_in(bit, integer(first)?.., Unit::Byte),
        [first, last, rest @ ..] if rest.len() <= 1 => {
            let (first, unit) = (integer(first)?, unit(cx, rest.first())?);
            bitmap.position_in(bit, FirstToLast(first, integer(last)?), unit)
        }
        _ => return Err(CommandError::SYNTAX),
    };
    Ok(position?.map_or(Reply::Integer(-1), Reply::from))
}

fn bitop(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let word = Keyword::new(args.bytes()?);
    let op = match word.bytes() {
        b"AND" => BitOp::And,
        b"OR" => BitOp::Or,
        b"XOR" => BitOp::Xor,
        b"NOT" => BitOp::Not,
        _ if !cx.has(BITOP_DIFFERENCES) => return Err(CommandError::SYNTAX),
        b"DIFF" => BitOp::OnlyFirst,
        b"DIFF1" => BitOp::OnlyOthers,
        b"ANDOR" => BitOp::FirstAndAnother,
        b"ONE" => BitOp::ExactlyOne,
        _ => return Err(CommandError::SYNTAX),
    };
    let target = cx.db.bitmap(args.bytes()?);
    if op.check(args.len()).is_err() {
        let needs =
            if op == BitOp::Not { "a single source key" } else { "at least two source keys" };
        let name = word.bytes().escape_ascii();
        return Err(format!("ERR BITOP {name} must be called with {needs}.").into());
    }
    Ok(target.combine_from(op, args.rest())?.into())
}

fn bitfield(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let bitmap = cx.db.bitmap(args.bytes()?);
    Ok(Reply::Array(bitmap.apply_each(&steps(cx, args)?, Reply::from)?))
}

fn bitfield_ro(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let bitmap = cx.db.bitmap(args.bytes()?);
    let steps = steps(cx, args)?;
    if steps.iter().any(|step| step.is_write()) {
        return Err(CommandError::new("ERR BITFIELD_RO only supports the GET subcommand"));
    }
    Ok(Reply::Array(bitmap.apply_each(&steps, Reply::from)?))
}

fn steps(cx: &Context<'_>, mut args: Args<'_>) -> Outcome<SmallVec<[BitFieldOp; 4]>> {
    let (mut steps, mut overflow) = (SmallVec::new(), BitOverflow::Wrap);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"GET" => steps.push(BitFieldOp::Get(field(cx, args.take()?)?)),
            name @ (b"SET" | b"INCRBY") => {
                let [kind, at, number] = args.take()?;
                let step = if name == b"SET" { BitFieldOp::Set } else { BitFieldOp::IncrBy };
                steps.push(step(field(cx, [kind, at])?, integer(number)?, overflow));
            }
            b"OVERFLOW" => {
                overflow = match Keyword::new(args.bytes()?).bytes() {
                    b"WRAP" => BitOverflow::Wrap,
                    b"SAT" => BitOverflow::Saturate,
                    b"FAIL" => BitOverflow::Fail,
                    _ => return Err(CommandError::new("ERR Invalid OVERFLOW type specified")),
                };
            }
            _ => return Err(CommandError::SYNTAX),
        }
    }
    Ok(steps)
}

/// Reads a type such as `u8`, and an offset such as `16` or `#2`.
fn field(cx: &Context<'_>, [kind, at]: [&[u8]; 2]) -> Outcome<BitField> {
    let (make, digits): (fn(u32) -> BitField, _) = match kind {
        [b'i', digits @ ..] => (BitField::signed, digits),
        [b'u', digits @ ..] => (BitField::unsigned, digits),
        _ => return Err(BAD_TYPE),
    };
    let digits = until_nul(digits);
    let width = number::parse_i64(digits)
        .and_then(|width| width.try_into().ok())
        .ok_or_else(|| BAD_TYPE)?;
    make(width).check_width().or(Err(BAD_TYPE))?;
    let at = match at {
        // Redis: the product wraps around.
        [b'#', index @ ..] => {
            number::parse_i64(index).map(|index| index.wrapping_mul(width.into()))
        }
        _ => number::parse_i64(at),
    };
    Ok(make(width).at(offset(cx, at)?))
}
