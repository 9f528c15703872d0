//! A user's rules: if they are refused nothing changes, and if not they can be listed and enforced.

use keyloft::{Connection, Store};

fn users(admin: &mut Connection) -> String {
    format!("{:?}", [admin.execute(["ACL", "LIST"]), admin.execute(["ACL", "GETUSER", "u"])])
}

pub fn check(input: &[u8]) {
    let store = Store::builder().seed(7).build();
    let mut admin = store.connect();
    assert!(!admin.execute(["ACL", "SETUSER", "u", "on", ">word", "~a*", "+get"]).is_error());
    let before = users(&mut admin);
    let command = [&b"ACL"[..], b"SETUSER", b"u"].into_iter().chain(crate::fields(input));
    if admin.execute(command.collect::<Vec<_>>()).is_error() {
        return assert_eq!(users(&mut admin), before);
    }
    users(&mut admin);
    for command in ["GET a", "SET b 1", "PUBLISH c 1", "SORT a BY w* STORE b", "CONFIG GET x"] {
        let words = ["ACL", "DRYRUN", "u"].into_iter().chain(command.split(' '));
        assert!(!admin.execute(words.collect::<Vec<_>>()).is_error(), "{command}");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::from_tabbed(&[
        "reset\ton\tnopass\tallkeys\tallchannels\t+@all\t-@dangerous",
        "<word\t>other\t%R~b[0-9]\t%W~c\t&news.*\t+config|get\t-get\t+select|0",
        "(~x*\t+set)\t(%RW~y &z +@read)\tclearselectors\t(allcommands)",
        "#5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8\toff\tresetkeys",
    ])
}
