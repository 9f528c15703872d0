//! Decoding the values of entries, once the locks are released.

use super::{Claimed, Delivery, Entry};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::Codec;

impl Entry {
    /// Decodes the values, as a handle made with `of::<C>()` would. This lets a consumer deal with
    /// a bad entry without failing the rest of its batch.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] if one is not a `C`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let readings = store.stream("readings");
    /// let entry = readings.get(readings.add([("celsius", 19)])?)?.unwrap();
    /// assert_eq!(entry.decode::<i32>()?.get("celsius"), Some(&19));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn decode<C: Codec>(self) -> Result<Entry<C::Item>> {
        Ok(Entry { id: self.id, fields: C::decode_pairs(self.fields)? })
    }
}

pub(crate) fn entries<C: Codec>(entries: Vec<Entry>) -> Result<Vec<Entry<C::Item>>> {
    entries.into_iter().map(Entry::decode::<C>).collect()
}

pub(crate) fn deliveries<C: Codec>(batch: Vec<Delivery>) -> Result<Vec<Delivery<C::Item>>> {
    let decode = |Delivery { entry, idle, earlier_deliveries }: Delivery| {
        Ok(Delivery { entry: entry.decode::<C>()?, idle, earlier_deliveries })
    };
    batch.into_iter().map(decode).collect()
}

pub(crate) fn claimed<C: Codec>(claimed: Claimed) -> Result<Claimed<C::Item>> {
    let Claimed { next, removed, .. } = claimed;
    Ok(Claimed { next, entries: entries::<C>(claimed.entries)?, removed })
}
