//! [`Handler`]: how the table calls a command's function.
//!
//! Moving a [`Reply`] that has just been written stalls, for as long as a quick command takes. So a
//! reply is built where its caller wants it, and is only ever returned as the last thing that a
//! function does. Any other result travels beside it, and what must follow it is left to `Drop`.
//! The nil that then stands in its place is forgotten, since a value that may be dropped is moved.

use super::{Args, Context, Fault, Outcome};
use crate::command::Reply;

/// Gets the arguments after the command's name, or after its subcommand's.
///
/// An error is a fault. One that is given as a reply instead must be counted with `note_reply`.
pub(crate) trait Handler: Sync {
    /// The reply is nil if there is a `fault`.
    fn answer(&self, cx: &mut Context<'_>, args: Args<'_>, fault: &mut Option<Fault>) -> Reply;
}

impl<F: Fn(&mut Context<'_>, Args<'_>) -> Outcome + Sync> Handler for F {
    fn answer(&self, cx: &mut Context<'_>, args: Args<'_>, fault: &mut Option<Fault>) -> Reply {
        split(self(cx, args), fault)
    }
}

/// Returns the reply, or sets the other result `aside` and returns nil.
#[inline(always)]
pub(super) fn split<T>(result: Result<Reply, T>, aside: &mut Option<T>) -> Reply {
    #[cold]
    #[inline(never)]
    fn set_aside<T>(other: T, aside: &mut Option<T>) -> Reply {
        *aside = Some(other);
        Reply::Nil
    }

    match result {
        Ok(reply) => reply,
        Err(other) => set_aside(other, aside),
    }
}

/// Undoes [`split`].
#[inline(always)]
pub(super) fn join<T>(answer: impl FnOnce(&mut Option<T>) -> Reply) -> Result<Reply, T> {
    let mut aside = None;
    let reply = answer(&mut aside);
    aside.map_or(Ok(reply), Err)
}
