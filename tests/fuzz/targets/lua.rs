#![no_main]

use checks::LUA as TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input: &[u8]| (TARGET.check)(input));
