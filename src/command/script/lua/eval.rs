//! `EVAL` and `SCRIPT`.

use std::collections::HashMap;

use super::engine::{Engine, Invocation, split_keys};
use super::sandbox::Flavor;
use super::shebang::{self, Flags};
use super::vm::Ref;
use super::{Digest, digest};
use crate::command::Reply;
use crate::command::dispatch::{Args, Context, Fault, Outcome};

/// Redis: how many scripts stay cached that `EVAL` sent. Those of `SCRIPT LOAD` all stay.
const MAX_EVICTABLE: usize = 500;
const NO_SCRIPT: Fault = Fault::new("NOSCRIPT No matching script. Please use EVAL.");

/// The compiled scripts.
pub(super) struct Cache {
    engine: Engine,
    scripts: HashMap<Digest, Script, ahash::RandomState>,
    evictable: Vec<Digest>,
    runs: u64,
}

struct Script {
    code: Ref,
    flags: Option<Flags>,
    last_run: u64,
}

impl Cache {
    fn get_or_start<'a>(cache: &'a mut Option<Self>, cx: &Context<'_>) -> Outcome<&'a mut Self> {
        if let Some(cache) = cache {
            return Ok(cache);
        }
        let engine = Engine::new(&cx.server.scripts, cx.db.scope.keyspace(), Flavor::Eval)?;
        let scripts = HashMap::default();
        Ok(cache.insert(Self { engine, scripts, evictable: Vec::new(), runs: 0 }))
    }

    /// Compiles a script unless it is cached, and returns whether it was new.
    fn add(&mut self, digest: Digest, source: &[u8]) -> Outcome<bool> {
        if self.scripts.contains_key(&digest) {
            return Ok(false);
        }
        let (flags, code) = shebang::of_script(source)?;
        let complaint = "ERR Error compiling script (new function): ";
        let code = self.engine.compile(code, "@user_script", complaint)?;
        self.scripts.insert(digest, Script { code, flags, last_run: self.runs });
        Ok(true)
    }

    pub(super) fn flags(&self, digest: &[u8]) -> Option<Flags> {
        self.scripts.get(&parse_digest(digest)?)?.flags
    }

    fn make_evictable(&mut self, digest: Digest) {
        if self.evictable.len() == MAX_EVICTABLE {
            let last_run = |&at: &usize| self.scripts[&self.evictable[at]].last_run;
            let oldest = (0..MAX_EVICTABLE).min_by_key(last_run).unwrap_or(0);
            let evicted = self.scripts.remove(&self.evictable.remove(oldest));
            self.engine.release(evicted.map(|script| script.code));
        }
        self.evictable.push(digest);
    }

    fn run(
        &mut self,
        cx: &mut Context<'_>,
        digest: &Digest,
        (keys, args): (&[&[u8]], &[&[u8]]),
    ) -> Outcome {
        let script = self.scripts.get_mut(digest).ok_or(NO_SCRIPT)?;
        self.runs += 1;
        script.last_run = self.runs;
        let Script { ref code, flags, .. } = *script;
        self.engine.run(cx, Invocation { code, name: digest, flags, keys, args, function: None })
    }
}

fn parse_digest(text: &[u8]) -> Option<Digest> {
    let mut digest = Digest::try_from(text).ok()?;
    digest.make_ascii_lowercase();
    Some(digest)
}

pub(crate) fn eval(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let source = args.bytes()?;
    let inputs = split_keys(args.integer()?, args.rest())?;
    let mut cache = cx.server.scripts.cache.lock();
    let (cache, digest) = (Cache::get_or_start(&mut cache, cx)?, digest(source));
    if cache.add(digest, source)? {
        cache.make_evictable(digest);
    }
    cache.run(cx, &digest, inputs)
}

pub(crate) fn evalsha(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let digest = parse_digest(args.bytes()?).ok_or(NO_SCRIPT)?;
    let inputs = split_keys(args.integer()?, args.rest())?;
    cx.server.scripts.cache.lock().as_mut().ok_or(NO_SCRIPT)?.run(cx, &digest, inputs)
}

pub(crate) fn script_load(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let source = args.bytes()?;
    let digest = digest(source);
    Cache::get_or_start(&mut cx.server.scripts.cache.lock(), cx)?.add(digest, source)?;
    Ok(Reply::bulk(&digest))
}

pub(crate) fn script_exists(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let cache = cx.server.scripts.cache.lock();
    let exists = |digest| cache.as_ref().is_some_and(|cache| cache.scripts.contains_key(&digest));
    Ok(Reply::array(args.rest().iter().map(|text| parse_digest(text).is_some_and(exists))))
}

pub(crate) fn script_flush(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.end().or(Err(Fault::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option")))?;
    *cx.server.scripts.cache.lock() = None;
    Ok(Reply::ok())
}

pub(crate) fn script_kill(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.scripts.kill(cx.db.scope.keyspace(), Flavor::Eval)
}
