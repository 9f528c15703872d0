//! Integers of any width, at any bit offset.

use crate::error::{Error, Result};

/// Where an integer lies in a bitmap: its sign, its width and its offset. Its highest bit is first.
///
/// A signed field has 1 to 64 bits and an unsigned one 1 to 63, so that any value fits an `i64`.
/// A call that is given another width fails with [`Error::InvalidArgument`].
///
/// # Examples
///
/// ```
/// use keyloft::BitField;
///
/// assert_eq!(BitField::unsigned(4).nth(3), BitField::unsigned(4).at(12));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitField {
    pub(crate) signed: bool,
    pub(crate) width: u32,
    pub(crate) offset: u64,
}

/// What a write does with a number that does not fit its [`BitField`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BitOverflow {
    /// Keeps the lowest bits.
    #[default]
    Wrap,
    /// Writes the field's least or greatest value.
    #[doc(alias = "SAT")]
    Saturate,
    /// Leaves the field as it is, and gives `None`.
    Fail,
}

/// One step of [`Bitmap::apply`](crate::Bitmap::apply).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitFieldOp {
    /// Gives the field's value.
    Get(BitField),
    /// Writes a number, and gives the old value. As in Redis, a negative number counts as too
    /// large for an unsigned field.
    Set(BitField, i64, BitOverflow),
    /// Adds a number, and gives the new value.
    IncrBy(BitField, i64, BitOverflow),
}

impl BitField {
    /// Describes a two's complement integer of `width` bits, at offset 0.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("flags").set(b"\xf0")?;
    /// assert_eq!(store.bitmap("flags").field(keyloft::BitField::signed(4))?, -1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub const fn signed(width: u32) -> Self {
        Self { signed: true, width, offset: 0 }
    }

    /// Describes an unsigned integer of `width` bits, at offset 0.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("flags").set(b"\xf0")?;
    /// assert_eq!(store.bitmap("flags").field(keyloft::BitField::unsigned(4))?, 15);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub const fn unsigned(width: u32) -> Self {
        Self { signed: false, width, offset: 0 }
    }

    /// Moves the field to start at bit `offset`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("flags").set(b"\xf0")?;
    /// assert_eq!(store.bitmap("flags").field(keyloft::BitField::unsigned(4).at(2))?, 0b1100);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub const fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Moves the field to place `index` in an array of such fields, which Redis writes `#index`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("levels").set(b"\x12\x34")?;
    /// assert_eq!(store.bitmap("levels").field(keyloft::BitField::unsigned(4).nth(2))?, 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub const fn nth(self, index: u64) -> Self {
        self.at(index.saturating_mul(self.width as u64))
    }

    /// Returns the offset of the field's last bit.
    pub(crate) fn last_bit(self) -> u64 {
        self.offset.saturating_add(u64::from(self.width) - 1)
    }

    pub(crate) fn check_width(self) -> Result<()> {
        if !(1..=63 + u32::from(self.signed)).contains(&self.width) {
            return Err(Error::InvalidArgument("a bit field has 1 to 63 bits, or 64 if signed"));
        }
        Ok(())
    }

    /// Bits past the end are zero.
    pub(crate) fn read(self, bytes: &[u8]) -> i64 {
        self.truncate((self.window(bytes) >> self.shift()) as i64)
    }

    /// The field must be within `bytes`.
    fn write(self, bytes: &mut [u8], value: i64) {
        let mask = ((1 << self.width) - 1) << self.shift();
        let window = self.window(bytes) & !mask | (value as u128) << self.shift() & mask;
        let target = &mut bytes[(self.offset / 8) as usize..=(self.last_bit() / 8) as usize];
        crate::bytes::copy(target, &window.to_be_bytes()[..target.len()]);
    }

    /// Returns the 16 bytes from the field's first, as one number.
    fn window(self, bytes: &[u8]) -> u128 {
        let rest = bytes.get(super::locate(self.offset).0..).unwrap_or_default();
        u128::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            crate::bytes::copy(&mut padded[..rest.len()], rest);
            padded
        }))
    }

    /// Returns how many bits of the window come after the field.
    fn shift(self) -> u32 {
        128 - (self.offset % 8) as u32 - self.width
    }

    fn truncate(self, value: i64) -> i64 {
        let spare = 64 - self.width;
        if self.signed {
            value << spare >> spare
        } else {
            ((value as u64) << spare >> spare) as i64
        }
    }

    fn bounds(self) -> (i128, i128) {
        let max = (1 << (self.width - u32::from(self.signed))) - 1;
        (if self.signed { -max - 1 } else { 0 }, max)
    }

    fn fit(self, value: i128, overflow: BitOverflow) -> Option<i64> {
        let (min, max) = self.bounds();
        match overflow {
            BitOverflow::Wrap => Some(self.truncate(value as i64)),
            BitOverflow::Saturate => Some(value.clamp(min, max) as i64),
            BitOverflow::Fail => (min..=max).contains(&value).then_some(value as i64),
        }
    }

    /// Returns the number that Redis takes `value` for, when it is to be written as it is.
    fn widen(self, value: i64) -> i128 {
        // Redis: a number whose distance from the greatest value overflows counts as too large.
        let wraps = self.width < 64 && self.bounds().1 - i128::from(value) > i64::MAX.into();
        if !self.signed || wraps { (value as u64).into() } else { value.into() }
    }
}

impl BitFieldOp {
    pub(crate) fn field(self) -> BitField {
        let (Self::Get(field) | Self::Set(field, ..) | Self::IncrBy(field, ..)) = self;
        field
    }

    pub(crate) fn is_write(self) -> bool {
        !matches!(self, Self::Get(_))
    }

    /// Returns the step's result, and whether it changed a bit. A written field is within `bytes`.
    pub(crate) fn apply(self, bytes: &mut [u8]) -> (Option<i64>, bool) {
        let field = self.field();
        let old = field.read(bytes);
        let new = match self {
            Self::Get(_) => return (Some(old), false),
            Self::Set(_, value, overflow) => field.fit(field.widen(value), overflow),
            Self::IncrBy(_, by, overflow) => field.fit(i128::from(old) + i128::from(by), overflow),
        };
        let Some(new) = new else { return (None, false) };
        field.write(bytes, new);
        (Some(if matches!(self, Self::Set(..)) { old } else { new }), new != old)
    }
}

#[cfg(test)]
mod tests {
    use super::BitOverflow::*;
    use super::*;

    #[test]
    fn a_write_touches_its_own_bits_only() {
        for width in 1..=64 {
            for offset in 0..16 {
                let (field, mut bytes) = (BitField::signed(width).at(offset), [0; 10]);
                field.write(&mut bytes, -1);
                assert_eq!(field.read(&bytes), -1);
                let ones = (0..80).filter(|&at| super::super::get(&bytes, at));
                assert!(ones.eq(offset..=field.last_bit()), "{field:?}");
            }
        }
    }

    #[test]
    fn overflow_wraps_saturates_or_fails() {
        let (i8, u8, i64) = (BitField::signed(8), BitField::unsigned(8), BitField::signed(64));
        let cases = [
            (BitFieldOp::IncrBy(i8, 130, Wrap), -126),
            (BitFieldOp::IncrBy(i8, -130, Saturate), -128),
            (BitFieldOp::IncrBy(u8, -1, Saturate), 0),
            (BitFieldOp::IncrBy(u8, 256, Fail), 0),
            (BitFieldOp::Set(u8, -1, Saturate), 255),
            (BitFieldOp::Set(i8, i64::MIN, Saturate), 127),
            (BitFieldOp::Set(i8, i64::MIN + 128, Saturate), -128),
            (BitFieldOp::Set(i64, i64::MIN, Fail), i64::MIN),
        ];
        for (op, want) in cases {
            let mut bytes = [0; 8];
            op.apply(&mut bytes);
            assert_eq!(op.field().read(&bytes), want, "{op:?}");
        }
    }
}
