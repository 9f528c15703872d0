//! [`Bitmap`]: a string, seen as bits.

use std::ops::Bound;

use super::define::{calls, handle};
use crate::client::protocol::{Arg, Command, Each, Keys, Needs, Request, Span, names};
use crate::handle::IndexRange;
use crate::kind::Kind;
use crate::object::bitmap::{BitField, BitFieldOp, BitOp, BitOverflow};
use crate::value::Value;

/// Redis refuses even to read a bit from here on.
const MAX_BITS: u64 = 1 << 32;

handle!(Bitmap, bitmap, String, crate::Bitmap<'s>);

impl<'a> Bitmap<'a> {
    calls! { bitmap, "Bitmap", ['a];
        fn get(offset: u64) -> bool
            => bitmap.command("GETBIT", offset).void_if(offset >= MAX_BITS).reply();
        fn set(offset: u64, bit: bool) -> bool
            => bitmap.command("SETBIT", (offset, u64::from(bit))).reply();
        fn count_ones() -> u64 => bitmap.command("BITCOUNT", ()).reply();
        fn count_ones_in<R: IndexRange>(bits: R) -> u64 => {
            let span = Span::of(bits);
            bitmap.command("STRLEN", ()).then("BITCOUNT", in_bits(span))
                .map(move |(len, ones): (u64, u64)| if span.count(len * 8) == 0 { 0 } else { ones })
        };
        fn first_one<R: IndexRange>(bits: R) -> Option<u64> => bitmap.finding(true, bits);
        fn first_zero<R: IndexRange>(bits: R) -> Option<u64> => bitmap.finding(false, bits);
        fn combine_from<I: IntoIterator<Item: AsRef<[u8]>>>(op: BitOp, sources: I) -> usize => {
            let sources = names(sources);
            Command::new("BITOP", (op, bitmap.name(), Keys(&sources)))
                .checking(op.check(sources.len()))
                .on(&[Kind::String])
                .reply()
        };
        fn field(field: BitField) -> i64 => bitmap.command("BITFIELD_RO", ("GET", field))
            .void_if(field.offset >= MAX_BITS)
            .map(|(value, ())| value);
        fn apply<'s>(steps: &'s [BitFieldOp]) -> Vec<Option<i64>>
            => bitmap.command("BITFIELD", Each(steps.iter().copied())).reply();
    }

    /// Redis takes a last index before the start for index 0, and goes on past the last byte only
    /// if it is given no end. The length sets both right.
    fn finding(&self, bit: bool, bits: impl IndexRange) -> Request<Option<u64>> {
        let runs_on = !bit && bits.bounds().1 == Bound::Unbounded;
        let span = Span::of(bits);
        let find = self.command("STRLEN", ()).then("BITPOS", (u64::from(bit), in_bits(span)));
        find.map(move |(len, found): (u64, i64)| match span.count(len * 8) {
            0 if len > 0 => None,
            count => u64::try_from(found).ok().or((runs_on && count > 0).then_some(len * 8)),
        })
    }
}

fn in_bits(span: Span) -> impl Arg {
    (span != Span::ALL).then_some((span, "BIT", Needs("BITCOUNT|BITPOS BIT", "Redis 7.0")))
}

impl Arg for BitOp {
    fn write(self, command: &mut Command) {
        let needs = Needs("BITOP DIFF|DIFF1|ANDOR|ONE", "Redis 8.2");
        match self {
            Self::And => "AND".write(command),
            Self::Or => "OR".write(command),
            Self::Xor => "XOR".write(command),
            Self::Not => "NOT".write(command),
            Self::OnlyFirst => ("DIFF", needs).write(command),
            Self::OnlyOthers => ("DIFF1", needs).write(command),
            Self::FirstAndAnother => ("ANDOR", needs).write(command),
            Self::ExactlyOne => ("ONE", needs).write(command),
        }
    }
}

impl Arg for BitField {
    fn write(self, command: &mut Command) {
        let name = Value::from(format!("{}{}", if self.signed { 'i' } else { 'u' }, self.width));
        (self.check_width(), name, self.offset).write(command);
    }
}

impl Arg for BitFieldOp {
    fn write(self, command: &mut Command) {
        let (name, field, number, overflow) = match self {
            Self::Get(field) => return ("GET", field).write(command),
            Self::Set(field, number, overflow) => ("SET", field, number, overflow),
            Self::IncrBy(field, number, overflow) => ("INCRBY", field, number, overflow),
        };
        let overflow = match overflow {
            BitOverflow::Wrap => "WRAP",
            BitOverflow::Saturate => "SAT",
            BitOverflow::Fail => "FAIL",
        };
        ("OVERFLOW", overflow, name, field, number).write(command);
    }
}
