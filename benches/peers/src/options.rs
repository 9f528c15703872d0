//! The command line.

use std::path::PathBuf;

use crate::measure::Job;

pub const USAGE: &str = "\
usage: peers [FAMILY...] [OPTION...]

Families: strings, hot-keys, structures, cache, misses, memory. The default is all of them.
Build with `--features mimalloc` to run every contender under that allocator.

  --fixture TEXT    only the data sets whose names contain TEXT
  --only NAME,...   only these contenders
  --seed N          another draw of keys and requests (default 1)
  --scale X         X times as many items (default 1)
  --runs N          run each process N times, and take the median (default 1)
  --trace FILE      also count misses on a trace of big-endian 32-bit keys
  --chart FILE      draw the ratios, as SVG";

#[derive(Default)]
pub struct Options {
    families: Vec<String>,
    fixture: String,
    only: Vec<String>,
    pub seed: u64,
    scale: f64,
    pub runs: usize,
    pub traces: Vec<PathBuf>,
    pub chart: Option<PathBuf>,
}

impl Options {
    pub fn parse(
        mut args: impl Iterator<Item = String>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let mut options = Self { seed: 1, scale: 1.0, runs: 1, ..Self::default() };
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            match arg.as_str() {
                "--fixture" => options.fixture = value()?,
                "--only" => options.only = value()?.split(',').map(String::from).collect(),
                "--seed" => options.seed = value()?.parse()?,
                "--scale" => options.scale = value()?.parse()?,
                "--runs" => options.runs = value()?.parse()?,
                "--trace" => options.traces.push(value()?.into()),
                "--chart" => options.chart = Some(value()?.into()),
                _ if crate::FAMILIES.iter().any(|family| family.name == arg) => {
                    options.families.push(arg)
                }
                _ => return Err(format!("unknown argument {arg}").into()),
            }
        }
        Ok(options)
    }

    pub fn wants_family(&self, name: &str) -> bool {
        self.families.is_empty() || self.families.iter().any(|family| family == name)
    }

    pub fn wants(&self, job: &Job) -> bool {
        job.fixture.contains(&self.fixture)
            && (self.only.is_empty()
                || self.only.iter().any(|name| job.contender.starts_with(name)))
    }

    pub fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale) as usize
    }
}
