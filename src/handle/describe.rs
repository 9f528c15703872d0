//! A whole store as text, for snapshot tests.

use std::fmt::{self, Display, Formatter, Write};

use super::{Contents, Store};
use crate::error::Result;
use crate::keyspace::{DATABASES, Scope, Shards, or_panic};
use crate::kind::Kind;
use crate::number;
use crate::object::Stored;
use crate::object::hash::Hash;
use crate::object::stream::Stream;
use crate::stream_id::StreamId;
use crate::value::Value;

impl Store {
    /// Dumps all that the store holds, in every database, as text that is easy to read and compare.
    ///
    /// Keys, fields, set members and function libraries are sorted, so the text depends on neither
    /// the seed nor the encodings. Bytes are quoted and escaped. TTLs are the time that is left, so
    /// they repeat only on a clock that stands still. An empty store gives an empty text.
    ///
    /// It counts as a use of no key. It takes O(n log n) time in the size of the store, and holds
    /// every lock meanwhile.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::builder().clock(keyloft::ManualClock::new()).build();
    /// store.string("name").set_with_ttl("Mina", std::time::Duration::from_secs(60))?;
    /// store.zset("board").insert("ola", 1.5)?;
    ///
    /// let expected = r#"database 0
    ///   "board": zset
    ///     "ola" = 1.5
    ///   "name" (ttl 60s): string "Mina"
    /// "#;
    /// assert_eq!(store.describe(), expected);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "dump")]
    #[must_use]
    #[track_caller]
    pub fn describe(&self) -> String {
        or_panic(self.keyspace.with_scope(Shards::ALL, describe).flatten())
    }
}

fn describe(scope: &Scope<'_>) -> Result<String> {
    let (mut text, now_ms) = (String::new(), scope.now().unix_ms());
    for db in 0..DATABASES as u8 {
        let mut keys = Vec::new();
        scope.for_each(db, |stored| {
            keys.push((stored.0.copy_key(), Key { stored, now_ms }.to_string()));
        })?;
        if !keys.is_empty() {
            _ = writeln!(text, "database {db}");
        }
        text.push_str(&join_by_name(keys));
    }
    let mut libraries = Vec::new();
    for source in scope.keyspace().libraries.sources().iter() {
        let mut lines = String::from("library\n");
        for line in source.split(|&byte| byte == b'\n') {
            _ = writeln!(lines, "  {}", Quoted(line));
        }
        libraries.push((source.clone(), lines));
    }
    Ok(text + &join_by_name(libraries))
}

/// Joins the lines of several things, in the order of their names.
fn join_by_name(mut named: Vec<(Value, String)>) -> String {
    named.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    named.iter().map(|(_, lines)| &**lines).collect()
}

/// The lines of one key.
struct Key<'a> {
    stored: Stored<'a>,
    now_ms: i64,
}

impl Display for Key<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { stored, now_ms } = *self;
        write!(f, "  {}{}: ", Quoted(stored.key()), TimeLeft(stored.deadline_ms(), now_ms))?;
        if stored.kind() == Kind::Hash {
            let hash = stored.view::<Hash>().or(Err(fmt::Error))?;
            let mut fields = Vec::new();
            hash.for_each(|field| {
                let ttl = TimeLeft(field.deadline_ms, now_ms);
                let line = format!(
                    "    {}{ttl} = {}
",
                    Quoted(field.name),
                    Quoted(field.value)
                );
                fields.push((field.name.into(), line));
            });
            return write!(
                f,
                "hash
{}",
                join_by_name(fields)
            );
        }
        let line = |item: &Value| format!("    {}\n", Quoted(item));
        match Contents::copy(stored.form(), stored.0.payload()) {
            Contents::String(bytes) => writeln!(f, "string {}", Quoted(&bytes)),
            Contents::List(elements) => {
                write!(f, "list\n{}", String::from_iter(elements.iter().map(line)))
            }
            Contents::Set(members) => {
                let lines = members.iter().map(|member| (member.clone(), line(member)));
                write!(f, "set\n{}", join_by_name(lines.collect()))
            }
            Contents::ZSet(members) => {
                writeln!(f, "zset")?;
                // Only one of the encodings keeps the sign of a zero, and adding zero drops it.
                members.iter().try_for_each(|(member, score)| {
                    writeln!(f, "    {} = {}", Quoted(member), number::format_score(score + 0.0))
                })
            }
            Contents::Stream(entries) => {
                let stream = stored.view::<Box<Stream>>().or(Err(fmt::Error))?;
                writeln!(f, "stream (last id {})", stream.history.last_id)?;
                for entry in entries {
                    write!(f, "    {}", entry.id)?;
                    for (at, (name, value)) in entry.fields.iter().enumerate() {
                        let lead = if at == 0 { ':' } else { ',' };
                        write!(f, "{lead} {} = {}", Quoted(name), Quoted(value))?;
                    }
                    writeln!(f)?;
                }
                write_groups(f, stream)
            }
            Contents::Hash(_) => unreachable!("its kind was looked at"),
        }
    }
}

/// Groups and consumers are kept in order of name, and pending entries in order of id.
fn write_groups(f: &mut Formatter<'_>, stream: &Stream) -> fmt::Result {
    for (name, group) in stream.groups.iter() {
        writeln!(f, "    group {} (last delivered {})", Quoted(name), group.cursor.last_id)?;
        for consumer in group.pending.consumers() {
            writeln!(f, "      consumer {}", Quoted(&consumer.name))?;
        }
        for (id, pending) in group.pending.ascend(StreamId::MIN) {
            write!(f, "      pending {id} (deliveries {})", pending.deliveries)?;
            match pending.owner.and_then(|owner| group.pending.consumer(owner)) {
                Some(consumer) => writeln!(f, ": {}", Quoted(&consumer.name))?,
                None => writeln!(f, ": released")?,
            }
        }
    }
    Ok(())
}

/// A deadline, if there is one, and the present time.
struct TimeLeft(Option<i64>, i64);

impl Display for TimeLeft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.map(|deadline_ms| deadline_ms.saturating_sub(self.1)) {
            None => Ok(()),
            Some(ms) if ms % 1000 == 0 => write!(f, " (ttl {}s)", ms / 1000),
            Some(ms) => write!(f, " (ttl {}.{:03}s)", ms / 1000, ms % 1000),
        }
    }
}

/// Bytes in quotes, on one line. Letters of any script stay as they are.
struct Quoted<'a>(&'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            for letter in chunk.valid().chars() {
                if letter.is_control() || matches!(letter, '"' | '\\' | '\u{2028}' | '\u{2029}') {
                    write!(f, "{}", letter.encode_utf8(&mut [0; 4]).as_bytes().escape_ascii())?;
                } else {
                    f.write_char(letter)?;
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        f.write_char('"')
    }
}
