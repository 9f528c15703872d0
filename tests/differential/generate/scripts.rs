//! The scripting commands, and the libraries and scripts that they are given.

use super::Generator;
use crate::grammar::Command;
use crate::support::words::{Words, parse};
use crate::words;

/// The scripts that Redis has probably cached.
#[derive(Default)]
pub struct Loaded(Vec<String>);

impl Generator<'_> {
    /// Spells a scripting command, unless its grammar is enough.
    pub(super) fn scripting(&mut self, command: &Command) -> Option<Words> {
        let name = parse(&command.name);
        let args = match command.name.as_str() {
            "EVAL" | "EVAL_RO" => [words![self.script()], self.keys_and_args()].concat(),
            "EVALSHA" | "EVALSHA_RO" => [words![self.digest()], self.keys_and_args()].concat(),
            "FCALL" | "FCALL_RO" => [
                vec![self.one_of("first_run first_read second_run second_read")],
                self.keys_and_args(),
            ]
            .concat(),
            "SCRIPT LOAD" => words![self.script()],
            "SCRIPT EXISTS" => words![self.digest(), self.digest()],
            "FUNCTION DELETE" => vec![self.one_of("first second FIRST")],
            "FUNCTION LOAD" if self.chance(70) => words!["REPLACE", self.library()],
            "FUNCTION LOAD" => words![self.library()],
            _ => return None,
        };
        Some([name, args].concat())
    }

    /// Has a script run the command, and pass its reply back.
    pub(super) fn in_a_script(&mut self, words: Words) -> Words {
        let protocol = self.pick(&["", "redis.setresp(3) "]);
        let script =
            format!("{protocol}return redis.{}(unpack(ARGV))", self.pick(&["call", "pcall"]));
        [words!["EVAL", script, "0"], words].concat()
    }

    /// Two keys and two arguments.
    fn keys_and_args(&mut self) -> Words {
        words!["2", self.key("generic"), self.key("generic"), self.value(), self.value()]
    }

    fn script(&mut self) -> String {
        let shebangs = ["#!lua\n", "#!lua flags=no-writes\n", "#!lua flags=other\n", "#!other\n"];
        let shebang = if self.chance(10) { self.pick(&shebangs) } else { "" };
        let script = format!("{shebang}{}", self.lua());
        self.scripts.0.push(script.clone());
        script
    }

    fn library(&mut self) -> String {
        let (name, run, read) = (self.pick(&["first", "second"]), self.lua(), self.lua());
        format!(
            "#!lua name={name}\n\
             redis.register_function('{name}_run', function(KEYS, ARGV) {run} end)\n\
             redis.register_function{{function_name='{name}_read', flags={{'no-writes'}}, \
             callback=function(KEYS, ARGV) {read} end}}"
        )
    }

    #[cfg(feature = "lua")]
    fn digest(&mut self) -> String {
        let script = self.rng.choice(&self.scripts.0).map_or("", String::as_str);
        let digest = sha1_smol::Sha1::from(script).digest().to_string();
        if self.chance(10) { digest.to_uppercase() } else { digest }
    }

    #[cfg(not(feature = "lua"))]
    fn digest(&mut self) -> String {
        "0".repeat(40)
    }
}
