//! Imports in `src/` point down the layers, and no folder at any depth is in an import cycle.
//!
//! The layers are the modules that `src/lib.rs` declares after [`LAYERS_START`], lowest first. A
//! path counts as an import of the module that defines its item, whatever re-exports it goes
//! through. Unit tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const SRC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const LAYERS_START: &str = "// The layers, from the lowest.";

/// The segments of a path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    /// The paths that its own code names.
    paths: Vec<Name>,
    /// The paths of all its `use` items, through which others may reach a name.
    uses: Vec<Name>,
}

struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn read() -> Self {
        let mut files = Vec::new();
        read_folder(Path::new(SRC), &[], &mut files);
        Self::parse(&files)
    }

    fn parse(files: &[(Name, String)]) -> Self {
        let names: BTreeSet<&Name> = files.iter().map(|(name, _)| name).collect();
        let parse = |(name, code): &(Name, String)| {
            let mut module = Module::default();
            module.scan(code.parse().expect("Rust's tokens"), name, &names);
            (name.clone(), module)
        };
        Self(files.iter().map(parse).collect())
    }

    /// The module that defines what `path` names.
    fn resolve(&self, path: &[String]) -> Name {
        let depth = (0..=path.len()).rfind(|&len| self.0.contains_key(&path[..len])).unwrap_or(0);
        let (module, rest) = path.split_at(depth);
        let ending_in =
            |last: &str| self.0[module].uses.iter().find(|used| used[used.len() - 1] == last);
        match rest.first().filter(|name| *name != "*").map(|name| ending_in(name)) {
            Some(Some(used)) if !path.starts_with(used) => {
                self.resolve(&[used, &rest[1..]].concat())
            }
            // The root defines nothing, so what it does not list comes from its glob.
            Some(None) if module.is_empty() => {
                ending_in("*").map_or(Vec::new(), |glob| self.resolve(glob))
            }
            _ => module.to_vec(),
        }
    }

    fn imports(&self) -> BTreeSet<(Name, Name)> {
        let paths =
            self.0.iter().flat_map(|(from, module)| module.paths.iter().map(move |to| (from, to)));
        paths.map(|(from, to)| (from.clone(), self.resolve(to))).collect()
    }

    fn is_folder(&self, name: &[String]) -> bool {
        self.0.keys().any(|other| other.len() > name.len() && other.starts_with(name))
    }

    /// The imports that take part in a cycle through a folder, among the entries of its parent.
    fn cycles(&self) -> Vec<String> {
        // Each import links two entries of the deepest folder that holds both of its ends.
        let mut links = BTreeMap::<(Name, Name), (Name, Name)>::new();
        for (from, to) in self.imports().into_iter().filter(|(from, to)| from != to) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            // A folder's own `mod.rs` is an entry like its other files.
            let entry = |name: &Name| {
                [&name[..shared], &[name.get(shared).cloned().unwrap_or("mod".into())]].concat()
            };
            links.entry((entry(&from), entry(&to))).or_insert((from, to));
        }
        let reaches = |start: &Name, goal: &Name| {
            let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
            while let Some(at) = open.pop() {
                let next = links.keys().filter(|(from, _)| from == at).map(|(_, to)| to);
                open.extend(next.filter(|&to| seen.insert(to)));
            }
            seen.contains(goal)
        };
        let in_cycle = |(from, to): &(Name, Name)| {
            (self.is_folder(from) || self.is_folder(to)) && reaches(to, from)
        };
        links.iter().filter(|(link, _)| in_cycle(link)).map(|(_, import)| spell(import)).collect()
    }

    /// The imports that point from one of `layers`, or from below them all, to a higher one.
    fn upward(&self, layers: &[&str]) -> Vec<String> {
        let height = |name: &Name| {
            layers.iter().position(|layer| name.first().is_some_and(|top| top == layer))
        };
        let is_upward = |(from, to): &&(Name, Name)| !from.is_empty() && height(from) < height(to);
        self.imports().iter().filter(is_upward).map(spell).collect()
    }
}

impl Module {
    /// Collects the paths into the crate that `code`, in the module `here`, has.
    fn scan(&mut self, code: TokenStream, here: &[String], modules: &BTreeSet<&Name>) {
        let tokens = Vec::from_iter(code);
        let text = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map(TokenTree::to_string);
        let is = |at: usize, back: usize, word: &str| {
            at >= back
                && !matches!(tokens[at - back], TokenTree::Group(_))
                && text(Some(at - back)).unwrap() == word
        };
        let mut at = 0;
        while at < tokens.len() {
            let start = at;
            at += 1;
            match &tokens[start] {
                TokenTree::Group(_)
                    if is(start, 1, "pub") || is(start, 2, "mod") && is(start, 1, "tests") => {}
                TokenTree::Group(group) if is(start, 2, "mod") => {
                    let inner = [here, &[tokens[start - 1].to_string()]].concat();
                    self.scan(group.stream(), &inner, modules);
                }
                TokenTree::Group(group) => self.scan(group.stream(), here, modules),
                TokenTree::Ident(first) if !is(start, 1, ":") || !is(start, 2, ":") => {
                    let first = first.to_string();
                    let is_child = modules.contains(&[here, std::slice::from_ref(&first)].concat());
                    let is_ours = is_child || ["crate", "self", "super"].contains(&first.as_str());
                    if is_ours && after_colons(&tokens[at..]).is_some() {
                        let mut paths = Vec::new();
                        at = tokens.len()
                            - read_tree(&tokens[start..], here.to_vec(), &mut paths).len();
                        let is_use = is(start, 1, "use");
                        if is_use {
                            self.uses.extend(paths.iter().cloned());
                        }
                        if !(is_use && (is(start, 2, "pub") || is(start, 3, "pub"))) {
                            self.paths.append(&mut paths);
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

/// What follows a leading `::`.
fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(a), TokenTree::Punct(b), rest @ ..]
            if a.as_char() == ':' && b.as_char() == ':' =>
        {
            Some(rest)
        }
        _ => None,
    }
}

/// Reads a path, or a tree of them such as `a::{b, c::d}`, and returns the tokens after it.
fn read_tree<'a>(
    tokens: &'a [TokenTree],
    mut path: Name,
    paths: &mut Vec<Name>,
) -> &'a [TokenTree] {
    let Some((first, rest)) = tokens.split_first() else { return tokens };
    match (first, first.to_string().as_str()) {
        (TokenTree::Group(group), _) if group.delimiter() == Delimiter::Brace => {
            for branch in Vec::from_iter(group.stream()).split(|token| token.to_string() == ",") {
                read_tree(branch, path.clone(), paths);
            }
            return rest;
        }
        (_, "crate") => path.clear(),
        (_, "super") => _ = path.pop(),
        (_, "self") => {}
        (_, segment) => path.push(segment.into()),
    }
    match after_colons(rest) {
        Some(rest) => read_tree(rest, path, paths),
        None => {
            paths.push(path);
            rest
        }
    }
}

fn read_folder(folder: &Path, name: &[String], files: &mut Vec<(Name, String)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_string_lossy().into_owned();
        let is_own = stem == "mod" || stem == "lib";
        let name = if is_own { name.to_vec() } else { [name, &[stem]].concat() };
        if path.is_dir() {
            read_folder(&path, &name, files);
        } else if path.extension().is_some_and(|end| end == "rs") && !path.ends_with("tests.rs") {
            files.push((name, fs::read_to_string(&path).unwrap()));
        }
    }
}

fn spell((from, to): &(Name, Name)) -> String {
    format!("{} imports {}", from.join("::"), to.join("::"))
}

#[test]
fn no_folder_is_in_an_import_cycle() {
    let cycles = Crate::read().cycles();
    assert!(cycles.is_empty(), "these are part of a cycle:\n{}", cycles.join("\n"));
}

#[test]
fn imports_point_down_the_layers() {
    let root = fs::read_to_string(Path::new(SRC).join("lib.rs")).unwrap();
    let (_, declared) = root.split_once(LAYERS_START).expect("lib.rs lists the layers");
    let module =
        |line| str::strip_prefix(str::trim_start_matches(line, "pub "), "mod ")?.strip_suffix(';');
    let layers: Vec<_> = declared.lines().filter_map(module).collect();
    assert!(layers.contains(&"keyspace") && layers.contains(&"command"), "{layers:?}");
    let upward = Crate::read().upward(&layers);
    assert!(upward.is_empty(), "these point up the layers:\n{}", upward.join("\n"));
}

#[test]
fn the_checks_see_through_nesting_and_re_exports() {
    let files = [
        ("", "pub use self::high::Top;"),
        ("low", "fn f(_: crate::Top) {}"),
        ("high", "pub(crate) use self::a::x::Top; pub(crate) use self::b::Other;"),
        ("high a", ""),
        ("high a x", "use crate::{high::{Other}};"),
        ("high b", "use super::Top; mod tests { use crate::high::c::Leaf; }"),
        ("high c", "use super::a::x;"),
    ];
    let files = files
        .map(|(name, code)| (name.split_whitespace().map(String::from).collect(), code.into()));
    let example = Crate::parse(&files);
    assert_eq!(example.upward(&["low", "high"]), ["low imports high::a::x"]);
    assert_eq!(example.cycles(), ["high::a::x imports high::b", "high::b imports high::a::x"]);
}
