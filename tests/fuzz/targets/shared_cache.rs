#![no_main]

use checks::SHARED_CACHE as TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input: &[u8]| (TARGET.check)(input));
