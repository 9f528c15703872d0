use super::parser::{Parser, Unbounded};
use crate::reply::{Reply, one_line};

type Parsed = (Vec<Vec<Vec<u8>>>, Option<Reply>);

/// The requests in `input`, and the error that ends them, when it comes `step` bytes at a time.
fn parse(input: &[u8], step: usize) -> Parsed {
    let (mut parser, mut requests, mut start) = (Parser::default(), Vec::new(), 0);
    for end in (step..input.len()).step_by(step).chain([input.len()]) {
        loop {
            match parser.parse(&input[start..end], &Unbounded) {
                Ok(Some(request)) => {
                    start += request.frame.len();
                    requests.push(
                        request.with_argv(|argv| argv.iter().map(|word| word.to_vec()).collect()),
                    );
                }
                Ok(None) => break,
                Err(error) => return (requests, Some(Reply::Error(one_line(&error.line())))),
            }
        }
    }
    (requests, None)
}

#[test]
fn requests_read_as_they_do_in_redis() {
    let cases: [(&[u8], &[&str]); 11] = [
        (b"*2\r\n$4\r\nECHO\r\n$12\r\nhello\r\nworld\r\n", &["ECHO", "hello\r\nworld"]),
        (b"*1\r\n$0\r\n\r\n", &[""]),
        (b"*1\rx$4\rxPINGxx", &["PING"]),
        (b"*-1\r\n", &[]),
        (b"*0\r\n", &[]),
        (b"  \r\n", &[]),
        (b"echo a\"b c\" \"\"\n", &["echo", "ab c", ""]),
        (b"echo 'a\\'b\\n'\r\n", &["echo", "a'b\\n"]),
        (b"echo \"\\x41\\xg\\n\\a\\b\\t\\r\\q\"\n", &["echo", "Axg\n\x07\x08\t\rq"]),
        (b"\x0becho\ta\x0bb\n", &["echo", "a\x0bb"]),
        (b"echo a\rb\n", &["echo", "a", "b"]),
    ];
    for (input, want) in cases {
        let want: Vec<_> = want.iter().map(|word| word.as_bytes().to_vec()).collect();
        for step in [1, 2, 3, 1000] {
            let parsed = parse(&input.repeat(2), step);
            assert_eq!(parsed, (vec![want.clone(); 2], None), "{}", input.escape_ascii());
        }
    }
}

#[test]
fn malformed_requests_get_the_errors_of_redis() {
    let long = |start: &str| [start.as_bytes(), &[b'1'; 70_000]].concat();
    let cases: [(&[u8], &str); 14] = [
        (b"*x\r\n", "invalid multibulk length"),
        (b"*01\r\n", "invalid multibulk length"),
        (b"*2147483648\r\n", "invalid multibulk length"),
        (b"*1\r\n:1\r\n", "expected '$', got ':'"),
        (b"*1\r\n\r\n", "expected '$', got ' '"),
        (b"*1\r\n$-1\r\n", "invalid bulk length"),
        (b"*1\r\n$\r\n", "invalid bulk length"),
        (b"*1\r\n$9223372036854775808\r\n", "invalid bulk length"),
        (b"echo \"a\r\n", "unbalanced quotes in request"),
        (b"echo \"a\"b\r\n", "unbalanced quotes in request"),
        (b"echo \"a\\\n", "unbalanced quotes in request"),
        (&long("*"), "too big mbulk count string"),
        (&long("*1\r\n$"), "too big bulk count string"),
        (&long("a"), "too big inline request"),
    ];
    for (input, why) in cases {
        let want = Reply::Error(format!("ERR Protocol error: {why}").into());
        for step in [1, 100_000] {
            assert_eq!(parse(input, step), (Vec::new(), Some(want.clone())));
        }
    }
}

#[test]
fn a_huge_declared_length_just_waits() {
    assert_eq!(parse(b"*2147483647\r\n$2147483647\r\nabc", 1), (Vec::new(), None));
}

#[test]
fn where_the_input_is_split_never_matters() {
    let pieces =
        ["*", "$", "1", "2", "0", "-", "\r\n", "\r", "\n", "a", " ", "\"", "\\", "*1\r\n$"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let input: String =
            (0..rng.usize(..16)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let whole = parse(input.as_bytes(), 1000);
        assert_eq!(parse(input.as_bytes(), rng.usize(1..4)), whole, "{input:?}");
    }
}
