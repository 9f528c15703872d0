//! Redis's own packed sequences, which an RDB string may hold.
//!
//! ```text
//! listpack  | bytes: u32 | count: u16 | form, data, size | ... | 0xff |
//! ziplist   | bytes: u32 | last: u32 | count: u16 | size of the one before, form, data | ... | 0xff |
//! zipmap    | pairs: u8 | length, name | length, spare: u8, value, spare bytes | ... | 0xff |
//! intset    | width: u32 | count: u32 | integer | ... |
//! ```
//!
//! An element is a string or an integer, and an integer stands for its text.

use super::format::{Target, Version};
use super::reader::Reader;
use super::writer::Writer;
use super::{Outcome, Problem};
use crate::handle::Bytes;
use crate::number;
use crate::value::Value;

const END: u8 = 0xff;
/// The count of a sequence that is too long to have one.
const UNCOUNTED: u16 = u16::MAX;
const LISTPACK_HEADER: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Packing {
    Listpack,
    Ziplist,
    Zipmap,
    Intset,
}

impl Packing {
    /// The elements of a sequence.
    pub(super) fn unpack(self, packed: &[u8]) -> Outcome<Vec<Bytes<'_>>> {
        let (mut reader, mut elements) = (Reader::new(packed), Vec::new());
        let (outcome, complaint) = match self {
            Self::Listpack => (listpack(&mut reader, &mut elements), "a listpack is malformed"),
            Self::Ziplist => (ziplist(&mut reader, &mut elements), "a ziplist is malformed"),
            Self::Zipmap => (zipmap(&mut reader, &mut elements), "a zipmap is malformed"),
            Self::Intset => (intset(&mut reader, &mut elements), "an intset is malformed"),
        };
        let is_whole = outcome.is_ok() && reader.is_empty();
        if is_whole { Ok(elements) } else { Err(Problem::Corrupt(complaint)) }
    }
}

/// Gives `None` for any damage, which the caller reports as a malformed sequence.
const MALFORMED: Problem = Problem::Corrupt("");

fn ensure(holds: bool) -> Outcome {
    if holds { Ok(()) } else { Err(MALFORMED) }
}

fn text(integer: i64) -> Bytes<'static> {
    Value::from(integer).into()
}

fn word(reader: &mut Reader<'_>) -> Outcome<usize> {
    Ok(u32::from_le_bytes(reader.array()?) as usize)
}

/// Checks a header against all that was read.
fn ensure_totals(reader: &Reader<'_>, size: usize, count: u16, found: usize) -> Outcome {
    ensure(reader.offset() == size && (count == UNCOUNTED || usize::from(count) == found))
}

fn listpack<'a>(reader: &mut Reader<'a>, elements: &mut Vec<Bytes<'a>>) -> Outcome {
    let (size, count) = (word(reader)?, u16::from_le_bytes(reader.array()?));
    elements.reserve(usize::from(count).min(256));
    loop {
        let start = reader.offset();
        let form = reader.byte()?;
        let string = |reader: &mut Reader<'a>, len: usize| reader.bytes(len).map(Bytes::from);
        elements.push(match form {
            ..0x80 => text(form.into()),
            0x80..0xc0 => string(reader, (form & 0x3f).into())?,
            0xc0..0xe0 => text((i16::from_be_bytes([form, reader.byte()?]) << 3 >> 3).into()),
            0xe0..0xf0 => {
                let len = u16::from_be_bytes([form & 0x0f, reader.byte()?]);
                string(reader, len.into())?
            }
            0xf0 => word(reader).and_then(|len| string(reader, len))?,
            0xf1..=0xf3 => text(reader.signed(usize::from(form - 0xf1) + 2)?),
            0xf4 => text(reader.signed(8)?),
            END => return ensure_totals(reader, size, count, elements.len()),
            _ => return Err(MALFORMED),
        });
        let size = reader.offset() - start;
        if reader.bytes(width_of_size(size))?[0] == 0 && is_disputed(size) {
            reader.byte()?;
        }
    }
}

/// How many bytes spell the size of a listpack's element, at seven bits each.
fn width_of_size(size: usize) -> usize {
    size.ilog2() as usize / 7 + 1
}

/// Redis: up to 7.0 it spells these sizes with a leading zero, which 8.8 and Valkey 9 do not.
/// Neither side reads the other's spelling.
fn is_disputed(size: usize) -> bool {
    matches!(size, 0x3fff | 0x1f_ffff | 0xfff_ffff)
}

fn ziplist<'a>(reader: &mut Reader<'a>, elements: &mut Vec<Bytes<'a>>) -> Outcome {
    let (size, _last, count) = (word(reader)?, word(reader)?, u16::from_le_bytes(reader.array()?));
    loop {
        match reader.byte()? {
            END => return ensure_totals(reader, size, count, elements.len()),
            0xfe => _ = word(reader)?,
            _ => {}
        }
        elements.push(match reader.byte()? {
            form @ ..=0x80 => {
                let len = match form {
                    ..0x40 => form.into(),
                    0x40..0x80 => u16::from_be_bytes([form & 0x3f, reader.byte()?]).into(),
                    _ => u32::from_be_bytes(reader.array()?) as usize,
                };
                reader.bytes(len)?.into()
            }
            0xfe => text(reader.signed(1)?),
            0xc0 => text(reader.signed(2)?),
            0xf0 => text(reader.signed(3)?),
            0xd0 => text(reader.signed(4)?),
            0xe0 => text(reader.signed(8)?),
            form @ 0xf1..=0xfd => text((form - 0xf1).into()),
            _ => return Err(MALFORMED),
        });
    }
}

fn zipmap<'a>(reader: &mut Reader<'a>, elements: &mut Vec<Bytes<'a>>) -> Outcome {
    /// As a count, it means too many to count. As a length, it means that one of 32 bits follows.
    const LARGE: u8 = 254;

    let pairs = reader.byte()?;
    loop {
        let len = match reader.byte()? {
            END => return ensure(pairs == LARGE || 2 * usize::from(pairs) == elements.len()),
            LARGE => word(reader)?,
            len => len.into(),
        };
        let spare = if elements.len() % 2 == 1 { reader.byte()? } else { 0 };
        elements.push(reader.bytes(len)?.into());
        reader.bytes(spare.into())?;
    }
}

fn intset(reader: &mut Reader<'_>, elements: &mut Vec<Bytes<'_>>) -> Outcome {
    let (width, count) = (word(reader)?, word(reader)?);
    ensure(matches!(width, 2 | 4 | 8))?;
    for _ in 0..count {
        elements.push(text(reader.signed(width)?));
    }
    Ok(())
}

/// Builds listpacks, one after another, in one buffer.
pub(super) struct ListpackWriter {
    bytes: Vec<u8>,
    count: usize,
    target: Target,
    has_disputed_size: bool,
}

impl ListpackWriter {
    pub(super) fn new(target: Target) -> Self {
        Self { bytes: vec![0; LISTPACK_HEADER], count: 0, target, has_disputed_size: false }
    }

    pub(super) fn string(&mut self, string: &[u8]) {
        // Redis: it expects whatever spells an integer to be stored as one.
        if let Some(integer) = number::parse_i64(string) {
            return self.integer(integer);
        }
        match string.len() {
            len @ ..0x40 => self.element(&[0x80 | len as u8], string),
            len @ 0x40..0x1000 => self.element(&(0xe000 | len as u16).to_be_bytes(), string),
            len => self.element(&[&[0xf0][..], &(len as u32).to_le_bytes()].concat(), string),
        }
    }

    pub(super) fn integer(&mut self, integer: i64) {
        let bytes = integer.to_le_bytes();
        match integer {
            0..0x80 => self.element(&bytes[..1], &[]),
            -0x1000..0x1000 => self.element(&[0xc0 | bytes[1] & 0x1f], &bytes[..1]),
            -0x8000..0x8000 => self.element(&[0xf1], &bytes[..2]),
            -0x80_0000..0x80_0000 => self.element(&[0xf2], &bytes[..3]),
            -0x8000_0000..0x8000_0000 => self.element(&[0xf3], &bytes[..4]),
            _ => self.element(&[0xf4], &bytes),
        }
    }

    #[inline]
    fn element(&mut self, form: &[u8], data: &[u8]) {
        self.bytes.extend_from_slice(form);
        self.bytes.extend_from_slice(data);
        let size = form.len() + data.len();
        self.has_disputed_size |= is_disputed(size);
        let is_padded = self.target == Target::Redis70 && is_disputed(size);
        let width = width_of_size(size) + usize::from(is_padded);
        for place in (0..width).rev() {
            let is_first = place == width - 1;
            self.bytes.push((size >> (7 * place)) as u8 & 0x7f | u8::from(!is_first) << 7);
        }
        self.count += 1;
    }

    /// Writes the listpack as a string, and starts the next.
    pub(super) fn finish(&mut self, writer: &mut Writer) -> Outcome {
        self.bytes.push(END);
        let size = u32::try_from(self.bytes.len());
        let size = size.or(Err(Problem::NotForTarget("a stream entry of 4 GiB or more")))?;
        let count = u16::try_from(self.count).unwrap_or(UNCOUNTED);
        self.bytes[..4].copy_from_slice(&size.to_le_bytes());
        self.bytes[4..LISTPACK_HEADER].copy_from_slice(&count.to_le_bytes());
        writer.string(&self.bytes);
        // A server that would misread the listpack must refuse it by its version.
        match self.target {
            Target::Redis if self.has_disputed_size => writer.require(Version::REDIS_8_8),
            Target::Valkey if self.has_disputed_size => writer.require(Version::VALKEY_9),
            _ => {}
        }
        self.bytes.truncate(LISTPACK_HEADER);
        self.count = 0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listpack_holds_elements_on_both_sides_of_every_boundary() {
        let integers =
            (0..63).flat_map(|bit| [1_i64 << bit, (1 << bit) - 1, -(1 << bit), !(1 << bit)]);
        let mut elements: Vec<Vec<u8>> =
            integers.map(|integer| integer.to_string().into()).collect();
        elements
            .extend([0, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378].map(|len| vec![b'x'; len]));
        for (target, version) in [(Target::Redis70, 10), (Target::Redis, 14), (Target::Valkey, 80)]
        {
            let (mut pack, mut writer) = (ListpackWriter::new(target), Writer::new(target, 0));
            elements.iter().for_each(|element| pack.string(element));
            pack.finish(&mut writer).unwrap();
            let packed = Reader::new(&writer.bytes).string().unwrap();
            let unpacked = Packing::Listpack.unpack(&packed).unwrap();
            assert!(unpacked.iter().map(|element| &**element).eq(&elements));
            assert_eq!(writer.version, Version(version));
        }
    }
}
