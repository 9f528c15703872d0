//! Every public method of a handle has a row, or a reason why a client cannot have it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

const HANDLES: &str = "Store KeyRef StringRef HashRef ListRef SetRef ZSetRef GeoRef Bitmap \
    HyperLogLogRef StreamRef GroupRef ConsumerRef Subscription";

/// Why a client lacks them, and the methods. A `*` stands for any text.
const IMPOSSIBLE: &[(&str, &str)] = &[
    ("they block a thread; their `_async` twins have rows", "*::blocking_*"),
    ("a server lends no locks; `transaction` takes their place", "Store::*with_*locked"),
    ("Redis cannot run one loader for all; `SharedCache` does", "StringRef::get_or_insert_with*"),
    (
        "they make a store, or another way into one",
        "Store::new Store::builder Store::connect Store::fork*",
    ),
    (
        "they are about a store's own memory",
        "Store::reclaim Store::stats Store::validate Store::describe",
    ),
    ("a server has its own files", "Store::save* Store::load* Store::snapshot* Store::transfer"),
];

/// Adds `Type::method` for each public method that the files under `folder` give a handle.
fn read_methods(folder: &Path, methods: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            if !path.ends_with("src/client") {
                read_methods(&path, methods);
            }
            continue;
        }
        let (text, mut owner) = (fs::read_to_string(path).unwrap_or_default(), None);
        for line in text.lines().map(str::trim) {
            if line.starts_with("impl ") || line.starts_with("impl<") {
                let line = line.replace("$source", "Store");
                let own_type = line.rsplit(" for ").next().unwrap();
                let own_type = own_type
                    .split_once("> ")
                    .filter(|_| own_type.starts_with("impl<"))
                    .map_or(own_type, |it| it.1);
                let name = own_type
                    .trim_start_matches("impl ")
                    .split(['<', ' '])
                    .next()
                    .unwrap()
                    .to_owned();
                owner = HANDLES.split(' ').find(|handle| name.rsplit("::").next() == Some(handle));
            } else if let Some(rest) =
                line.strip_prefix("pub fn ").or(line.strip_prefix("pub async fn "))
            {
                let name = rest.split(['(', '<']).next().unwrap();
                // Each row makes its handle with the method that this macro's argument names.
                methods.extend(
                    owner.filter(|_| name != "$make").map(|owner| format!("{owner}::{name}")),
                );
            }
        }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => (name.strip_prefix(start))
            .is_some_and(|name| (0..=name.len()).any(|skipped| matches(rest, &name[skipped..]))),
    }
}

#[test]
fn every_method_of_a_handle_is_covered_or_listed_as_impossible() {
    let mut methods = BTreeSet::new();
    read_methods(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut methods);
    let covered: BTreeSet<_> =
        super::rows::all().iter().flat_map(|row| row.covers.split_whitespace()).collect();
    let patterns: Vec<_> = IMPOSSIBLE.iter().flat_map(|(_, names)| names.split(' ')).collect();

    let is_listed =
        |name: &&String| covered.contains(&name[..]) || patterns.iter().any(|it| matches(it, name));
    let missing: Vec<_> = methods.iter().filter(|name| !is_listed(name)).collect();
    assert!(missing.is_empty(), "give these a row, or list them as impossible: {missing:?}");

    // This also shows that the search for methods finds them.
    let is_stale = |pattern: &&str| !methods.iter().any(|name| matches(pattern, name));
    let stale: Vec<_> = covered.iter().chain(&patterns).copied().filter(is_stale).collect();
    assert!(stale.is_empty(), "no handle has these: {stale:?}");
}
