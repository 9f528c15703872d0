//! All the groups of a stream, and what they need of its entries.

use super::group::Group;
use super::history::Cursor;
use super::name_bytes;
use super::options::References;
use crate::encoding::sorted_map::SortedMap;
use crate::error::{Error, Result};
use crate::stream_id::StreamId;
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Groups {
    groups: SortedMap<Value, Group>,
    /// What the groups own on the heap.
    group_bytes: usize,
}

impl Clone for Groups {
    fn clone(&self) -> Self {
        let groups = self.groups.clone();
        let bytes = groups.iter().map(|(name, group)| name_bytes(name) + group.heap_bytes());
        Self { group_bytes: bytes.sum(), groups }
    }
}

impl Groups {
    pub(crate) fn len(&self) -> usize {
        self.groups.len()
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.groups.heap_bytes() + self.group_bytes
    }

    /// Iterates by name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &(Value, Group)> {
        self.groups.iter()
    }

    pub(crate) fn get(&self, name: &[u8]) -> Result<&Group> {
        self.groups.get(name).ok_or_else(|| Error::NoSuchGroup)
    }

    #[inline]
    pub(crate) fn edit<T>(&mut self, name: &[u8], edit: impl FnOnce(&mut Group) -> T) -> Result<T> {
        let Some(group) = self.groups.get_mut(name) else { return Err(Error::NoSuchGroup) };
        self.group_bytes -= group.heap_bytes();
        let result = edit(group);
        self.group_bytes += group.heap_bytes();
        Ok(result)
    }

    /// Returns `false`, and changes nothing, if there is such a group.
    pub(crate) fn create(&mut self, name: &[u8], cursor: Cursor) -> bool {
        let is_new = self.groups.get(name).is_none();
        if is_new {
            self.groups.insert(name.into(), Group::new(cursor));
            self.group_bytes += name_bytes(name);
        }
        is_new
    }

    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        let Some(group) = self.groups.remove(name) else { return false };
        self.group_bytes -= name_bytes(name) + group.heap_bytes();
        true
    }

    /// The id up to which every group has read.
    pub(super) fn read_by_all(&self) -> StreamId {
        self.iter().map(|(_, group)| group.cursor.last_id).min().unwrap_or(StreamId::MAX)
    }

    /// Prepares the groups for the removal of an entry, or returns `false` if it must stay.
    #[inline]
    pub(super) fn prepare_removal(&mut self, id: StreamId, references: References) -> bool {
        match references {
            References::Keep => true,
            References::Remove => {
                for Group { pending, .. } in self.groups.values_mut() {
                    self.group_bytes -= pending.heap_bytes();
                    pending.remove(id);
                    self.group_bytes += pending.heap_bytes();
                }
                true
            }
            References::Respect => !self.iter().any(|(_, group)| group.needs(id)),
        }
    }
}
