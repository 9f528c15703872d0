//! Replies as bytes.

use crate::command::protocol::wire::Protocol;
use crate::number;
use crate::reply::Reply;

/// Appends a reply. Its handler has shaped it for the protocol, so only nil differs here.
pub(crate) fn write_reply(out: &mut Vec<u8>, reply: &Reply, protocol: Protocol) {
    let resp3 = protocol == Protocol::Resp3;
    match reply {
        Reply::Status(text) => line(out, b'+', text),
        Reply::Error(text) => line(out, b'-', text),
        Reply::Integer(number) => line(out, b':', itoa::Buffer::new().format(*number).as_bytes()),
        Reply::Bulk(bytes) => {
            out.reserve(bytes.len() + 32);
            length(out, b'$', bytes.len());
            out.extend_from_slice(bytes);
            out.extend_from_slice(b"\r\n");
        }
        Reply::Nil | Reply::NilArray if resp3 => out.extend_from_slice(b"_\r\n"),
        Reply::Nil => out.extend_from_slice(b"$-1\r\n"),
        Reply::NilArray => out.extend_from_slice(b"*-1\r\n"),
        Reply::Array(items) => sequence(out, b'*', items, protocol),
        Reply::Set(items) => sequence(out, b'~', items, protocol),
        Reply::Push(items) => sequence(out, b'>', items, protocol),
        Reply::Map(entries) => pairs(out, b'%', entries, protocol),
        Reply::Double(number) => line(out, b',', &number::format_score(*number)),
        Reply::Boolean(truth) => line(out, b'#', if *truth { b"t" } else { b"f" }),
        Reply::BigNumber(digits) => line(out, b'(', digits),
        Reply::Verbatim { format, text } => {
            length(out, b'=', format.len() + 1 + text.len());
            [format, &b":"[..], text, b"\r\n"].iter().for_each(|part| out.extend_from_slice(part));
        }
        Reply::Attributed { attributes, reply } => {
            pairs(out, b'|', attributes, protocol);
            write_reply(out, reply, protocol);
        }
    }
}

#[inline]
fn line(out: &mut Vec<u8>, mark: u8, text: &[u8]) {
    out.push(mark);
    out.extend_from_slice(text);
    out.extend_from_slice(b"\r\n");
}

#[inline]
fn length(out: &mut Vec<u8>, mark: u8, len: usize) {
    let digit = |value: usize| b'0' + value as u8;
    match len {
        0..10 => out.extend_from_slice(&[mark, digit(len), b'\r', b'\n']),
        10..100 => out.extend_from_slice(&[mark, digit(len / 10), digit(len % 10), b'\r', b'\n']),
        _ => line(out, mark, itoa::Buffer::new().format(len).as_bytes()),
    }
}

fn sequence(out: &mut Vec<u8>, mark: u8, items: &[Reply], protocol: Protocol) {
    length(out, mark, items.len());
    items.iter().for_each(|item| write_reply(out, item, protocol));
}

fn pairs(out: &mut Vec<u8>, mark: u8, entries: &[(Reply, Reply)], protocol: Protocol) {
    length(out, mark, entries.len());
    for (key, value) in entries {
        write_reply(out, key, protocol);
        write_reply(out, value, protocol);
    }
}
