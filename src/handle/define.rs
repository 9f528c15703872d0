//! What all handles have in common, as macros.

/// Defines a handle whose elements are typed, and the methods of `Store` and `Locked` that make it.
macro_rules! typed_handle {
    ($(#[$doc:meta])* $handle:ident, $make:ident, $what:literal) => {
        $(#[$doc])*
        #[must_use = "a handle does nothing until one of its methods is called"]
        pub struct $handle<'a, T = $crate::Value, S: $crate::Source = $crate::Store> {
            key: $crate::KeyRef<'a, S>,
            codec: std::marker::PhantomData<fn() -> T>,
        }

        impl<'a, T, S: $crate::Source> $handle<'a, T, S> {
            #[inline]
            pub(crate) fn from_key(key: $crate::KeyRef<'a, S>) -> Self {
                Self { key, codec: std::marker::PhantomData }
            }

            /// Returns the same handle, taking and giving elements of another type.
            ///
            /// Nothing is converted or checked until an element is read. See
            /// [`Codec`](crate::Codec) for the types.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            #[doc = concat!("let numbers = store.", stringify!($make), "(\"key\").of::<u64>();")]
            /// assert!(!numbers.exists()?);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[inline]
            pub fn of<U: $crate::Codec>(self) -> $handle<'a, U, S> {
                $handle::from_key(self.key)
            }
        }

        $crate::handle::define::common!($handle<T>, $make, $what, $crate::Value);
    };
}

/// Defines a handle that has no element type, and the methods of `Store` and `Locked` that make it.
macro_rules! plain_handle {
    ($(#[$doc:meta])* $handle:ident, $make:ident, $what:literal) => {
        $(#[$doc])*
        #[must_use = "a handle does nothing until one of its methods is called"]
        pub struct $handle<'a, S: $crate::Source = $crate::Store> {
            key: $crate::KeyRef<'a, S>,
        }

        impl<'a, S: $crate::Source> $handle<'a, S> {
            #[inline]
            pub(crate) fn from_key(key: $crate::KeyRef<'a, S>) -> Self {
                Self { key }
            }
        }

        $crate::handle::define::common!($handle<>, $make, $what);
    };
}

/// The handle's element type is written `<T>` if it comes before its source, and `<; T>` if after.
macro_rules! common {
    ($handle:ident<$($codec:ident)? $(; $last:ident)?>, $make:ident, $what:literal $(, $default:ty)?) => {
        impl $crate::Store {
            #[doc = concat!("Returns a handle on ", $what, " at `key`, which need not exist.")]
            ///
            /// This takes no lock and allocates nothing.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            #[doc = concat!("assert!(!store.", stringify!($make), "(\"key\").exists()?);")]
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[inline]
            pub fn $make<'a>(&'a self, key: impl $crate::IntoKey<'a>) -> $handle<'a> {
                $handle::from_key(self.key(key))
            }
        }

        impl $crate::Locked<'_> {
            #[doc = concat!("Returns a handle on ", $what, " at `key`, for use in this scope.")]
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            #[doc = concat!(
                "assert!(!store.with_locked([\"key\"], |locked| locked.",
                stringify!($make),
                "(\"key\").exists())?);"
            )]
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[inline]
            pub fn $make<'a>(
                &'a self,
                key: impl $crate::IntoKey<'a>,
            ) -> $handle<'a, $($default,)? Self> {
                $handle::from_key(self.key(key))
            }
        }

        impl<$($codec)? $($last)?> $handle<'_, $($codec,)? $crate::Store $(, $last)?> {
            /// Returns a handle that owns its key and a clone of the store, to keep in a struct
            /// or send to another thread.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            #[doc = concat!("let owned = store.", stringify!($make), "(\"key\").into_owned();")]
            /// assert!(!std::thread::spawn(move || owned.exists()).join().unwrap()?);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            pub fn into_owned(self) -> $handle<'static, $($codec,)? $crate::Store $(, $last)?> {
                $handle::from_key(self.key.into_owned())
            }
        }

        impl<'a, $($codec,)? S: $crate::Source $(, $last)?> std::ops::Deref
            for $handle<'a, $($codec,)? S $(, $last)?>
        {
            type Target = $crate::KeyRef<'a, S>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.key
            }
        }

        impl<$($codec,)? S: $crate::Source $(, $last)?> Clone
            for $handle<'_, $($codec,)? S $(, $last)?>
        {
            fn clone(&self) -> Self {
                Self::from_key(self.key.clone())
            }
        }

        impl<$($codec,)? S: $crate::Source $(, $last)?> std::fmt::Debug
            for $handle<'_, $($codec,)? S $(, $last)?>
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.key.describe(stringify!($handle), f)
            }
        }
    };
}

pub(super) use {common, plain_handle, typed_handle};
