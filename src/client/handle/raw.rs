//! Commands and scripts of the user's own.

use std::sync::Arc;

use super::call::{Lazy, Step};
use super::{Call, Client};
use crate::client::protocol::{Command, Each, Keys, Request, names, to_reply};
use crate::command::table::TABLE;
use crate::error::{Error, Result};
use crate::reply::Reply;
use crate::value::Value;

/// These would change a connection that other calls share, or not take exactly one reply from it.
const STATEFUL: &str = "asking auth client|caching client|reply client|tracking discard exec hello \
    monitor multi psubscribe psync punsubscribe quit readonly readwrite replconf reset \
    script|debug select ssubscribe subscribe sunsubscribe sync unsubscribe unwatch watch";

/// A Lua script for [`Client::eval`], with the digest by which a server remembers it.
#[derive(Clone, Debug)]
pub struct Script {
    source: Arc<str>,
    digest: Arc<str>,
}

impl Script {
    /// Hashes `source`, so make each script once and keep it.
    pub fn new(source: &str) -> Self {
        let digest = sha1_smol::Sha1::from(source).digest().to_string();
        Self { source: source.into(), digest: digest.into() }
    }
}

impl Client {
    /// Runs any one command, given as its name and arguments, and returns its reply in RESP2.
    ///
    /// On a cluster it goes to the node of its keys, or to one node if it has none. Unless it is
    /// known to be a read, it is never sent twice.
    ///
    /// # Errors
    ///
    /// [`Error::Server`] has the server's error. [`Error::InvalidArgument`] is for a command that
    /// would block or change the connection that all calls share, such as `BLPOP` or `SELECT`: use
    /// the typed method for it.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let db = keyloft::Client::from(keyloft::Store::new());
    /// assert_eq!(db.execute(["DECRBY", "stock", "3"]).await?, keyloft::Reply::Integer(-3));
    /// # Ok(())
    /// # }
    /// ```
    pub fn execute<I: IntoIterator<Item: AsRef<[u8]>>>(
        &self,
        command: I,
    ) -> impl Call<Reply> + use<'_, I> {
        Lazy::new(move |_| Step::Send(self.clone(), request(&names(command))))
    }

    /// Runs a script, on the node of `keys`. Its source is sent only if the server lacks it. In a
    /// batch, pass `EVAL` to [`execute`](Self::execute) instead.
    ///
    /// # Errors
    ///
    /// [`Error::Server`] has the script's error. In process, scripts need the feature `lua`.
    #[doc(alias = "EVAL", alias = "EVALSHA")]
    pub fn eval<K: IntoIterator<Item: AsRef<[u8]>>, A: IntoIterator<Item: AsRef<[u8]>>>(
        &self,
        script: &Script,
        keys: K,
        args: A,
    ) -> impl Future<Output = Result<Reply>> + Send + use<'_, K, A> {
        let (Script { source, digest }, keys, args) = (script.clone(), names(keys), names(args));
        async move {
            let command = |name, script: &str| {
                let args = (!args.is_empty()).then_some(Each(&args));
                Command {
                    is_raw: true,
                    ..Command::new(name, (script, keys.len(), Keys(&keys), args))
                }
            };
            to_reply(match self.clone().run(command("EVALSHA", &digest)).await {
                Err(Error::Server(line)) if line.starts_with("NOSCRIPT") => {
                    self.clone().run(command("EVAL", &source)).await?
                }
                outcome => outcome?,
            })
        }
    }
}

fn request(words: &[Value]) -> Request<Reply> {
    let argv: Vec<&[u8]> = words.iter().map(Value::as_bytes).collect();
    let name = String::from_utf8_lossy(argv.first().copied().unwrap_or_default());
    let mut command = Command { is_raw: true, ..Command::new(&name, ()) };
    argv.iter().skip(1).for_each(|word| command.push(word));

    let known = TABLE.commands.find(&argv);
    let full_name = known.map_or(&*name, |known| known.name);
    let says_block = || argv.iter().any(|word| word.eq_ignore_ascii_case(b"BLOCK"));
    let blocks = known.is_some_and(|known| known.about.split(' ').any(|word| word == "blocking"))
        && (!full_name.starts_with("xread") || says_block());
    if blocks || STATEFUL.split(' ').any(|it| it.eq_ignore_ascii_case(full_name)) || argv.is_empty()
    {
        command.fail(Error::InvalidArgument(
            "a command needs a name, and must not block or change the connection that calls share",
        ));
    }
    match known {
        Some(known) => {
            let found = known.find_keys(&argv).unwrap_or_default();
            command.keys.extend(found.into_iter().map(|(at, _)| words[at].clone()));
        }
        // Most of a module's commands start with their key, and a cluster redirects the others.
        None => command.keys.extend(words.get(1).cloned()),
    }
    command.decode(to_reply)
}
