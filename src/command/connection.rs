//! [`Connection`]: one client of a store, with no socket.

use std::sync::Arc;
use std::{array, fmt};

use smallvec::SmallVec;

use super::Reply;
use super::dispatch::{Client, Step};
use crate::handle::Store;
use crate::keyspace::Lock;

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
    pub(crate) client: Arc<Lock<Client>>,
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
        Connection { client: Arc::new(Lock::new(Client::new(self, None))) }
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
        self.start(command).finish()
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
        self.start(command).finish_async().await
    }

    /// Takes the oldest message that came unasked, or returns `None` at once if there is none.
    ///
    /// A connection that leaves more than 32 MiB of messages unread is closed.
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
        self.client.lock().take_message()
    }

    #[inline(always)]
    fn start<A: AsRef<[u8]>>(&self, command: impl IntoIterator<Item = A>) -> Step {
        // Arrays of a fixed size let the compiler take a literal command apart in place.
        let mut command = command.into_iter().fuse();
        let head: [Option<A>; 6] = array::from_fn(|_| command.next());
        let words = head.each_ref().map(|word| word.as_ref().map_or(&[][..], A::as_ref));
        let Some(next) = command.next() else {
            let argv = &words[..head.iter().flatten().count()];
            return self.run(argv);
        };
        let tail: SmallVec<[A; 16]> = [next].into_iter().chain(command).collect();
        let argv: SmallVec<[_; 24]> = words.into_iter().chain(tail.iter().map(A::as_ref)).collect();
        self.run(&argv)
    }

    #[inline(always)]
    pub(crate) fn run(&self, argv: &[&[u8]]) -> Step {
        let mut client = self.client.lock();
        client.run(argv)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
