//! [`Command`]: what one call sends, and [`Request`]: that with the way to read its reply.

use redis::Cmd;
use smallvec::SmallVec;

use super::args::{Arg, Keys};
use super::reply::{FromReply, Pairs, Raw};
use crate::command::protocol::Flag;
use crate::command::table::TABLE;
use crate::error::{Error, Result};
use crate::handle::Codec;
use crate::handle::codec::decode_removed;
use crate::kind::Kind;
use crate::value::Value;

/// The longest argument that Redis takes. It hangs up on a longer one.
const MAX_ARGUMENT: usize = 512 << 20;

/// What one call sends: usually one of Redis's commands.
///
/// Where Redis has no one command for a call, it has several *steps*, which go inside `MULTI`. Its
/// reply is then an array of theirs, and an error in any is the call's. Since `MULTI` goes on
/// after an error, a step that writes must fail whenever another step does.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub(crate) steps: SmallVec<[Cmd; 1]>,
    /// The keys that it reads or edits. The first decides where it goes.
    pub(crate) keys: SmallVec<[Value; 1]>,
    /// What those may hold. The first kind is the one that an error names.
    pub(crate) kinds: &'static [Kind],
    /// Where it goes, if it has no key.
    pub(crate) slot: Option<u16>,
    pub(crate) spread: Spread,
    /// It goes inside `MULTI` even if it has only one step, or none.
    pub(crate) is_atomic: bool,
    /// It only reads, though the command table does not say so.
    pub(crate) only_reads: bool,
    /// The user wrote it, so its errors are passed on in the server's words.
    pub(crate) is_raw: bool,
    /// Its newest option, and the version that brought that.
    pub(crate) needs: Option<(&'static str, &'static str)>,
    /// It asks for nothing, as with an empty list of members, and Redis would refuse it.
    pub(crate) is_void: bool,
    /// Its reply counts as nil, unless it is an error.
    pub(crate) is_silent: bool,
    /// It is void, and this is its outcome if the key exists.
    pub(crate) error_unless_absent: Option<Box<Error>>,
    /// Why it cannot be sent.
    pub(crate) error: Option<Box<Error>>,
}

/// How a command divides on a cluster. One that can has an array of its parts' replies as its
/// reply, on any server.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Spread {
    #[default]
    Never,
    /// Into one for each key, if they are in different slots. It has no other arguments.
    ByKey,
    /// Into one for each primary.
    ByNode,
}

/// Turns the outcome of a command into the result of its call.
pub(crate) type Decoder<R> = Box<dyn FnOnce(Result<Raw>) -> Result<R> + Send>;

/// A command, and how to read its reply.
pub(crate) struct Request<R> {
    pub(crate) command: Command,
    pub(crate) decode: Decoder<R>,
}

impl Command {
    /// A command whose `args` include any keys.
    pub(crate) fn new(name: &str, args: impl Arg) -> Self {
        Self::default().step(name, args)
    }

    /// A command on one key, with no step yet.
    pub(crate) fn on_key(key: &[u8]) -> Self {
        Self { keys: [key.into()].into(), ..Self::default() }
    }

    /// Adds a step whose `args` include any keys.
    pub(crate) fn step(mut self, name: &str, args: impl Arg) -> Self {
        self.begin(name);
        args.write(&mut self);
        self
    }

    /// Adds a step on the first key.
    pub(crate) fn then(self, name: &str, args: impl Arg) -> Self {
        let key = self.keys[0].clone();
        self.step(name, (key, args))
    }

    fn begin(&mut self, name: &str) {
        self.steps.push(Cmd::with_capacity(6, 96));
        self.push(name.as_bytes());
    }

    /// Adds an argument to the last step.
    pub(crate) fn push(&mut self, argument: &[u8]) {
        match self.steps.last_mut() {
            Some(step) if argument.len() <= MAX_ARGUMENT => _ = step.arg(argument),
            _ => self.fail(Error::TooLarge { limit: MAX_ARGUMENT }),
        }
    }

    pub(crate) fn fail(&mut self, error: Error) {
        self.error.get_or_insert_with(|| Box::new(error));
    }

    /// Fails the call if `check` has failed.
    pub(crate) fn checking<X>(mut self, check: Result<X>) -> Self {
        if let Err(error) = check {
            self.fail(error);
        }
        self
    }

    pub(crate) fn on(self, kinds: &'static [Kind]) -> Self {
        Self { kinds, ..self }
    }

    pub(crate) fn spread(self, spread: Spread) -> Self {
        Self { spread, ..self }
    }

    pub(crate) fn reading(self) -> Self {
        Self { only_reads: true, ..self }
    }

    pub(crate) fn silent(self) -> Self {
        Self { is_silent: true, ..self }
    }

    pub(crate) fn void_if(self, is_void: bool) -> Self {
        Self { is_void: self.is_void || is_void, ..self }
    }

    /// Sends another command instead, if this one asks for nothing.
    pub(crate) fn or(self, other: impl FnOnce() -> Self) -> Self {
        if self.is_void && self.error.is_none() { other() } else { self }
    }

    /// Stands in for a command that asks for nothing: it only checks the type of the key.
    fn type_check(&mut self) -> Self {
        let key = Keys(self.keys.first());
        let check = match self.kinds {
            _ if self.keys.is_empty() => Self::new("PING", ()).reading(),
            [Kind::String] => Self::new("STRLEN", key),
            [Kind::List] => Self::new("LLEN", key),
            [Kind::Hash] => Self::new("HLEN", key),
            [Kind::Set] => Self::new("SCARD", key),
            [Kind::ZSet] => Self::new("ZCARD", key),
            [Kind::Stream] => Self::new("XLEN", key),
            _ => Self::new("EXISTS", key),
        };
        let error_unless_absent = self.error_unless_absent.take();
        Self { error_unless_absent, ..check.on(self.kinds).silent() }
    }

    /// Makes it ready to be sent, unless it cannot be.
    pub(crate) fn finish(&mut self) -> Result<()> {
        if let Some(error) = self.error.take() {
            return Err(*error);
        } else if self.is_void {
            *self = self.type_check();
        }
        Ok(())
    }

    pub(crate) fn is_in_multi(&self) -> bool {
        self.is_atomic || self.steps.len() > 1
    }

    /// Whether sending it twice would do no harm.
    pub(crate) fn is_read(&self) -> bool {
        let is_read = |step| {
            let words: SmallVec<[_; 2]> = words(step).take(2).collect();
            TABLE.commands.find(&words).is_some_and(|known| known.is(Flag::ReadOnly))
        };
        self.only_reads || self.steps.iter().all(is_read)
    }

    /// Its `keys`, and those that it only overwrites.
    pub(crate) fn all_keys(&self) -> Vec<&[u8]> {
        let mut keys = Vec::from_iter(self.keys.iter().map(Value::as_bytes));
        for step in &self.steps {
            let argv = Vec::from_iter(words(step));
            let found = TABLE.commands.find(&argv).and_then(|known| known.find_keys(&argv));
            keys.extend(found.into_iter().flatten().map(|(at, _)| argv[at]));
        }
        keys
    }

    /// The same command, for only one of its keys.
    pub(crate) fn for_key(&self, key: &Value) -> Self {
        let name = String::from_utf8_lossy(words(&self.steps[0]).next().unwrap_or_default());
        Self::new(&name, Keys([key]))
    }

    /// The call returns the reply as it is.
    pub(crate) fn reply<R: FromReply>(self) -> Request<R> {
        self.decode(|reply| Ok(reply))
    }

    /// The call returns what `map` makes of the reply.
    pub(crate) fn map<X: FromReply, R>(
        self,
        map: impl FnOnce(X) -> R + Send + 'static,
    ) -> Request<R> {
        self.decode(|reply| Ok(map(reply)))
    }

    /// The call returns what `map` makes of each element of the reply.
    pub(crate) fn each<X: FromReply, R>(
        self,
        map: impl Fn(X) -> R + Send + 'static,
    ) -> Request<Vec<R>> {
        self.map(|all: Vec<X>| all.into_iter().map(map).collect())
    }

    /// The call returns `false` if the server refuses it with this code, and otherwise `true`.
    pub(crate) fn unless(self, code: &'static str) -> Request<bool> {
        self.recover(move |done: Result<()>| match done {
            Err(Error::Server(line)) if line.starts_with(code) => Ok(false),
            done => done.and(Ok(true)),
        })
    }

    /// The call returns an element, if there is one.
    pub(crate) fn item<T: Codec>(self) -> Request<Option<T::Item>> {
        self.recover(|found| T::decode_result(found))
    }

    pub(crate) fn items<T: Codec>(self) -> Request<Vec<T::Item>> {
        self.decode(|all| T::decode_all(all))
    }

    /// The call returns elements that have left the server.
    pub(crate) fn removed<T: Codec>(self) -> Request<Vec<T::Item>> {
        self.decode(|all| decode_removed::<T>(all))
    }

    pub(crate) fn scored<T: Codec>(self) -> Request<Vec<(T::Item, f64)>> {
        self.decode(|Pairs(all)| T::decode_scored(all))
    }

    /// Like [`Command::map`], for what can fail.
    pub(crate) fn decode<X: FromReply, R>(
        self,
        decode: impl FnOnce(X) -> Result<R> + Send + 'static,
    ) -> Request<R> {
        self.recover(|reply| decode(reply?))
    }

    /// Like [`Command::decode`], for a call to which some error is an answer.
    pub(crate) fn recover<X: FromReply, R>(
        self,
        decode: impl FnOnce(Result<X>) -> Result<R> + Send + 'static,
    ) -> Request<R> {
        Request { command: self, decode: Box::new(|reply| decode(reply.and_then(X::from_reply))) }
    }
}

pub(super) fn words(step: &Cmd) -> impl Iterator<Item = &[u8]> {
    step.args_iter().filter_map(|arg| match arg {
        redis::Arg::Simple(bytes) => Some(bytes),
        _ => None,
    })
}
