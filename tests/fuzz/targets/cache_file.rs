#![no_main]

use checks::CACHE_FILE as TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input: &[u8]| (TARGET.check)(input));
