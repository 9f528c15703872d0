//! Every command through `Connection::execute`, beside Redis's own execution time.
//!
//! Both get the same data and the same arguments, from `workloads.txt`. Redis's figure comes from
//! `INFO commandstats`, so it leaves out the socket, parsing, finding the command, copying its
//! arguments, prefetching its keys and freeing its reply.
//! keyloft's is the whole call, and dropping the reply.

mod draw;
mod measure;
mod plan;
mod sides;
#[path = "../../tests/support/mod.rs"]
pub mod support;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use self::draw::Dealer;
use self::measure::Trial;
use self::plan::Section;
use self::sides::{Keyloft, Server};

const USAGE: &str = "\
usage: cargo bench --features fake --bench commands -- [NAME...] [OPTION...]

A name is a command (get, config|get), the start of one (z*), or a section of workloads.txt
(Lists). The default is all of them. KEYLOFT_REDIS_SERVER names Redis 8.8's redis-server.

  --size NAME   only small, or only large
  --seed N      another draw of keys and arguments (default 1)
  --scale X     large values X times as large (default 1)
  --millis N    how long to keep Redis at each workload (default 50)
  --no-prefetch make Redis take one command at a time. By default it reads ahead in a pipeline and
                fetches the keys' memory before its counter starts, so no miss on a key is counted";

/// No workload counts for more than this in the mean.
const CAP: f64 = 4.0;
const TIE: f64 = 0.95;

#[derive(Default)]
struct Options {
    names: Vec<String>,
    size: Option<String>,
    seed: u64,
    scale: f64,
    millis: u64,
    no_prefetch: bool,
}

impl Options {
    fn parse(mut args: impl Iterator<Item = String>) -> Result<Self, Box<dyn Error>> {
        let mut options = Self { seed: 1, scale: 1.0, millis: 50, ..Self::default() };
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            match arg.as_str() {
                "--bench" => {}
                "--no-prefetch" => options.no_prefetch = true,
                "--size" => options.size = Some(value()?),
                "--seed" => options.seed = value()?.parse()?,
                "--scale" => options.scale = value()?.parse()?,
                "--millis" => options.millis = value()?.parse()?,
                _ if arg.starts_with('-') => return Err(format!("unknown option {arg}").into()),
                _ => options.names.push(arg),
            }
        }
        Ok(options)
    }

    fn wants(&self, section: &Section, command: &str) -> bool {
        let matches = |name: &String| match name.to_lowercase().strip_suffix('*') {
            Some(start) => command.starts_with(start),
            None => name.eq_ignore_ascii_case(command) || name == section.title,
        };
        self.names.is_empty() || self.names.iter().any(matches)
    }
}

struct Row {
    call: &'static str,
    data: String,
    ours: f64,
    theirs: f64,
}

impl Row {
    fn ratio(&self) -> f64 {
        self.theirs / self.ours
    }
}

fn main() -> ExitCode {
    let outcome = Options::parse(std::env::args().skip(1)).and_then(|options| run(&options));
    outcome.map_or_else(
        |error| {
            eprintln!("{error}\n\n{USAGE}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let (sections, mut keyloft) = (plan::sections(), Keyloft::start());
    let names = keyloft.command_names();
    check_coverage(&sections, &names)?;
    let (mut redis, mut rows) = (Server::start(), Vec::new());
    if options.no_prefetch {
        redis.stop_prefetching();
    }
    for section in &sections {
        let named = section.workloads.iter().map(|workload| (workload, workload.command(&names)));
        let wanted: Vec<_> = named.filter(|(_, name)| options.wants(section, name)).collect();
        for size in &section.sizes {
            if wanted.is_empty() || options.size.as_ref().is_some_and(|name| name != size.name) {
                continue;
            }
            let dealer = Dealer::new(size.scaled(options.scale), options.seed);
            let budget = Duration::from_millis(options.millis);
            let mut trial =
                Trial { keyloft: &mut keyloft, redis: &mut redis, section, dealer, budget };
            trial.set_up();
            for (workload, command) in &wanted {
                let [ours, theirs] = trial.measure(workload, command);
                if theirs == 0.0 {
                    return Err(format!("{command} needs more --millis to be timed").into());
                }
                let data = format!("{}, {}", section.title, size.name);
                rows.push(Row { call: workload.text, data, ours, theirs });
            }
        }
    }
    if rows.is_empty() {
        return Err("no workload has that name and size".into());
    }
    report(rows);
    for section in &sections {
        for (name, reason) in section.skipped.iter().filter(|(n, _)| options.wants(section, n)) {
            println!("- Not timed: `{}`, since {reason}.", name.replace('|', " ").to_uppercase());
        }
    }
    Ok(())
}

/// Fails unless every command is timed, is skipped for a reason, or only holds subcommands.
fn check_coverage(sections: &[Section], names: &[String]) -> Result<(), String> {
    let mut missing = names.to_vec();
    missing.retain(|name| !names.iter().any(|other| other.starts_with(&format!("{name}|"))));
    for section in sections {
        let timed: Vec<_> = section.workloads.iter().map(|work| work.command(names)).collect();
        missing.retain(|name| !timed.contains(name));
        for (skipped, _) in &section.skipped {
            let names: Vec<_> = skipped.split(", ").collect();
            let is_skipped = |name: &str| names.contains(&name);
            missing.retain(|name| !is_skipped(name) && !name.split('|').take(1).any(is_skipped));
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(format!("no workload for {}", missing.join(", "))) }
}

fn report(mut rows: Vec<Row>) {
    rows.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    println!("| Call | Data | keyloft, ns | Redis, ns | Ratio |\n|---|---|--:|--:|--:|");
    for row @ Row { call, data, ours, theirs } in &rows {
        println!("| `{call}` | {data} | {ours:.0} | {theirs:.0} | {:.2} |", row.ratio());
    }
    let logs: f64 = rows.iter().map(|row| row.ratio().min(CAP).ln()).sum();
    let slower = rows.iter().filter(|row| row.ratio() < TIE).count();
    println!(
        "\nGeometric mean of {} workloads, none counting for more than {CAP}x: {:.2}x. Slower: {slower}.\n",
        rows.len(),
        (logs / rows.len() as f64).exp(),
    );
}
