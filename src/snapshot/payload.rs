//! The payloads of `DUMP` and `FUNCTION DUMP`.

use super::decode::Decoder;
use super::format::{self, Target, Version, opcode};
use super::reader::Reader;
use super::writer::Writer;
use super::{Outcome, Problem};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Expiry, KeyRef, Source};
use crate::keyspace::{Event, Slot};
use crate::object::{NewDeadline, Stored};
use crate::value::Value;

/// A version and a checksum.
const FOOTER_BYTES: usize = 10;

impl<S: Source> KeyRef<'_, S> {
    /// Returns the value as a payload for [`restore`](KeyRef::restore) or Redis's `RESTORE`, or
    /// `None` if the key is absent. It has the deadlines of fields, but not the key's. Takes O(N)
    /// time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.list("jobs").push_back("resize")?;
    /// assert!(store.key("jobs").dump()?.is_some());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DUMP")]
    pub fn dump(&self) -> Result<Option<Vec<u8>>> {
        self.dump_for(Target::default())
    }

    /// Like [`dump`](KeyRef::dump), for another sort of server.
    ///
    /// # Errors
    ///
    /// [`Error::Snapshot`] if `target` cannot hold the value.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::snapshot::Target;
    ///
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert_with_ttl("token", "secret", std::time::Duration::from_secs(60))?;
    /// assert!(user.dump_for(Target::Valkey).is_ok());
    /// assert!(user.dump_for(Target::Redis70).is_err());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn dump_for(&self, target: Target) -> Result<Option<Vec<u8>>> {
        self.lookup(|stored| stored.map(|stored| dump(stored, target)).transpose())
    }

    /// Gives the key the value in a payload from [`dump`](KeyRef::dump), Redis or Valkey, whatever
    /// it held. An `expiry` that has passed deletes the key. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::Snapshot`] for a payload that is corrupt, too new, or of a type that a store
    /// lacks; [`Error::InvalidExpiry`]; or [`Error::OutOfMemory`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.list("jobs").push_back("resize")?;
    /// let payload = store.key("jobs").dump()?.unwrap();
    /// store.key("backup").restore(&payload, std::time::Duration::from_secs(60))?;
    /// assert_eq!(store.list("backup").range(..)?, ["resize"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RESTORE")]
    pub fn restore(&self, payload: &[u8], expiry: impl Into<Expiry>) -> Result<()> {
        let expiry = expiry.into();
        self.open(|slot| restore(slot, payload, expiry))
    }

    /// Like [`restore`](KeyRef::restore), unless the key exists. Returns whether it did not.
    ///
    /// # Errors
    ///
    /// As for [`restore`](KeyRef::restore).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// let payload = store.key("name").dump()?.unwrap();
    /// assert!(!store.key("name").restore_if_absent(&payload, keyloft::Expiry::Never)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RESTORE")]
    pub fn restore_if_absent(&self, payload: &[u8], expiry: impl Into<Expiry>) -> Result<bool> {
        let expiry = expiry.into();
        self.open(|slot| match slot.exists() {
            true => expiry.resolve(slot.now()).map(|_| false),
            false => restore(slot, payload, expiry).map(|()| true),
        })
    }
}

pub(super) fn dump(stored: Stored<'_>, target: Target) -> Result<Vec<u8>> {
    let mut writer = Writer::new(target, stored.value_bytes() + 2 * FOOTER_BYTES);
    writer.value(None, stored)?;
    Ok(writer.into_payload())
}

fn restore(slot: &mut Slot<'_>, payload: &[u8], expiry: Expiry) -> Result<()> {
    let deadline = expiry.resolve(slot.now())?;
    let footer_at = payload.len().saturating_sub(FOOTER_BYTES);
    let (mut reader, version) = unseal(payload).map_err(|why| why.at(Some(footer_at), None))?;
    let decoder = Decoder { rules: slot.rules().clone(), version, now_ms: slot.now().unix_ms() };
    let value = reader.byte().and_then(|kind| decoder.value(kind, &mut reader));
    let value = value.and_then(|value| reader.end().map(|()| value));
    let value = value.map_err(|problem| problem.at(Some(reader.offset()), None))?;
    let has_passed = matches!(deadline, NewDeadline::At(ms) if ms <= decoder.now_ms);
    let (Some(value), false) = (value, has_passed) else {
        slot.delete();
        return Ok(());
    };
    let value = value.into_owned();
    slot.admit_replacement(value.bytes())?;
    let deadline_ms = deadline.applied_to(slot.stored().and_then(Stored::deadline_ms));
    let (old_kind, kind) = slot.put_afresh(value, deadline_ms);
    slot.announce(Event::generic("restore"));
    slot.notify_overwrite(old_kind, kind);
    Ok(())
}

/// Checks a payload's footer, and returns a reader of what comes before it.
fn unseal(payload: &[u8]) -> Outcome<(Reader<'_>, Version)> {
    let (body, footer) = payload.split_last_chunk::<FOOTER_BYTES>().ok_or(Problem::Checksum)?;
    format::verify(payload)?;
    Ok((Reader::new(body), Version(u16::from_le_bytes([footer[0], footer[1]])).supported()?))
}

pub(crate) fn dump_libraries(sources: &[Value]) -> Vec<u8> {
    let mut writer = Writer::new(Target::default(), 0);
    writer.libraries(sources);
    writer.into_payload()
}

/// The sources in a payload of libraries. Any other record is a [`Problem::UnknownType`].
#[cfg(feature = "lua")]
pub(crate) fn read_libraries(payload: &[u8]) -> Outcome<Vec<Value>> {
    let (mut reader, mut sources) = (unseal(payload)?.0, Vec::new());
    while !reader.is_empty() {
        match reader.byte()? {
            opcode::LIBRARY => sources.push(reader.string()?[..].into()),
            opcode::PRERELEASE_FUNCTION => {
                return Err(Problem::Unsupported("a pre-release function"));
            }
            other => return Err(Problem::UnknownType(other)),
        }
    }
    Ok(sources)
}

impl Writer {
    pub(super) fn libraries(&mut self, sources: &[Value]) {
        for source in sources {
            self.byte(opcode::LIBRARY);
            self.string(source);
        }
    }

    fn into_payload(mut self) -> Vec<u8> {
        self.raw(&self.version.0.to_le_bytes());
        format::seal(&mut self.bytes);
        self.bytes
    }
}
