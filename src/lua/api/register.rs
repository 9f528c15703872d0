//! `redis.register_function`, which a library calls while it loads.

use crate::c_string::until_nul;
use crate::lua::convert::raise_error;
use crate::lua::metadata::{BAD_NAME, Flags, is_name};
use crate::lua::vm::{Function, Index, Item, Result, Stack, to_text};
use crate::value::Value;

/// The arguments of `redis.register_function`.
#[derive(Default)]
struct Registration {
    name: Option<Value>,
    description: Option<Value>,
    flags: Flags,
    /// The name of the field that holds the function, in whatever letter case it came.
    callback_field: Option<Value>,
}

pub(super) fn register_function(stack: &mut Stack<'_>) -> Result {
    if stack.run_state().registered.is_none() {
        let why = "redis.register_function can only be called on FUNCTION LOAD command";
        return Err(raise_error(stack, why));
    }
    let Registration { name, description, flags, .. } = match stack.argument_count() {
        1 => by_name(stack),
        2 => by_position(stack),
        _ => Err(stack.bare_error("wrong number of arguments to redis.register_function")),
    }?;
    let name = name.unwrap_or_default();
    if !is_name(&name) {
        return Err(stack.bare_error(BAD_NAME));
    }
    let has_name = |function: &Function| function.name.eq_ignore_ascii_case(&name);
    if stack.run_state().registered.iter().flatten().any(has_name) {
        return Err(stack.bare_error("Function already exists in the library"));
    }
    let function = Function { name, description, flags, code: stack.keep() };
    stack.run_state().registered.get_or_insert_default().push(function);
    Ok(())
}

fn text_at(stack: &mut Stack<'_>, at: Index, argument: &str) -> Result<Option<Value>> {
    let text = to_text(stack.get(at)).map(|text| Value::from(&*text));
    let why = || format!("{argument} redis.register_function must be a string");
    text.map(Some).ok_or_else(|| stack.bare_error(why()))
}

/// Leaves the function on top.
fn by_position(stack: &mut Stack<'_>) -> Result<Registration> {
    let name = text_at(stack, 1, "first argument to")?;
    if stack.argument(2) != Item::Function {
        return Err(
            stack.bare_error("second argument to redis.register_function must be a function")
        );
    }
    stack.push_copy(2)?;
    Ok(Registration { name, ..Registration::default() })
}

/// Leaves the function on top.
fn by_name(stack: &mut Stack<'_>) -> Result<Registration> {
    if stack.argument(1) != Item::Table {
        let why = "calling redis.register_function with a single argument is only applicable to \
                   Lua table (representing named arguments).";
        return Err(stack.bare_error(why));
    }
    let mut registration = Registration::default();
    stack.for_each(1, |stack, key, value| registration.read(stack, key, value))?;
    match (&registration.name, &registration.callback_field) {
        (None, _) => {
            Err(stack.bare_error("redis.register_function must get a function name argument"))
        }
        (_, None) => Err(stack.bare_error("redis.register_function must get a callback argument")),
        (_, Some(field)) => {
            stack.push_string(field)?;
            stack.look_up(1);
            Ok(registration)
        }
    }
}

impl Registration {
    fn read(&mut self, stack: &mut Stack<'_>, key: Index, value: Index) -> Result {
        let Some(field) = to_text(stack.get(key)).map(|field| Value::from(&*field)) else {
            let why = "named argument key given to redis.register_function is not a string";
            return Err(stack.bare_error(why));
        };
        match (&until_nul(&field).to_ascii_lowercase()[..], stack.get(value)) {
            (b"function_name", _) => {
                self.name = text_at(stack, value, "function_name argument given to")?;
            }
            (b"description", _) => {
                self.description = text_at(stack, value, "description argument given to")?;
            }
            (b"callback", Item::Function) => self.callback_field = Some(field),
            (b"callback", _) => {
                let why = "callback argument given to redis.register_function must be a function";
                return Err(stack.bare_error(why));
            }
            (b"flags", Item::Table) => self.flags = read_flags(stack, value)?,
            (b"flags", _) => {
                let why = "flags argument to redis.register_function must be a table representing \
                           function flags";
                return Err(stack.bare_error(why));
            }
            _ => return Err(stack.bare_error("unknown argument given to redis.register_function")),
        }
        Ok(())
    }
}

fn read_flags(stack: &mut Stack<'_>, list: Index) -> Result<Flags> {
    let mut flags = Flags::default();
    for index in 1..Index::MAX {
        let at = stack.push_element(list, index)?;
        let known = match stack.get(at) {
            Item::Nil => break,
            Item::String(name) => flags.with(&until_nul(name).to_ascii_lowercase()),
            _ => None,
        };
        flags = known.ok_or_else(|| stack.bare_error("unknown flag given"))?;
        stack.pop();
    }
    Ok(flags)
}
