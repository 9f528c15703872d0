//! The global functions that differ from stock Lua's.

use crate::lua::vm::{Index, Item, Raise, Result, Stack, to_text};

pub(crate) fn open(stack: &mut Stack<'_>, globals: Index) -> Result {
    stack.set_field(globals, "pcall", Stack::push_pcall)?;
    super::add_functions(stack, globals, &[("load", load), ("loadstring", loadstring)])
}

fn loadstring(stack: &mut Stack<'_>) -> Result {
    let source = stack.string_argument(1)?;
    let name =
        if stack.argument(2).is_nil() { source.clone() } else { stack.string_argument(2)? };
    let outcome = stack.compile(&source, &name);
    function_or_message(stack, outcome)
}

fn load(stack: &mut Stack<'_>) -> Result {
    let unnamed = stack.argument(2).is_nil();
    let name = if unnamed { b"=(load)".into() } else { stack.string_argument(2)? };
    if stack.argument(1) != Item::Function {
        return Err(stack.type_error(1, "function"));
    }
    let outcome = read_pieces(stack).and_then(|source| stack.compile(&source, &name));
    function_or_message(stack, outcome)
}

fn read_pieces(stack: &mut Stack<'_>) -> Result<Vec<u8>> {
    let mut source = Vec::new();
    loop {
        let at = stack.push_copy(1)?;
        stack.call(at, None)?;
        let len = source.len();
        match to_text(stack.get(at)) {
            Some(piece) => source.extend_from_slice(&piece),
            None if stack.get(at).is_nil() => {}
            None => return Err(stack.error("reader function must return a string")),
        }
        stack.truncate(at - 1);
        if source.len() == len {
            return Ok(source);
        }
        stack.afford(source.len())?;
    }
}

/// Leaves the function, or nil and the error.
fn function_or_message(stack: &mut Stack<'_>, outcome: Result<Index>) -> Result {
    let Err(Raise::Top) = outcome else { return outcome.map(drop) };
    let first = stack.argument_count() + 1;
    stack.push_copy(stack.top())?;
    if stack.top() > first + 1 {
        stack.replace(first + 1);
        stack.truncate(first + 1);
    }
    stack.push_nil()?;
    stack.replace(first);
    Ok(())
}
