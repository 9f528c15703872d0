//! The list of commands in the docs comes from the table.

use std::collections::BTreeMap;
use std::{env, fs};

use keyloft::{Reply, Store};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/compatibility.md");
const HEADER: &str = "| Group | Commands |\n|---|---|\n";

fn items(reply: Reply) -> Vec<Reply> {
    let Reply::Array(items) = reply else { panic!("{reply:?} is not an array") };
    items
}

fn text(reply: &Reply) -> String {
    let Reply::Bulk(text) = reply else { panic!("{reply:?} is not a string") };
    text.to_string()
}

fn rows() -> String {
    let mut redis = Store::new().connect();
    let mut names: Vec<_> = items(redis.execute(["COMMAND", "LIST"])).iter().map(text).collect();
    names.sort();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for name in &names {
        let is_container = names.iter().any(|other| other.starts_with(&format!("{name}|")));
        if is_container && name != "command" || name.ends_with("|help") {
            continue;
        }
        let docs = items(items(redis.execute(["COMMAND", "DOCS", name])).remove(1));
        let group = docs.chunks(2).find(|field| text(&field[0]) == "group").expect("a group");
        groups.entry(text(&group[1])).or_default().push(name.to_uppercase().replace('|', " "));
    }
    groups.iter().map(|(group, names)| format!("| {group} | {} |\n", names.join(", "))).collect()
}

#[test]
#[cfg_attr(not(feature = "fake"), ignore = "needs every command, which feature fake has")]
fn the_docs_list_every_command() {
    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (before, rest) = page.split_once(HEADER).expect("the page has the table");
    let listed: String =
        rest.split_inclusive('\n').take_while(|line| line.starts_with('|')).collect();
    if env::var_os("KEYLOFT_RECORD").is_some() {
        fs::write(PAGE, [before, HEADER, &rows(), &rest[listed.len()..]].concat()).unwrap();
    } else {
        assert_eq!(listed, rows(), "set KEYLOFT_RECORD=1 and run this test to rewrite the list");
    }
}
