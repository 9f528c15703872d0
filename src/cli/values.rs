//! Reading the values of a [`Directive`]. Each error names it.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::directive::Directive;

impl Directive {
    pub(super) fn value(&self) -> Result<&[u8], String> {
        match &self.values[..] {
            [value] => Ok(value),
            values if self.place.is_some() && values.iter().any(|word| word.starts_with(b"#")) => {
                Err(self.complaint("it takes one value, and a comment needs a line of its own"))
            }
            _ => Err(self.complaint("it takes one value")),
        }
    }

    pub(super) fn text(&self) -> Result<&str, String> {
        str::from_utf8(self.value()?).map_err(|_| self.complaint("its value must be UTF-8"))
    }

    pub(super) fn texts(&self) -> Result<Vec<&str>, String> {
        let texts = self.values.iter().map(|value| str::from_utf8(value).ok());
        texts.collect::<Option<_>>().ok_or_else(|| self.complaint("its values must be UTF-8"))
    }

    pub(super) fn path(&self) -> Result<PathBuf, String> {
        self.text().map(PathBuf::from)
    }

    pub(super) fn number(&self, range: RangeInclusive<usize>) -> Result<usize, String> {
        self.text()?.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.complaint(format_args!("it must be from {} to {}", range.start(), range.end()))
        })
    }

    pub(super) fn port(&self) -> Result<u16, String> {
        Ok(self.number(0..=u16::MAX.into())? as u16)
    }

    /// The position of its value among `words`, in any letter case.
    pub(super) fn choice(&self, words: &[&str]) -> Result<usize, String> {
        let value = self.text()?;
        let found = words.iter().position(|word| word.eq_ignore_ascii_case(value));
        found.ok_or_else(|| self.complaint(format_args!("it must be {}", words.join(" or "))))
    }

    pub(super) fn is_on(&self) -> Result<bool, String> {
        Ok(self.choice(&["no", "yes"])? == 1)
    }
}
