//! Writing one value.
//!
//! Where there is a choice, this takes the plain type that lists its elements. Every server reads
//! that, and picks the encoding by its own limits.

use super::format::{Target, Version, kind};
use super::packed::ListpackWriter;
use super::writer::Writer;
use super::{Outcome, Problem};
use crate::error::Result;
use crate::kind::Kind;
use crate::object::Stored;
use crate::object::hash::{Hash, HashView};
use crate::object::list::List;
use crate::object::set::Set;
use crate::object::stream::Stream;
use crate::object::zset::{ZSet, ZSetView};

impl Writer {
    /// Writes the value's type, then `name` if there is one, then the value.
    #[inline]
    pub(super) fn value(&mut self, name: Option<&[u8]>, stored: Stored<'_>) -> Result<()> {
        // Some types are known only once the value has been looked through.
        let kind_at = self.bytes.len();
        self.byte(kind::STRING);
        if let Some(name) = name {
            self.string(name);
        }
        match stored.string() {
            Ok(string) => self.string(string),
            Err(_) => self.bytes[kind_at] = self.collection(stored)?,
        }
        Ok(())
    }

    /// Returns the type that it wrote.
    fn collection(&mut self, stored: Stored<'_>) -> Result<u8> {
        let written = match stored.kind() {
            Kind::List => {
                let list = stored.view::<List>()?;
                self.count(list.len());
                list.iter().for_each(|element| self.string(element));
                Ok(kind::LIST)
            }
            Kind::Set => {
                let set = stored.view::<Set>()?;
                self.count(set.len());
                set.for_each(|member| self.string(member));
                Ok(kind::SET)
            }
            Kind::ZSet => self.zset(stored.view::<ZSet>()?),
            Kind::Hash => self.hash(stored.view::<Hash>()?),
            Kind::Stream | Kind::String => self.stream(stored.view::<Box<Stream>>()?),
        };
        written.map_err(|problem| problem.at(None, Some(stored.key())))
    }

    fn zset(&mut self, zset: ZSetView<'_>) -> Outcome<u8> {
        let ascending = || zset.iter::<false>(0..zset.len());
        // Redis: a small set keeps a negative zero only if it is loaded from a listpack.
        if matches!(zset, ZSetView::Packed(_))
            && ascending().any(|(_, score)| score == 0.0 && score.is_sign_negative())
        {
            let mut pack = ListpackWriter::new(self.target);
            for (member, score) in ascending() {
                pack.string(member);
                pack.string(&crate::number::format_score(score));
            }
            return pack.finish(self).map(|()| kind::ZSET_LISTPACK);
        }
        self.count(zset.len());
        // Redis: it loads fastest from the highest score down.
        for (member, score) in zset.iter::<true>(0..zset.len()) {
            self.string(member);
            self.raw(&score.to_le_bytes());
        }
        Ok(kind::ZSET)
    }

    fn hash(&mut self, hash: HashView<'_>) -> Outcome<u8> {
        let Some(earliest_ms) = hash.earliest_deadline_ms() else {
            self.count(hash.len());
            hash.for_each(|field| {
                self.string(field.name);
                self.string(field.value);
            });
            return Ok(kind::HASH);
        };
        match self.target {
            Target::Redis => self.timed_hash(hash, earliest_ms),
            Target::Redis70 => Err(Problem::NotForTarget("the deadlines of fields")),
            Target::Valkey => {
                self.require(Version::VALKEY_9);
                self.count(hash.len());
                hash.for_each(|field| {
                    self.string(field.name);
                    self.string(field.value);
                    self.time(field.deadline_ms.unwrap_or(-1));
                });
                Ok(kind::VALKEY_TIMED_HASH)
            }
        }
    }

    /// In both types, a deadline of zero means none.
    fn timed_hash(&mut self, hash: HashView<'_>, earliest_ms: i64) -> Outcome<u8> {
        self.require(Version::REDIS_7_4);
        self.time(earliest_ms);
        if let HashView::Timed(_) = hash {
            // Only a listpack keeps the order of fields that have one deadline.
            let mut pack = ListpackWriter::new(self.target);
            hash.for_each(|field| {
                pack.string(field.name);
                pack.string(field.value);
                pack.integer(field.deadline_ms.unwrap_or(0));
            });
            pack.finish(self)?;
            return Ok(kind::TIMED_HASH_LISTPACK);
        }
        self.count(hash.len());
        hash.for_each(|field| {
            self.number(field.deadline_ms.map_or(0, |ms| ms.abs_diff(earliest_ms) + 1));
            self.string(field.name);
            self.string(field.value);
        });
        Ok(kind::TIMED_HASH)
    }
}
