//! [`Report`]: the text of `INFO`.

use std::fmt::{Display, Write};

#[derive(Default)]
pub(super) struct Report(pub(super) String);

impl Report {
    pub(super) fn heading(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        _ = write!(self.0, "{gap}# {title}\r\n");
    }

    pub(super) fn field(&mut self, name: impl Display, value: impl Display) {
        self.line(&name, &value);
    }

    fn line(&mut self, name: &dyn Display, value: &dyn Display) {
        _ = write!(self.0, "{name}:{value}\r\n");
    }

    /// A number of bytes, and the same for people to read.
    pub(super) fn size(&mut self, name: &str, bytes: u64) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human(bytes));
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
