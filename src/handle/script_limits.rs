//! The [`Builder`]'s settings for Lua scripts and functions.

use std::time::Duration;

use super::Builder;

impl Builder {
    /// Ends a script with an error once it has run for `limit`. The default is 30 seconds.
    ///
    /// This is real time, whatever the store's clock says, and the script cannot catch the error.
    /// What it has written stays written. Redis has no such limit: [`Duration::MAX`] lifts it.
    ///
    /// # Examples
    ///
    /// ```
    /// let limit = std::time::Duration::from_millis(10);
    /// let store = keyloft::Store::builder().script_time_limit(limit).build();
    /// assert!(store.connect().execute(["EVAL", "while true do end", "0"]).is_error());
    /// ```
    pub fn script_time_limit(mut self, limit: Duration) -> Self {
        self.settings.script_limits.time = limit;
        self
    }

    /// Ends a script with an error once Lua needs more than `bytes`. The default is 512 MiB, and
    /// anything above 2 GiB means 2 GiB.
    ///
    /// It counts the interpreter, its compiled scripts, garbage that is not yet collected, and the
    /// reply. It does not count what scripts store under keys. `EVAL` and `FCALL` have an
    /// interpreter each.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::builder().script_memory_limit(1 << 20).build();
    /// assert!(store.connect().execute(["EVAL", "return ('x'):rep(1e9)", "0"]).is_error());
    /// ```
    pub fn script_memory_limit(mut self, bytes: usize) -> Self {
        self.settings.script_limits.memory_bytes = bytes;
        self
    }

    /// Sets how long a script runs before other connections get `BUSY` in place of waiting, and can
    /// kill it. The default is 5 seconds of real time, and zero means never.
    ///
    /// Calls through the typed handles always wait.
    ///
    /// # Examples
    ///
    /// ```
    /// let threshold = std::time::Duration::from_millis(100);
    /// let store = keyloft::Store::builder().script_busy_threshold(threshold).build();
    /// let setting = store.connect().execute(["CONFIG", "GET", "busy-reply-threshold"]);
    /// assert_eq!(setting, vec!["busy-reply-threshold", "100"].into());
    /// ```
    #[doc(alias = "busy-reply-threshold", alias = "lua-time-limit")]
    pub fn script_busy_threshold(mut self, threshold: Duration) -> Self {
        self.settings.script_limits.busy_after = threshold;
        self
    }
}
