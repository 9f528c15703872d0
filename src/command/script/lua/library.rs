//! The function libraries, compiled from the sources that the keyspace keeps.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::api::redis::refuse;
use super::engine::Engine;
use super::host::State;
use super::sandbox::Flavor;
use super::shebang::{self, BAD_NAME, Flags};
use super::vm::{Item, Ref, Result, Slot, Stack, to_text};
use crate::c_string::until_nul;
use crate::command::dispatch::{Context, Fault, Outcome};
use crate::command::script::Restore;
use crate::keyspace::{Keyspace, Sources};
use crate::value::Value;

pub(super) struct Function {
    pub(super) name: Value,
    pub(super) description: Option<Value>,
    pub(super) flags: Flags,
    pub(super) code: Ref,
}

pub(super) struct Library {
    pub(super) name: Value,
    pub(super) source: Value,
    pub(super) functions: Vec<Function>,
}

pub(super) struct Registry {
    engine: Engine,
    libraries: Vec<Library>,
    /// Each function's library and place in it, by its name in lower case.
    index: HashMap<Vec<u8>, (usize, usize), ahash::RandomState>,
    /// What the libraries were compiled from.
    sources: Sources,
}

impl Registry {
    /// Starts the registry afresh, unless it matches the keyspace's sources.
    pub(super) fn current<'a>(
        slot: &'a mut Option<Self>,
        cx: &Context<'_>,
    ) -> Outcome<&'a mut Self> {
        let sources = cx.db.scope.keyspace().libraries.sources();
        slot.take_if(|registry| !Arc::ptr_eq(&registry.sources, &sources));
        match slot {
            Some(registry) => Ok(registry),
            None => Ok(slot.insert(Self::compile(cx, sources)?)),
        }
    }

    pub(super) fn compile(cx: &Context<'_>, sources: Sources) -> Outcome<Self> {
        let engine = Engine::new(&cx.server.scripts, cx.db.scope.keyspace(), Flavor::Function)?;
        let (libraries, index) = Default::default();
        let mut registry = Self { engine, libraries, index, sources: Arc::clone(&sources) };
        registry.add(&sources, Restore::Append)?;
        Ok(registry)
    }

    pub(super) fn libraries(&self) -> &[Library] {
        &self.libraries
    }

    /// How many libraries there are, and how many functions.
    pub(super) fn counts(&self) -> (usize, usize) {
        (self.libraries.len(), self.index.len())
    }

    pub(super) fn find(&mut self, name: &[u8]) -> Option<(&Function, &mut Engine)> {
        let mut name = SmallVec::<[u8; 64]>::from_slice(name);
        name.make_ascii_lowercase();
        let &(library, function) = self.index.get(&name[..])?;
        Some((&self.libraries[library].functions[function], &mut self.engine))
    }

    /// Adds all of these libraries, or none.
    pub(super) fn add(&mut self, sources: &[Value], policy: Restore) -> Outcome<()> {
        let mut added = Vec::new();
        let outcome = sources.iter().try_for_each(|source| self.load(source, policy, &mut added));
        if let Err(fault) = outcome.and_then(|()| self.check_function_names(&added)) {
            self.release(added);
            return Err(fault);
        }
        self.remove(|library| added.iter().any(|new| new.name == library.name));
        for library in added {
            self.insert(library);
        }
        Ok(())
    }

    /// Runs a library's code, and puts it in `added` if it has got that far.
    fn load(&mut self, source: &Value, policy: Restore, added: &mut Vec<Library>) -> Outcome<()> {
        let (name, code) = shebang::of_library(source)?;
        let kept = if policy == Restore::Replace { &[] } else { &self.libraries[..] };
        if kept.iter().chain(&*added).any(|library| library.name == name) {
            return Err(Fault::quoting("ERR Library '", &name, "' already exists"));
        }
        let code = self.engine.compile(code, "@user_function", "ERR Error compiling function: ")?;
        let mut state = State { registered: Some(Vec::new()), ..State::default() };
        let loaded = self.engine.load(&code, &mut state);
        self.engine.release([code]);
        let functions = state.registered.unwrap_or_default();
        let is_empty = functions.is_empty();
        added.push(Library { name: name.into(), source: source.clone(), functions });
        loaded?;
        if is_empty { Err(Fault::new("ERR No functions registered")) } else { Ok(()) }
    }

    fn check_function_names(&self, added: &[Library]) -> Outcome<()> {
        let is_replaced = |at: usize| added.iter().any(|new| new.name == self.libraries[at].name);
        let mut seen = HashSet::new();
        for function in added.iter().flat_map(|library| &library.functions) {
            let name = function.name.to_ascii_lowercase();
            if self.index.get(&name).is_some_and(|&(at, _)| !is_replaced(at)) || !seen.insert(name)
            {
                return Err(Fault::quoting("ERR Function ", &function.name, " already exists"));
            }
        }
        Ok(())
    }

    fn insert(&mut self, library: Library) {
        for (place, function) in library.functions.iter().enumerate() {
            self.index.insert(function.name.to_ascii_lowercase(), (self.libraries.len(), place));
        }
        self.libraries.push(library);
    }

    /// Removes the libraries that `unwanted` picks, and returns whether there were any.
    pub(super) fn remove(&mut self, unwanted: impl Fn(&Library) -> bool) -> bool {
        let (mut removed, mut numbers) = (Vec::new(), Vec::with_capacity(self.libraries.len()));
        for library in mem::take(&mut self.libraries) {
            let stays = !unwanted(&library);
            numbers.push(stays.then_some(self.libraries.len()));
            if stays { &mut self.libraries } else { &mut removed }.push(library);
        }
        self.index.retain(|_, (library, _)| numbers[*library].map(|new| *library = new).is_some());
        let found_any = !removed.is_empty();
        if found_any {
            self.release(removed);
        }
        found_any
    }

    fn release(&mut self, libraries: Vec<Library>) {
        let functions = libraries.into_iter().flat_map(|library| library.functions);
        self.engine.release(functions.map(|function| function.code));
    }

    /// Tells the keyspace what the libraries now are.
    pub(super) fn publish(&mut self, keyspace: &Keyspace) {
        self.sources = self.libraries.iter().map(|library| library.source.clone()).collect();
        keyspace.libraries.replace(Arc::clone(&self.sources));
    }
}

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
    if stack.host().state().registered.is_none() {
        let why = "redis.register_function can only be called on FUNCTION LOAD command";
        return Err(refuse(stack, why));
    }
    let Registration { name, description, flags, .. } = match stack.argument_count() {
        1 => by_name(stack),
        2 => by_position(stack),
        _ => Err(stack.bare_error("wrong number of arguments to redis.register_function")),
    }?;
    let name = name.unwrap_or_default();
    if !shebang::is_name(&name) {
        return Err(stack.bare_error(BAD_NAME));
    }
    let mut registered = stack.host().state().registered.iter().flatten();
    if registered.any(|function| function.name.eq_ignore_ascii_case(&name)) {
        return Err(stack.bare_error("Function already exists in the library"));
    }
    let function = Function { name, description, flags, code: stack.keep() };
    stack.host().state().registered.get_or_insert_default().push(function);
    Ok(())
}

fn text_at(stack: &mut Stack<'_>, at: Slot, argument: &str) -> Result<Option<Value>> {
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
    fn read(&mut self, stack: &mut Stack<'_>, key: Slot, value: Slot) -> Result {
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

fn read_flags(stack: &mut Stack<'_>, list: Slot) -> Result<Flags> {
    let mut flags = Flags::default();
    for index in 1..Slot::MAX {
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
