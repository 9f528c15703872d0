//! What scripts may see, and keeping them from changing it.
//!
//! Every shared table is [sealed](super::seal). The functions that bypass metatables are guarded,
//! so that they cannot get around that.

use super::api;
use super::api::redis::Flavor;
use super::dialect::Dialect;
use super::seal::{READ_ONLY, seal, unseal};
use super::vm::{Index, Item, Native, Raise, Ref, Result, Stack, to_text};
use crate::c_string::until_nul;

/// All that is taken from Lua's own globals. Nothing here reaches files or processes.
const GLOBALS: &str = "_VERSION assert collectgarbage error gcinfo getmetatable ipairs next pairs \
    rawequal rawget rawset select setmetatable tonumber tostring type unpack xpcall";

pub(super) struct Sandbox {
    /// The real table behind the globals.
    pub(super) globals: Ref,
    /// The same while a library loads.
    pub(super) loading_globals: Ref,
}

impl Sandbox {
    pub(super) fn new(stack: &mut Stack<'_>, flavor: Flavor, dialect: Dialect) -> Result<Self> {
        let stock = stack.push_globals()?;
        guard(stack, stock, &GUARDS)?;
        let globals = push_strict_table(stack)?;
        for name in GLOBALS.split_whitespace() {
            stack.set_field(globals, name, |stack| stack.push_field(stock, name))?;
        }
        api::base::open(stack, globals)?;

        for name in ["coroutine", "math", "string", "table"] {
            stack.push_string(name)?;
            let library = stack.push_field(stock, name)?;
            match name {
                "math" => api::random::open(stack, library)?,
                "string" => api::string::open(stack, library)?,
                "table" => guard(stack, library, &[("insert", no_write), ("foreach", read_real)])?,
                _ => {}
            }
            seal(stack)?;
            stack.set(globals)?;
        }
        if dialect.has_os {
            let os = stack.push_field(stock, "os")?;
            add_library(stack, globals, "os", |stack, library| {
                stack.set_field(library, "clock", |stack| stack.push_field(os, "clock"))
            })?;
        }
        add_library(stack, globals, "bit", api::bit::open)?;
        add_library(stack, globals, "cjson", api::json::open)?;
        add_library(stack, globals, "cmsgpack", api::msgpack::open)?;
        add_library(stack, globals, "struct", api::structs::open)?;
        add_library(stack, globals, "redis", |stack, redis| {
            api::redis::open(stack, redis, flavor, dialect)
        })?;
        add_alias(stack, globals, dialect)?;
        seal_string_metatable(stack, globals)?;

        stack.push_copy(globals)?;
        let sealed = seal(stack)?;
        stack.set_field(globals, "_G", |stack| stack.push_copy(sealed))?;
        stack.set_globals();

        let loading = push_strict_table(stack)?;
        stack.set_field(loading, "redis", |stack| {
            let redis = push_strict_table(stack)?;
            api::redis::open_for_loading(stack, redis, dialect)?;
            seal(stack)
        })?;
        add_alias(stack, loading, dialect)?;
        let loading_globals = stack.keep();
        stack.push_copy(globals)?;
        Ok(Self { globals: stack.keep(), loading_globals })
    }
}

/// Has the globals of all code read through to another table.
pub(super) fn show_globals(stack: &mut Stack<'_>, real: &Ref) -> Result {
    let globals = stack.push_globals()?;
    let metatable = stack.push_metatable(globals)?;
    stack.set_field(metatable, "__index", |stack| stack.push_kept(real))?;
    stack.truncate(globals - 1);
    Ok(())
}

fn add_library(
    stack: &mut Stack<'_>,
    globals: Index,
    name: &str,
    open: impl FnOnce(&mut Stack<'_>, Index) -> Result,
) -> Result {
    stack.set_field(globals, name, |stack| {
        let library = stack.push_table(0)?;
        open(stack, library)?;
        seal(stack)
    })
}

/// Gives the table `redis` its name in Valkey too.
fn add_alias(stack: &mut Stack<'_>, globals: Index, dialect: Dialect) -> Result {
    match dialect.valkey_version {
        Some(_) => stack.set_field(globals, "server", |stack| stack.push_field(globals, "redis")),
        None => Ok(()),
    }
}

/// Pushes a table in which reading an absent name is an error.
fn push_strict_table(stack: &mut Stack<'_>) -> Result<Index> {
    let (table, metatable) = (stack.push_table(0)?, stack.push_table(0)?);
    api::add_functions(stack, metatable, &[("__index", |stack| Err(absent_global(stack)))])?;
    // What `getmetatable` shows.
    stack.set_field(metatable, "__metatable", |stack| {
        let shown = stack.push_table(0)?;
        stack.set_field(shown, "__index", |stack| stack.push_field(metatable, "__index"))?;
        seal(stack)
    })?;
    stack.set_metatable(table);
    Ok(table)
}

fn absent_global(stack: &mut Stack<'_>) -> Raise {
    let Some(name) = to_text(stack.argument(2)) else {
        return stack.error("Second argument to luaProtectedTableError must be a string or number");
    };
    let before = b"Script attempted to access nonexistent global variable '";
    stack.error([before, until_nul(&name), b"'"].concat())
}

fn seal_string_metatable(stack: &mut Stack<'_>, globals: Index) -> Result {
    let string = stack.push_string("")?;
    let metatable = stack.push_metatable(string)?;
    stack.set_field(metatable, "__metatable", |stack| {
        let shown = stack.push_table(0)?;
        stack.set_field(shown, "__index", |stack| stack.push_field(globals, "string"))?;
        seal(stack)
    })
}

const GUARDS: [(&str, Native); 8] = [
    ("collectgarbage", note_tuning),
    ("getmetatable", real_metatable),
    ("next", read_real),
    ("pairs", pairs_of_real),
    ("rawget", read_real),
    ("rawset", no_write),
    ("setmetatable", no_write),
    ("unpack", check_span),
];

fn guard(stack: &mut Stack<'_>, table: Index, guards: &[(&str, Native)]) -> Result {
    guards.iter().try_for_each(|&(name, guard)| {
        stack.set_field(table, name, |stack| {
            let function = stack.push_field(table, name)?;
            stack.guard(guard).map(|()| function)
        })
    })
}

fn no_write(stack: &mut Stack<'_>) -> Result {
    unseal(stack, 1)?.map_or(Ok(()), |_| Err(stack.bare_error(READ_ONLY)))
}

/// Runs the guarded function on the real table. It gives out only keys and values.
fn read_real(stack: &mut Stack<'_>) -> Result {
    let Some(first) = unseal(stack, 1)? else { return Ok(()) };
    stack.push_guarded_function()?;
    stack.replace(first);
    stack.push_attached(1)?;
    stack.push_arguments(2)?;
    stack.call(first, None)
}

fn pairs_of_real(stack: &mut Stack<'_>) -> Result {
    if unseal(stack, 1)?.is_some() {
        stack.pop();
        // The upvalue of `pairs` is the stock `next`.
        stack.push_own_value()?;
        stack.guard(read_real)?;
        stack.push_copy(1)?;
        stack.push_nil()?;
    }
    Ok(())
}

fn real_metatable(stack: &mut Stack<'_>) -> Result {
    let Some(real) = unseal(stack, 1)? else { return Ok(()) };
    let metatable = stack.push_metatable(real)?;
    if stack.get(metatable) == Item::Table {
        stack.push_field(metatable, "__metatable")?;
    }
    stack.replace(real);
    stack.truncate(real);
    Ok(())
}

fn note_tuning(stack: &mut Stack<'_>) -> Result {
    stack.run_state().has_tuned_collector = true;
    // A full collection is a long step.
    stack.spend(usize::MAX)
}

/// Stock `unpack` overflows an `int` when it counts a wide span.
fn check_span(stack: &mut Stack<'_>) -> Result {
    if stack.argument_count() < 2 || stack.argument(1) != Item::Table {
        return Ok(());
    }
    let first = stack.integer_argument_or(2, 1)? as i32;
    let last = stack.integer_argument_or(3, stack.len(1).into())? as i32;
    if i64::from(last) - i64::from(first) >= i32::MAX.into() {
        return Err(stack.error("too many results to unpack"));
    }
    Ok(())
}
