#![no_main]

use checks::REPLIES as TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input: &[u8]| (TARGET.check)(input));
