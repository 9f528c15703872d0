#![no_main]

use checks::CONFIG as TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input: &[u8]| (TARGET.check)(input));
