//! A config file must read the same however it is saved, and as it is when written out again.

use self::directive::{Directive, parse};

/// The parser. The public way to it is a process, too slow to fuzz through.
#[path = "../../../src/cli/directive.rs"]
mod directive;

/// A name and its values.
type Line = (String, Vec<Vec<u8>>);

fn words(text: &[u8]) -> Result<Vec<Line>, String> {
    let directives = parse(text, "file")?;
    for directive in &directives {
        assert!(!directive.complaint("why").contains(['\r', '\n']));
    }
    Ok(directives.into_iter().map(|Directive { name, values, .. }| (name, values)).collect())
}

fn quoted(word: &[u8]) -> String {
    format!("\"{}\" ", word.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
}

pub fn check(input: &[u8]) {
    let read = words(input);
    if !input.contains(&b'\r') && !input.starts_with("\u{feff}".as_bytes()) {
        let lines: Vec<_> = input.split(|&byte| byte == b'\n').collect();
        assert_eq!(words(&["\u{feff}".as_bytes(), &lines.join(&b"\r\n"[..])].concat()), read);
    }
    let Ok(read) = read else { return };
    let mut written = String::new();
    for (name, values) in &read {
        written += &quoted(name.as_bytes());
        written.extend(values.iter().map(|value| quoted(value)));
        written += "\n# A comment, with a \" that is left open.\n";
    }
    assert_eq!(words(written.as_bytes()), Ok(read));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "port 6380\nbind 127.0.0.1 -::1\n\n# It's a comment.\nsave \"\"\n",
        "\u{feff}MaxMemory\t1MB \r\n  requirepass 'it\\'s'\r\n",
        "user app on >\"p\\x41ss\\n\" ~* +@all\rinclude conf.d/*.conf",
        "logfile \"open\ndir \"a\"b",
    ];
    seeds.map(|seed| seed.as_bytes().to_vec()).into()
}
