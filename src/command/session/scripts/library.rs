//! The function libraries, compiled from the sources that the keyspace keeps.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::shebang;
use crate::command::protocol::{CommandError, Outcome};
use crate::keyspace::Sources;
use crate::lua::{Engine, Function};
use crate::value::Value;

pub(crate) struct Library {
    pub(crate) name: Value,
    pub(crate) source: Value,
    pub(crate) functions: Vec<Function>,
}

/// What to do about a library that has the name of a new one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnClash {
    Fail,
    Replace,
}

pub(crate) struct Libraries {
    engine: Engine,
    libraries: Vec<Library>,
    /// Each function's library and place in it, by its name in lower case.
    index: HashMap<Vec<u8>, (usize, usize), ahash::RandomState>,
    /// What the libraries were compiled from.
    sources: Sources,
}

impl Libraries {
    pub(crate) fn compile(engine: Engine, sources: Sources) -> Outcome<Self> {
        let (libraries, index) = Default::default();
        let mut compiled = Self { engine, libraries, index, sources: Arc::clone(&sources) };
        compiled.add(&sources, OnClash::Fail)?;
        Ok(compiled)
    }

    pub(crate) fn are_from(&self, sources: &Sources) -> bool {
        Arc::ptr_eq(&self.sources, sources)
    }

    #[cfg(feature = "fake")]
    pub(crate) fn memory_bytes(&self) -> usize {
        self.engine.memory_bytes()
    }

    pub(crate) fn all(&self) -> &[Library] {
        &self.libraries
    }

    /// How many libraries there are, and how many functions.
    pub(crate) fn counts(&self) -> (usize, usize) {
        (self.libraries.len(), self.index.len())
    }

    pub(crate) fn find(&mut self, name: &[u8]) -> Option<(&Function, &mut Engine)> {
        let mut name = SmallVec::<[u8; 64]>::from_slice(name);
        name.make_ascii_lowercase();
        let &(library, function) = self.index.get(&name[..])?;
        Some((&self.libraries[library].functions[function], &mut self.engine))
    }

    /// Adds all of these libraries, or none.
    pub(crate) fn add(&mut self, sources: &[Value], on_clash: OnClash) -> Outcome<()> {
        let mut added = Vec::new();
        let outcome = sources.iter().try_for_each(|source| self.load(source, on_clash, &mut added));
        if let Err(error) = outcome.and_then(|()| self.check_function_names(&added)) {
            self.release(added);
            return Err(error);
        }
        self.remove(|library| added.iter().any(|new| new.name == library.name));
        for library in added {
            self.insert(library);
        }
        Ok(())
    }

    /// Runs a library's code, and puts it in `added`.
    fn load(&mut self, source: &Value, on_clash: OnClash, added: &mut Vec<Library>) -> Outcome<()> {
        let (name, code) = shebang::of_library(source)?;
        let kept = if on_clash == OnClash::Replace { &[] } else { &self.libraries[..] };
        if kept.iter().chain(&*added).any(|library| library.name == name) {
            return Err(CommandError::quoting("ERR Library '", &name, "' already exists"));
        }
        let code = self.engine.compile(code)?;
        let loaded = self.engine.load(&code);
        self.engine.release([code]);
        let functions = loaded?;
        if functions.is_empty() {
            return Err(CommandError::new("ERR No functions registered"));
        }
        added.push(Library { name: name.into(), source: source.clone(), functions });
        Ok(())
    }

    fn check_function_names(&self, added: &[Library]) -> Outcome<()> {
        let is_replaced = |at: usize| added.iter().any(|new| new.name == self.libraries[at].name);
        let mut seen = HashSet::new();
        for function in added.iter().flat_map(|library| &library.functions) {
            let name = function.name.to_ascii_lowercase();
            if self.index.get(&name).is_some_and(|&(at, _)| !is_replaced(at)) || !seen.insert(name)
            {
                return Err(CommandError::quoting(
                    "ERR Function ",
                    &function.name,
                    " already exists",
                ));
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
    pub(crate) fn remove(&mut self, unwanted: impl Fn(&Library) -> bool) -> bool {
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

    /// Returns the sources as they now are, for the server to keep.
    pub(crate) fn publish(&mut self) -> Sources {
        self.sources = self.libraries.iter().map(|library| library.source.clone()).collect();
        Arc::clone(&self.sources)
    }
}
