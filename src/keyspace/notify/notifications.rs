//! Keyspace notifications: which events are published, on which channels, and in what words.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::task::Waker;

use super::event::{Class, Event};
use super::registry::{Registry, Topic};
use crate::error::{Error, Result};
use crate::keyspace::key::KeyId;
use crate::value::Value;

/// Every letter but `A`, in the order that Redis prints them. A letter's position is its bit.
const LETTERS: &[u8] = b"g$lshzxetdanocKEmSTIV";

/// The bits of these letters.
const fn bits(letters: &[u8]) -> u32 {
    let (mut bits, mut at) = (0, 0);
    while at < letters.len() * LETTERS.len() {
        let (letter, position) = (letters[at / LETTERS.len()], at % LETTERS.len());
        bits |= ((letter == LETTERS[position]) as u32) << position;
        at += 1;
    }
    bits
}

/// What `A` stands for.
const USUAL_CLASSES: u32 = bits(b"g$lshzxetda");
const FIELD_CHANNELS: u32 = bits(b"STIV");
const CHANNELS: u32 = bits(b"KE") | FIELD_CHANNELS;

/// Which changes to keys a store publishes, as Redis's `notify-keyspace-events` says it.
///
/// It is parsed from Redis's letters. Nothing is published without a letter from each table.
///
/// | Letter | Channel | Payload |
/// |---|---|---|
/// | `K` | `__keyspace@<db>__:<key>` | `<event>` |
/// | `E` | `__keyevent@<db>__:<event>` | `<key>` |
/// | `S` | `__subkeyspace@<db>__:<key>` | `<event>\|<fields>` |
/// | `T` | `__subkeyevent@<db>__:<event>` | `<key length>:<key>\|<fields>` |
/// | `I` | `__subkeyspaceitem@<db>__:<key>\n<field>` | `<event>` |
/// | `V` | `__subkeyspaceevent@<db>__:<event>\|<key>` | `<fields>` |
///
/// The last four are for changes to a hash's fields, which they list like `4:city,3:zip`.
///
/// | Letter | Events |
/// |---|---|
/// | `g` | those of any type, such as `del`, `expire` and `rename_to` |
/// | `$`, `l`, `s`, `h`, `z`, `t` | those of strings, lists, sets, hashes, sorted sets, streams |
/// | `x`, `e` | `expired`, `evicted` |
/// | `d`, `a` | those of modules and arrays, of which a store has none |
/// | `A` | all of the above |
/// | `m`, `n`, `o`, `c` | `keymiss`, `new`, `overwritten`, `type_changed` |
///
/// # Examples
///
/// ```
/// let store = keyloft::Store::builder().notifications("Eg".parse()?).build();
/// let mut deletions = store.subscribe(["__keyevent@0__:del"]);
/// store.string("name").set("Mina")?;
/// store.key("name").delete()?;
/// assert_eq!(deletions.try_receive()?.unwrap().payload, "name");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[doc(alias = "notify-keyspace-events")]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Notifications(pub(crate) u32);

impl Notifications {
    /// Nothing is published. This is the default.
    pub const NONE: Self = Self(0);

    /// `KEA`: every change, expiry and eviction, on the keyspace and keyevent channels.
    pub const CHANGES: Self = Self(bits(b"KE") | USUAL_CLASSES);

    pub(crate) fn from_letters(letters: &[u8]) -> Option<Self> {
        letters.iter().try_fold(Self::NONE, |Self(so_far), &letter| {
            let more = if letter == b'A' { USUAL_CLASSES } else { bits(&[letter]) };
            (more != 0).then_some(Self(so_far | more))
        })
    }

    pub(crate) fn spell(self) -> String {
        let chosen = LETTERS.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 != 0);
        chosen.map(|(_, &letter)| char::from(letter)).collect()
    }

    /// The letters as `CONFIG GET` gives them.
    pub(crate) fn to_letters(self) -> String {
        if self.0 & USUAL_CLASSES != USUAL_CLASSES {
            return self.spell();
        }
        // Redis: `A` hides `n`, `o` and `c`, though it does not include them.
        format!("A{}", Self(self.0 & !USUAL_CLASSES & !bits(b"noc")).spell())
    }

    fn has(self, bits: u32) -> bool {
        self.0 & bits != 0
    }

    fn covers(self, class: Class) -> bool {
        self.has(match class {
            Class::Generic => const { bits(b"g") },
            Class::String => const { bits(b"$") },
            Class::List => const { bits(b"l") },
            Class::Set => const { bits(b"s") },
            Class::Hash => const { bits(b"h") },
            Class::ZSet => const { bits(b"z") },
            Class::Stream => const { bits(b"t") },
            Class::Expired => const { bits(b"x") },
            Class::Evicted => const { bits(b"e") },
            Class::Miss => const { bits(b"m") },
            Class::New => const { bits(b"n") },
            Class::Overwritten => const { bits(b"o") },
            Class::TypeChanged => const { bits(b"c") },
            Class::Silent => 0,
        })
    }
}

/// Fails with [`Error::InvalidArgument`] on a letter that Redis does not have.
impl FromStr for Notifications {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self> {
        Self::from_letters(letters.as_bytes())
            .ok_or(Error::InvalidArgument("notifications take the letters Ag$lshzxeKEtmdnocaSTIV"))
    }
}

impl fmt::Debug for Notifications {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Notifications").field(&self.spell()).finish()
    }
}

/// Publishes the events of one shard.
pub(in crate::keyspace) struct Notifier {
    chosen: Notifications,
    registry: Arc<Registry>,
    /// The fields that the next event of a hash is about.
    fields: Vec<Value>,
    /// Where a channel's name is put together.
    channel: Vec<u8>,
}

impl Notifier {
    pub(in crate::keyspace) fn new(
        chosen: Notifications,
        registry: &Arc<Registry>,
    ) -> Option<Box<Self>> {
        let (registry, fields, channel) = (Arc::clone(registry), Vec::new(), Vec::new());
        (chosen != Notifications::NONE)
            .then(|| Box::new(Self { chosen, registry, fields, channel }))
    }

    pub(in crate::keyspace) fn chosen(&self) -> Notifications {
        self.chosen
    }

    #[cold]
    pub(in crate::keyspace) fn note_field(&mut self, name: &[u8]) {
        if self.chosen.has(FIELD_CHANNELS) && self.chosen.covers(Class::Hash) {
            self.fields.push(name.into());
        }
    }

    /// Adds to `wakers` those that the caller must wake.
    pub(in crate::keyspace) fn notify(
        &mut self,
        key: KeyId<'_>,
        event: Event,
        wakers: &mut Vec<Waker>,
    ) {
        let Self { chosen, registry, fields, channel } = self;
        let fields = if event.class == Class::Hash { std::mem::take(fields) } else { Vec::new() };
        if !(chosen.covers(event.class) && chosen.has(CHANNELS) && registry.is_in_use()) {
            return;
        }
        let mut digits = itoa::Buffer::new();
        let (db, key, event) = (digits.format(key.db).as_bytes(), key.name, event.name.as_bytes());
        let mut publish = |letter: u32, family: &[u8], subject: &[&[u8]], payload: &[u8]| {
            if chosen.has(letter) {
                channel.clear();
                let prefix = [b"__", family, b"@", db, b"__:"];
                prefix.iter().chain(subject).for_each(|part| channel.extend_from_slice(part));
                registry.publish_with(Topic::Channel, channel, payload, |to, topic, message| {
                    to.hears_of(key) && to.deliver(topic, message, wakers)
                });
            }
        };
        publish(const { bits(b"K") }, b"keyspace", &[key], event);
        publish(const { bits(b"E") }, b"keyevent", &[event], key);
        if !fields.is_empty() {
            let list =
                fields.iter().map(|field| with_length(field)).collect::<Vec<_>>().join(&b',');
            let after = |lead: &[u8]| [lead, b"|", &list].concat();
            publish(const { bits(b"S") }, b"subkeyspace", &[key], &after(event));
            publish(const { bits(b"T") }, b"subkeyevent", &[event], &after(&with_length(key)));
            // Redis: a key with a line end would make this channel's name ambiguous.
            if !key.contains(&b'\n') {
                for field in &fields {
                    publish(const { bits(b"I") }, b"subkeyspaceitem", &[key, b"\n", field], event);
                }
            }
            publish(const { bits(b"V") }, b"subkeyspaceevent", &[event, b"|", key], &list);
        }
        channel.clear();
        channel.shrink_to(256);
    }
}

fn with_length(text: &[u8]) -> Vec<u8> {
    [itoa::Buffer::new().format(text.len()).as_bytes(), b":", text].concat()
}
