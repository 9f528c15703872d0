//! A pattern and a text: the store must agree with a naive matcher.

use keyloft::Store;

/// For patterns with no `[`. Each step keeps the lengths of the prefixes of `text` that match.
fn matches(mut pattern: &[u8], text: &[u8]) -> bool {
    let mut ends: Vec<usize> = vec![0];
    while let [first, rest @ ..] = pattern {
        let step = |wanted: Option<u8>| {
            let fits =
                |end: &&usize| text.get(**end).is_some_and(|&b| wanted.is_none_or(|w| w == b));
            ends.iter().filter(fits).map(|end| end + 1).collect()
        };
        (ends, pattern) = match (first, rest) {
            (b'*', _) => (ends.first().map_or(vec![], |&end| (end..=text.len()).collect()), rest),
            (b'?', _) => (step(None), rest),
            (b'\\', [byte, rest @ ..]) | (byte, rest) => (step(Some(*byte)), rest),
        };
    }
    ends.last() == Some(&text.len())
}

pub fn check(input: &[u8]) {
    thread_local!(static STORE: Store = Store::builder().seed(7).build());
    let mut fields = crate::fields(input);
    let (pattern, text) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
    STORE.with(|store| {
        store.string(text).set(1).unwrap();
        let is_found = |pattern: &[u8]| !store.keys(pattern).unwrap().is_empty();
        let found = is_found(pattern);
        // Redis has rules of its own for the empty text, and for a thousand stars.
        if !pattern.contains(&b'[') && !text.is_empty() && pattern.len() < 1000 {
            assert_eq!(found, matches(pattern, text));
        }
        assert!(is_found(&text.iter().flat_map(|&byte| [b'\\', byte]).collect::<Vec<_>>()));
        // This one ignores case.
        assert!(!store.connect().execute([&b"CONFIG"[..], b"GET", pattern]).is_error());
        store.key(text).delete().unwrap();
    });
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::from_tabbed(&[
        "user:*\tuser:1",
        "*:name\tuser:1:name",
        "*a*a*a*a*b\taaaaaaaaaaaaaaaaaaaaaaaa",
        "h?l\\*o*\thel*o, world",
        "[a-c][^x\\]]*[z-a\tbyq",
        "MAX*[M]emory\\\tmaxmemory\\",
    ])
}
