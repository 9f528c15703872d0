//! Each target, on its seeds and on random changes to them.

use std::panic;

use fastrand::Rng;

use crate::Target;

fn mutate(input: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let at = rng.usize(..=input.len());
    let end = rng.usize(at..=input.len().min(at + 3));
    let from = rng.usize(..=other.len());
    match rng.u8(..6) {
        0 => _ = input.drain(at..end),
        1 => input.insert(at, rng.u8(..)),
        2 => _ = input.splice(at..end, other[from..].iter().copied().take(rng.usize(1..24))),
        3 => input[at..end].fill([0, 0x7f, 0x80, 0xff][rng.usize(..4)]),
        _ => input[at..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
}

fn run(target: &Target, rounds: usize) {
    let (seeds, mut rng) = ((target.seeds)(), Rng::with_seed(7));
    for round in 0..seeds.len() + rounds {
        let mut input = seeds[round % seeds.len()].clone();
        for _ in 0..if round < seeds.len() { 0 } else { rng.usize(1..4) } {
            mutate(&mut input, &seeds[rng.usize(..seeds.len())], &mut rng);
        }
        let outcome = panic::catch_unwind(|| (target.check)(&input));
        assert!(outcome.is_ok(), "input b\"{}\"", input.escape_ascii());
    }
}

macro_rules! tests {
    ($($name:ident: $target:ident, $rounds:literal;)*) => {$(
        #[test]
        fn $name() {
            run(&crate::$target, $rounds);
        }
    )*};
}

tests! {
    bent_rules_are_refused_or_enforced: ACL, 300;
    a_damaged_cache_is_refused_or_usable: CACHE_FILE, 1000;
    bent_commands_leave_a_sound_store: COMMANDS, 150;
    a_config_file_reads_the_same_however_it_is_saved: CONFIG, 5000;
    a_damaged_payload_is_refused_or_usable: DUMP, 400;
    a_damaged_file_is_refused_or_usable: RDB, 300;
    patterns_match_as_the_naive_matcher_does: GLOB, 1500;
    a_damaged_hyperloglog_is_refused_or_counted: HYPERLOGLOG, 100;
    the_lua_libraries_take_any_bytes: LUA, 3000;
    numbers_read_back_as_they_were_written: NUMBER, 1000;
    a_client_takes_any_reply: REPLIES, 1000;
    requests_parse_alike_in_any_pieces: RESP, 10_000;
    a_shared_cache_outlives_damage_to_its_keys: SHARED_CACHE, 200;
}
