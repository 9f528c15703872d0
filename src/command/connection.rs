//! [`Connection`]: one client of a store, with no socket.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future};

use smallvec::SmallVec;

use super::dispatch::Client;
use super::protocol::CommandError;
use super::session::{Handler, SharedSession, Step};
use crate::engine::lock::SharedLock;
use crate::handle::Store;
use crate::reply::Reply;

/// One client of a [`Store`], which takes Redis's commands and gives Redis's replies.
///
/// It has a client's state: its database, its protocol, its transaction. Clones share that state,
/// as those of a multiplexed connection do. For another client, call [`Store::connect`] again.
///
/// # Examples
///
/// ```
/// let store = keyloft::Store::new();
/// store.connect().execute(["SET", "name", "Mina"]);
/// assert_eq!(store.string("name").get()?.unwrap(), "Mina");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone)]
pub struct Connection {
    pub(crate) client: SharedLock<Client>,
}

impl Store {
    /// Makes a client that speaks Redis's commands, starting in this database and in RESP2.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut redis = keyloft::Store::new().connect();
    /// assert_eq!(redis.execute(["INCR", "visits"]), keyloft::Reply::Integer(1));
    /// ```
    #[must_use]
    pub fn connect(&self) -> Connection {
        Connection { client: SharedLock::new(Client::new(self, None)) }
    }
}

impl Connection {
    /// Runs one command, given as its name and arguments. A blocking command blocks this thread.
    ///
    /// A command that Redis answers several times gives an array of those replies, and one that it
    /// does not answer gives [`Reply::Nil`]. After `QUIT`, every command gives an error.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Reply, Store};
    ///
    /// let mut redis = Store::new().connect();
    /// redis.execute(["SET", "name", "Mina"]);
    /// assert_eq!(redis.execute(["GET", "name"]), Reply::Bulk("Mina".into()));
    /// assert!(redis.execute(["INCR", "name"]).is_error());
    /// ```
    #[inline]
    pub fn execute(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
        with_argv(command, |argv| self.execute_argv(argv))
    }

    /// [`Client::run`], except that a simple command's reply is not moved. See `SimpleHandler`.
    fn execute_argv(&mut self, argv: &[&[u8]]) -> Reply {
        let mut client = self.client.lock();
        let step = match client.fast_path(argv) {
            Some((command, Handler::Simple(handler))) => {
                return client.run_simple(command, handler, argv);
            }
            Some((command, Handler::General(_))) => client.run_general(command, argv),
            None => client.run_on_slow_path(argv),
        };
        drop(client);
        match step {
            Step::Done(reply) => reply,
            step => self.finish(step).into_reply(),
        }
    }

    /// Like [`execute`](Connection::execute), but a blocking command waits without blocking the
    /// thread. It works on any runtime.
    ///
    /// Dropping the future cancels a command that is waiting, and loses no element.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let mut redis = keyloft::Store::new().connect();
    /// assert_eq!(redis.execute_async(["INCR", "visits"]).await, keyloft::Reply::Integer(1));
    /// # }
    /// ```
    pub async fn execute_async(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
        let step = with_argv(command, |argv| self.run(argv));
        self.finish_async(step).await.into_reply()
    }

    /// Takes the oldest message that came unasked, or returns `None` at once if there is none.
    ///
    /// Those are published messages, invalidations and the lines of `MONITOR`. A connection that
    /// leaves more than 32 MiB of them unread is closed, and its last message is an error.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut redis = keyloft::Store::new().connect();
    /// redis.execute(["HELLO", "3"]);
    /// redis.execute(["DEBUG", "PROTOCOL", "PUSH"]);
    /// assert!(matches!(redis.try_receive(), Some(keyloft::Reply::Push(_))));
    /// assert_eq!(redis.try_receive(), None);
    /// ```
    pub fn try_receive(&mut self) -> Option<Reply> {
        let client = self.client.lock();
        client.server.tracking.broadcast();
        client.take_push()
    }

    /// Like [`try_receive`](Connection::try_receive), but blocks this thread until a message comes.
    ///
    /// Returns `None` once the store's clock or real time has passed `timeout`; a timeout of `None`
    /// waits for ever. A connection that has ended gives an error.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Reply, Store};
    ///
    /// let store = Store::new();
    /// let mut redis = store.connect();
    /// redis.execute(["SUBSCRIBE", "news"]);
    /// std::thread::spawn(move || store.publish("news", "hello"));
    /// assert_eq!(redis.blocking_receive(None), Some(Reply::from(vec!["message", "news", "hello"])));
    /// ```
    pub fn blocking_receive(&mut self, timeout: impl Into<Option<Duration>>) -> Option<Reply> {
        let (store, shared) = self.parts();
        let found =
            shared.mailbox.wait(&store.keyspace, timeout.into(), || self.push_or_closed(&shared));
        found.unwrap_or_else(|error| Some(CommandError::from(error).into_reply()))
    }

    /// Like [`blocking_receive`](Connection::blocking_receive), without blocking the thread. It
    /// works on any runtime, and dropping the future loses no message.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let mut redis = keyloft::Store::new().connect();
    /// assert_eq!(redis.receive_async(std::time::Duration::from_millis(1)).await, None);
    /// # }
    /// ```
    pub async fn receive_async(&mut self, timeout: impl Into<Option<Duration>>) -> Option<Reply> {
        let ((store, shared), timeout) = (self.parts(), timeout.into());
        let found =
            shared.mailbox.wait_async(&store.keyspace, timeout, || self.push_or_closed(&shared));
        found.await.unwrap_or_else(|error| Some(CommandError::from(error).into_reply()))
    }

    fn parts(&self) -> (Store, Arc<SharedSession>) {
        let client = self.client.lock_shared();
        (client.store.clone(), Arc::clone(&client.session.shared))
    }

    fn push_or_closed(&mut self, shared: &SharedSession) -> Option<Reply> {
        let has_ended = shared.is_closed();
        self.try_receive().or_else(|| has_ended.then(Reply::closed))
    }

    /// Waits on this thread until the command is no longer blocked.
    fn finish(&mut self, mut step: Step) -> Step {
        while let Step::Blocked(blocked) = &mut step {
            let reply = blocked.block();
            step = blocked.conclude(reply, |argv| self.client.lock().run(argv));
        }
        step
    }

    async fn finish_async(&mut self, mut step: Step) -> Step {
        while let Step::Blocked(blocked) = &mut step {
            let reply = future::poll_fn(|cx| blocked.poll(cx)).await;
            step = blocked.conclude(reply, |argv| self.client.lock().run(argv));
        }
        step
    }

    fn run(&mut self, argv: &[&[u8]]) -> Step {
        let mut client = self.client.lock();
        client.run(argv)
    }
}

/// Gathers a command's words. The user's code runs here, before any lock is taken.
#[inline(always)]
fn with_argv<A: AsRef<[u8]>, R>(
    command: impl IntoIterator<Item = A>,
    run: impl FnOnce(&[&[u8]]) -> R,
) -> R {
    // An array of a fixed size lets the compiler take a literal command apart in place.
    let (mut head, mut tail) = ([const { None }; 6], SmallVec::<[A; 16]>::new());
    let (mut command, mut argv) = (command.into_iter(), SmallVec::<[&[u8]; 24]>::new());
    'all: {
        for owner in &mut head {
            let Some(word) = command.next() else { break 'all };
            argv.push(A::as_ref(owner.insert(word)));
        }
        command.for_each(|word| tail.push(word));
        tail.iter().for_each(|word| argv.push(word.as_ref()));
    }
    run(&argv)
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
