//! Read-only tables, which stock Lua lacks.
//!
//! Scripts get each shared table *sealed*: as an empty table that reads through to the real one,
//! and refuses writes.

use super::vm::{Index, Item, Result, Stack};

pub(crate) const READ_ONLY: &str = "Attempt to modify a readonly table";

/// Replaces the table on top with its sealed form.
pub(crate) fn seal(stack: &mut Stack<'_>) -> Result<Index> {
    let (real, sealed, metatable) = (stack.top(), stack.push_table(0)?, stack.push_table(0)?);
    stack.set_field(metatable, "__index", |stack| stack.push_copy(real))?;
    stack.set_field(metatable, "__newindex", |stack| {
        stack.push_function(|stack| Err(stack.error(READ_ONLY)))
    })?;
    stack.set_metatable(sealed);
    stack.push_copy(real)?;
    stack.attach(sealed);
    stack.replace(real);
    Ok(real)
}

/// Pushes the real table, if `at` holds a sealed one. It must never reach a script.
pub(crate) fn unseal(stack: &mut Stack<'_>, at: Index) -> Result<Option<Index>> {
    if stack.get(at) != Item::Table {
        return Ok(None);
    }
    let real = stack.push_attached(at)?;
    if stack.get(real).is_nil() {
        stack.pop();
        return Ok(None);
    }
    Ok(Some(real))
}

/// Has `read` work on the table at `at`, or on the real one if that is sealed.
pub(crate) fn with_real<R>(
    stack: &mut Stack<'_>,
    at: Index,
    read: impl FnOnce(&mut Stack<'_>, Index) -> Result<R>,
) -> Result<R> {
    let top = stack.top();
    let real = unseal(stack, at)?.unwrap_or(at);
    let result = read(stack, real)?;
    stack.truncate(top);
    Ok(result)
}
