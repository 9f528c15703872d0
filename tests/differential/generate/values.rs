//! What each argument means: a value for it that is likely to be accepted and to matter.

use xxhash_rust::xxh3::xxh3_64;

use super::Generator;
use super::syntax::Hole;
use crate::episode::OUR_PAYLOAD;
use crate::support::words::{has, listed};

impl Generator<'_> {
    pub(super) fn fill_hole(&mut self, hole: &Hole) -> Vec<u8> {
        let particular = match hole.command.group.as_str() {
            "bitmap" => self.bitmap_value(hole),
            "geo" => self.geo_value(hole),
            "sorted-set" => self.zset_value(hole),
            "stream" => self.stream_value(hole),
            _ => None,
        };
        particular.unwrap_or_else(|| self.common_value(hole))
    }

    fn common_value(&mut self, hole: &Hole) -> Vec<u8> {
        let command = hole.command.name.as_str();
        match hole.name {
            "member" | "member1" | "member2" | "field" | "element" | "pivot" => self.member(),
            "value" | "message" | "ifeq-value" | "ifne-value" => self.value(),
            "ifdeq-digest" | "ifdne-digest" => format!("{:016x}", xxh3_64(&self.value())).into(),
            "seconds" => self.span(1000),
            "milliseconds" | "ttl" => self.span(1),
            "unix-time-seconds" => self.instant(1000),
            "unix-time-milliseconds" => self.instant(1),
            "timeout" if command == "WAIT" => self.integer(0, 9),
            "timeout" if self.chance(10) => self.float(),
            "timeout" => self.one_of("0 0.01 1"),
            "index" if command == "SELECT" => self.database(),
            "db" | "destination-db" | "index1" | "index2" => self.database(),
            "start" | "stop" | "end" | "index" => self.index(),
            "count" if command.contains("RAND") || command == "LREM" => self.index(),
            "count" if self.chance(15) => self.index(),
            "count" | "limit" | "num-matches" | "len" | "min-match-len" => self.integer(0, 5),
            "offset" if command == "SETRANGE" => self.integer(0, 50),
            "offset" | "rank" | "frequency" => self.integer(-2, 4),
            "numreplicas" => self.integer(0, 1),
            "float" | "weight" => self.float(),
            "increment" if command.contains("FLOAT") => self.float(),
            "lowerbound" | "upperbound" if has(hole.options, "BYFLOAT") => self.float(),
            "increment" | "decrement" | "integer" | "lowerbound" => self.integer(-9, 9),
            "upperbound" => self.integer(0, 30),
            "cursor" if self.chance(80) => b"0".into(),
            "cursor" => self.integer(0, 9),
            "pattern" | "library-name-pattern" => self.one_of(
                r"* * * m* *1 ?1 ?? [a-m]* [^m]* [st]? m[0-3] *[12]* \m1 [ [] [^] m[3-0] m1\ **2 l*",
            ),
            "by-pattern" => self.one_of("s* s* h*->m1 h*->1 nosort * h*-> absent*"),
            "get-pattern" => self.one_of("# # s* h*->m1 h*->1 fixed l*"),
            "type" => self.one_of("string list set zset hash stream STRING other"),
            "serialized-value" => OUR_PAYLOAD.into(),
            "protover" => self.one_of("2 2 3 3 3 1 4"),
            "username" => b"default".into(),
            "password" | "clientname" | "connection-name" | "libname" | "libver" => self.member(),
            "section" => self.one_of("server clients memory keyspace stats other"),
            "module-name" => b"absent".into(),
            "category" => self.one_of("string list hash blocking other"),
            name => panic!("the generator does not know what {name} means to {command}"),
        }
    }

    fn database(&mut self) -> Vec<u8> {
        if self.chance(90) { self.one_of("0 0 0 1 1 15") } else { self.integer(-1, 16) }
    }

    /// A time to live that the episode's clock may reach exactly.
    fn span(&mut self, unit_ms: i64) -> Vec<u8> {
        match self.rng.u8(..10) {
            0 => self.integer(-1, 1),
            1 => self.integer(100_000, 100_001),
            _ => (self.lifetime_ms() / unit_ms).max(1).to_string().into(),
        }
    }

    pub(super) fn instant(&mut self, unit_ms: i64) -> Vec<u8> {
        let now = self.now_ms as i64;
        match self.rng.u8(..10) {
            0 => self.integer(-1, 1),
            1 => self.integer(now / unit_ms - 1, now / unit_ms + 1),
            _ => ((now + self.lifetime_ms()) / unit_ms).to_string().into(),
        }
    }

    fn lifetime_ms(&mut self) -> i64 {
        self.pick(&[1, 100, 500, 1000, 1499, 1500, 2000, 3000, 10_000, 60_000, 60_000])
    }

    fn bitmap_value(&mut self, hole: &Hole) -> Option<Vec<u8>> {
        let field = hole.command.name.starts_with("BITFIELD");
        let reach = self.pick(&[8, 70, 400, self.world.size as i64 * 24]);
        Some(match hole.name {
            "encoding" if self.chance(4) => self.one_of("u64 i65 i0 u I8 U8 x8 i08 i-1"),
            "encoding" if self.chance(40) => self.one_of("i64 u63 i63 u1 i1 u8 i8 i32"),
            "encoding" => [self.one_of("i u"), self.small(1, 63)].concat(),
            "offset" if field && self.chance(30) => [b"#".into(), self.integer(0, 9)].concat(),
            "offset" => self.integer(0, reach),
            "value" | "increment" if field => {
                (self.rng.i64(..) >> self.pick(&[0, 1, 30, 54, 56, 60])).to_string().into()
            }
            "value" | "bit" => self.integer(0, 1),
            "start" | "end" if has(hole.options, "BIT") => self.integer(-reach, reach),
            _ => return None,
        })
    }

    fn geo_value(&mut self, hole: &Hole) -> Option<Vec<u8>> {
        Some(match hole.name {
            "longitude" | "latitude" | "radius" | "width" | "height" if self.chance(3) => {
                self.one_of("0 180 -180 180.000001 85.05112878 -85.05112878 85.06 -1 1e9 inf nan")
            }
            "longitude" => self.longitude(),
            "latitude" => self.latitude(),
            "radius" | "width" | "height" => {
                let units = [("KM", 1000.0), ("MI", 1609.0), ("FT", 0.3)];
                let unit = units.iter().find(|unit| has(hole.options, unit.0)).map_or(1.0, |u| u.1);
                format!("{:.4}", self.rng.f64() * self.world.reach * 250_000.0 / unit).into()
            }
            _ => return None,
        })
    }

    fn zset_value(&mut self, hole: &Hole) -> Option<Vec<u8>> {
        let name = hole.command.name.as_str();
        let by_member = name.contains("LEX") || has(hole.options, "BYLEX");
        let by_score = name.contains("BYSCORE") || name == "ZCOUNT" || has(hole.options, "BYSCORE");
        let bound = listed("min max start stop", hole.name);
        let low = listed("min start", hole.name) != has(hole.options, "REV");
        Some(match hole.name {
            "score" | "increment" => self.score(),
            _ if !bound => return None,
            _ if by_member && self.chance(35) => {
                (if low == self.chance(90) { "-" } else { "+" }).into()
            }
            _ if by_member => [self.one_of("[ ("), self.member()].concat(),
            _ if by_score && self.chance(30) => (if low { "-inf" } else { "+inf" }).into(),
            _ if by_score && self.chance(30) => [b"(".into(), self.score()].concat(),
            _ if by_score => self.score(),
            _ => self.index(),
        })
    }
}
