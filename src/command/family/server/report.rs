//! [`Report`]: the text of `INFO`.

use std::fmt::{Display, Write};

pub(super) struct Report(pub(super) String);

impl Report {
    /// With room for the usual sections.
    pub(super) fn new() -> Self {
        Self(String::with_capacity(6 << 10))
    }

    pub(super) fn heading(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        _ = write!(self.0, "{gap}# {title}\r\n");
    }

    pub(super) fn field(&mut self, name: impl AsRef<str>, value: impl Display) {
        self.line(name.as_ref(), &value);
    }

    fn line(&mut self, name: &str, value: &dyn Display) {
        self.0.extend([name, ":"]);
        _ = write!(self.0, "{value}");
        self.0.push_str("\r\n");
    }

    /// The counts of what never happens here. `names` has a space between each and the next.
    pub(super) fn zeros(&mut self, names: &str) {
        names.split(' ').for_each(|name| self.0.extend([name, ":0\r\n"]));
    }

    /// A number of bytes, and the same for people to read.
    pub(super) fn size(&mut self, name: &str, bytes: u64) {
        self.field(name, bytes);
        self.field([name, "_human"].concat(), human(bytes));
    }
}

fn human(bytes: u64) -> String {
    match (bytes.checked_ilog2().unwrap_or(0) / 10).min(5) {
        0 => format!("{bytes}B"),
        power => {
            let unit = ["K", "M", "G", "T", "P"][power as usize - 1];
            format!("{:.2}{unit}", bytes as f64 / 1024_f64.powi(power as i32))
        }
    }
}
