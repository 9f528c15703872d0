//! What all of a client's handles have in common, as macros.

use std::time::{Duration, SystemTime};

use crate::clock;
use crate::error::Result;

/// The first line of a method's docs, which points to its twin on a store.
macro_rules! see {
    ($type:literal, $method:ident) => {
        concat!(
            "See [`",
            $type,
            "::",
            stringify!($method),
            "`]",
            "(crate::",
            $type,
            "::",
            stringify!($method),
            ").",
        )
    };
}

/// The table of a handle's methods. A row is a method's signature, and the request that it sends:
///
/// ```text
/// fn insert<M: Encode<T>>(member: M) -> bool => set.command("SADD", item(member)).reply();
/// ```
///
/// In process, the method of the same name on the store's handle gets the arguments instead. The
/// heading names the handle for the rows, the store's type, and what a call may borrow.
macro_rules! calls {
    (
        $this:ident, $twin:literal, $borrows:tt;
        $(
            $(#[$doc:meta])*
            fn $name:ident $(<$($life:lifetime $(,)?)? $($type:ident: $bound:path),*>)?
            ($($arg:ident: $arg_type:ty),* $(,)?) -> $result:ty => $request:expr;
        )*
    ) => {$(
        $crate::client::handle::define::calls! {
            @row $this, $twin, $borrows, $(#[$doc])* $name [$($($life)?)?] [$($($type: $bound),*)?]
            ($($arg: $arg_type),*) $result => $request
        }
    )*};
    (
        @row $this:ident, $twin:literal, [$($borrows:tt)*], $(#[$doc:meta])* $name:ident
        [$($life:lifetime)?] [$($type:ident: $bound:path),*]
        ($($arg:ident: $arg_type:ty),*) $result:ty => $request:expr
    ) => {
        #[doc = $crate::client::handle::define::see!($twin, $name)]
        ///
        $(#[$doc])*
        #[inline]
        pub fn $name<$($life,)? $($type: $bound),*>(
            &self,
            $($arg: $arg_type),*
        ) -> impl $crate::client::Call<$result> + use<$($life,)? $($borrows)*, $($type),*> {
            use $crate::client::handle::call::{Company, Lazy, Step};
            use $crate::client::handle::define::Outcome;
            let $this = self.detach();
            Lazy::new(move |company| match $this.client().direct() {
                Some(store) if company == Company::Alone => {
                    Step::Done(Outcome::into_result($this.twin(store).$name($($arg),*)))
                }
                _ => Step::Send($this.client().clone(), $request),
            })
        }
    };
}

/// Like [`calls`], for the methods that wait. Each has a last argument, `timeout`, which its
/// request sees as an `Option<Duration>`.
macro_rules! waits {
    (
        $this:ident, $twin:literal;
        $(
            $(#[$doc:meta])*
            fn $name:ident($($arg:ident: $arg_type:ty),*; $timeout:ident) -> $result:ty
                => $request:expr;
        )*
    ) => {$(
        #[doc = $crate::client::handle::define::see!($twin, $name)]
        ///
        $(#[$doc])*
        pub async fn $name(
            &self,
            $($arg: $arg_type,)*
            $timeout: impl Into<Option<std::time::Duration>>,
        ) -> $crate::Result<$result> {
            let ($this, $timeout) = (self, $timeout.into());
            match $this.client().direct() {
                Some(store) => $this.twin(store).$name($($arg,)* $timeout).await,
                None => {
                    let request = $request;
                    $this.client().wait(request, $timeout).await
                }
            }
        }
    )*};
}

/// Defines a handle on a key of one kind, and the method of `Client` that makes it.
macro_rules! handle {
    ($handle:ident $(<$codec:ident>)?, $make:ident, $kind:ident, $twin:ty) => {
        #[doc = concat!("A [`", stringify!($handle), "`](crate::", stringify!($handle), ")")]
        /// whose calls are awaited.
        #[must_use = "a handle does nothing until one of its methods is called"]
        pub struct $handle<'a $(, $codec = $crate::Value)?> {
            pub(super) key: super::KeyRef<'a>,
            codec: std::marker::PhantomData<fn() -> ($($codec,)?)>,
        }

        impl super::Client {
            #[doc = $crate::client::handle::define::see!("Store", $make)]
            #[inline]
            pub fn $make<'a>(&'a self, key: impl $crate::IntoKey<'a>) -> $handle<'a> {
                $handle::from_key(self.key(key))
            }
        }

        impl<'a $(, $codec)?> $handle<'a $(, $codec)?> {
            #[inline]
            pub(super) fn from_key(key: super::KeyRef<'a>) -> Self {
                Self { key, codec: std::marker::PhantomData }
            }

            /// Returns a handle that owns its key and a clone of the client, to keep in a struct
            /// or move to a task.
            pub fn into_owned(self) -> $handle<'static $(, $codec)?> {
                $handle::from_key(self.key.into_owned())
            }

            #[inline]
            fn detach(&self) -> Self {
                self.clone()
            }

            /// A command on the key, with no step yet.
            fn begin(&self) -> Command {
                Command::on_key(self.key.name()).on(&[$crate::Kind::$kind])
            }

            /// A command whose first argument is the key.
            pub(super) fn command(&self, name: &str, args: impl Arg) -> Command {
                self.begin().step(name, (self.key.name(), args))
            }
        }

        impl<'a $(, $codec: $crate::Codec)?> $handle<'a $(, $codec)?> {
            $(
                /// Returns the same handle, taking and giving elements of another type than
                #[doc = concat!("`", stringify!($codec), "`.")]
                #[inline]
                pub fn of<U: $crate::Codec>(self) -> $handle<'a, U> {
                    $handle::from_key(self.key)
                }
            )?

            #[inline]
            pub(super) fn twin<'s>(&'s self, store: &'s $crate::Store) -> $twin {
                store.$make(self.key.name())$(.of::<$codec>())?
            }
        }

        impl<'a $(, $codec)?> std::ops::Deref for $handle<'a $(, $codec)?> {
            type Target = super::KeyRef<'a>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.key
            }
        }

        impl<$($codec)?> Clone for $handle<'_ $(, $codec)?> {
            #[inline]
            fn clone(&self) -> Self {
                Self::from_key(self.key.clone())
            }
        }

        impl<$($codec)?> std::fmt::Debug for $handle<'_ $(, $codec)?> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.key.describe(stringify!($handle), f)
            }
        }
    };
}

pub(super) use {calls, handle, see, waits};

/// What a store's method returns: a `Result`, unless it cannot fail there.
pub(super) trait Outcome<R> {
    fn into_result(self) -> Result<R>;
}

impl<R> Outcome<R> for Result<R> {
    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

impl<R> Outcome<R> for R {
    #[inline]
    fn into_result(self) -> Result<R> {
        Ok(self)
    }
}

/// A timeout in milliseconds, where 0 is none. One too long for Redis to add to the time is none.
pub(super) fn timeout_ms(timeout: Option<Duration>) -> i64 {
    timeout.and_then(clock::to_ms).filter(|ms| *ms < 1 << 48).unwrap_or(0)
}

/// The same in seconds.
pub(super) fn timeout_seconds(timeout: Option<Duration>) -> f64 {
    match timeout_ms(timeout) {
        0 => 0.0,
        // Redis 6 rounds down, and could make one millisecond none.
        ms => (ms as f64 + 0.5) / 1000.0,
    }
}

/// Reads the reply to `TIME`.
pub(super) fn time((seconds, micros): (i64, i64)) -> SystemTime {
    clock::from_unix_ms(seconds.saturating_mul(1000).saturating_add(micros / 1000))
}
