//! Lua code that exercises the conversions and the libraries.
//!
//! It prints no address, changes no setting that outlives a script, and raises no error with a line
//! end in it, which Redis would send as it is.

use super::Generator;

const NUMBERS: &str = "0 1 2 3 -1 -2 7 8 31 32 33 -32 -33 127 128 -128 -129 255 256 65535 65536 \
    -32769 0.5 -0.5 1.5 2.5 -2.7 0.1 1e-7 1e-5 123456.789 1e14 1e15 123456789012345678 1e21 1e300 \
    2^31 -2^31 2^31-1 2^32 2^32+5 2^53 2^62 2^63 -2^63 2^64 5e18 1/3 math.huge -math.huge";
const STRINGS: &str = r#"'' 'a' 'ab' 'abc' '1' '2' '-3' '0x10' '1e2' 'OK' 'A\32b' '-ERR\32x' 'a\0b'
    'a/b' '"\\' '\1\8\9\12\127' '\255\254' 'txt' 'on' 'off' 'null' ('x'):rep(31) ('y'):rep(300)"#;
const FIELDS: &str = "a b name err ok double big_number map set verbatim_string format string";
const JSON: &str = r#"{ } [ ] [ ] : , , "a" "b" "" "\\n" "\\u00e9" "\\ud83d\\ude00" "\\ud83d" "\\q"
    "\\u12" " 1 -2 0.5 1e3 1E+ 01 0x1f +1 - .5 1. 1e999 inf -Infinity nan true false null nul \32 \0"#;
const MSGPACK: &str = r"\0 \1 \2 \127 \128 \129 \130 \144 \145 \146 \160 \161a \162 \192 \193 \194 \195
    \196 \202 \203 \204 \205 \206 \207 \208 \209 \210 \211 \217 \218\0 \219\0\0\0 \220\0 \221\0\0\0
    \222\0 \223\0\0\0 \224 \255 \64\1\2\3";
const LAYOUTS: &str =
    r"< > ! !2 !4 !3 b B h H i I i1 i2 I3 i7 i8 I8 i12 i0 i40 l L T f d x s c c0 c2 \32 z";
const PATTERNS: &str = r"a a b c 1 . . %a %d %s %w %p %A %S %z %% %. % [ab] [^a] [a-c] [%d_] []] [a-] [^]
    [ ] ( ( ) ) () (a) (.) (%a+) * * + + - - ? ? ^ $ %b() %bab %b %f[%w] %f[^a] %f %1 %2 %0 \32 \0";
const TEXTS: &str = r"a a a b b c ab 1 23 ( ) \32 . - ] _ % A ^ $ \0";
const FORMAT_OPTIONS: &str = r"- + \32 # 0 1 7 20 . .0 .3 .17";
const CONVERSIONS: &str = "c d i o u x X e E f g G q s % y";
const TEMPLATES: &str = r"x %0 %1 %2 %% % %a -";

/// Lays a value out as text that shows its type.
const SHOW: &str = "local function show(v) \
    if type(v) == 'table' then local parts = {} \
        for k, e in pairs(v) do parts[#parts + 1] = type(k) == 'table' and 'table' or show(k) .. '=' .. show(e) end \
        table.sort(parts) return '{' .. table.concat(parts, ',') .. '}' \
    elseif type(v) == 'number' then return string.format('%.17g', v) \
    elseif type(v) == 'string' then return string.format('%q', v) \
    elseif type(v) == 'boolean' then return tostring(v) end \
    return type(v) end \
    local function all(...) return select('#', ...) .. show({...}) end ";

impl Generator<'_> {
    /// Lua statements that may use `KEYS` and `ARGV`.
    pub(super) fn lua(&mut self) -> String {
        let protocol = self.pick(&["", "", "redis.setresp(3) "]);
        let body = match self.rng.u8(..20) {
            0..3 => format!("return {}", self.lua_value(3)),
            3..5 => format!("local reply = {} return reply", self.lua_command()),
            5..7 => format!("{SHOW}return all({})", self.lua_command()),
            7 => format!("error({})", self.lua_error()),
            8 => format!("{SHOW}return all(pcall(function() return {} end))", self.lua_call()),
            9 => self.lua_misdeed(),
            _ => format!("{SHOW}return all({})", self.lua_call()),
        };
        format!("{protocol}{body}")
    }

    fn word(&mut self, words: &str) -> String {
        let words: Vec<_> = words.split_whitespace().collect();
        self.pick(&words).into()
    }

    /// A string literal made of up to `most` of the pieces.
    fn jumble(&mut self, pieces: &str, most: usize) -> String {
        let pieces: Vec<_> = (0..self.rng.usize(..=most)).map(|_| self.word(pieces)).collect();
        format!("('{}')", pieces.join("'..'"))
    }

    fn several(&mut self, most: usize, mut one: impl FnMut(&mut Self) -> String) -> String {
        let items: Vec<_> = (0..self.rng.usize(..=most)).map(|_| one(self)).collect();
        items.join(", ")
    }

    fn lua_scalar(&mut self) -> String {
        match self.rng.u8(..10) {
            0..5 => self.word(NUMBERS),
            5..9 => self.word(STRINGS),
            _ => self.word("true false nil cjson.null type"),
        }
    }

    fn lua_value(&mut self, depth: u8) -> String {
        if depth == 0 || self.chance(35) {
            return self.lua_scalar();
        }
        let keyed = self.pick(&[0, 0, 30, 100]);
        let entries = self.several(4, |this| {
            let key = match this.chance(keyed) {
                true if this.chance(75) => format!("{} = ", this.word(FIELDS)),
                // An index of 2^31 overflows in Redis's `cjson.encode`, to an effect that depends
                // on the table's order.
                true => format!("[{}] = ", this.word("1 2 3 5 12 40 0 -1 1.5 -2^31 true")),
                false => String::new(),
            };
            key + &this.lua_value(depth - 1)
        });
        format!("{{{entries}}}")
    }

    fn lua_error(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => format!("{{err = {}}}", self.word(STRINGS)),
            1 => format!("{}, {}", self.word(STRINGS), self.word("0 1 2")),
            2 => self.word("nil true 5 {} redis.error_reply('MINE\\32too')"),
            _ => format!("redis.pcall({})", self.word("'nothing' 'GET' 'MULTI'")),
        }
    }

    /// A command whose reply has a fixed order.
    fn lua_command(&mut self) -> String {
        let (number, any) = (self.word(NUMBERS), self.lua_scalar());
        let commands = [
            "'GET', KEYS[1]".into(),
            "'TYPE', KEYS[1]".into(),
            "'MGET', KEYS[1], 'absent', KEYS[2]".into(),
            "'INCRBY', KEYS[1], ARGV[1]".into(),
            "'RPUSH', KEYS[2], ARGV[2]".into(),
            "'LRANGE', KEYS[2], 0, -1".into(),
            "'BLPOP', KEYS[2], 0".into(),
            "'ZRANGE', KEYS[1], 0, -1, 'WITHSCORES'".into(),
            "'SELECT', 1".into(),
            "'HGETALL', 'never-written'".into(),
            "'SMEMBERS', 'never-written'".into(),
            "'PFCOUNT', 'absent'".into(),
            format!("'ZINCRBY', KEYS[1], {number}, 'member'"),
            format!("'SET', KEYS[2], {number}"),
            format!("'ECHO', {any}"),
            any,
        ];
        format!("redis.{}({})", self.word("call pcall"), self.rng.choice(commands).unwrap())
    }

    /// A call of a library's function, usually with arguments that suit it.
    fn lua_call(&mut self) -> String {
        let scalars = self.several(3, Self::lua_scalar);
        let (value, small) = (self.lua_value(3), self.word("nil 0 1 2 3 5 -1 -2 40"));
        match self.rng.u8(..20) {
            0 | 1 => format!("cjson.encode({value})"),
            2 => format!("cjson.decode(cjson.encode({value}))"),
            3 | 4 => format!("cjson.decode{}", self.jumble(JSON, 7)),
            5 => self.lua_json_setting(&value),
            6 => format!("cmsgpack.pack({value}, {})", self.lua_scalar()),
            7 => format!("cmsgpack.unpack(cmsgpack.pack({value}))"),
            8 | 9 => {
                let (name, limit) =
                    (self.word("unpack unpack_one unpack_limit"), self.word("0 1 2"));
                format!("cmsgpack.{name}({}, {limit}, {small})", self.jumble(MSGPACK, 8))
            }
            10 | 11 => {
                let names = "tobit tohex bnot band bor bxor lshift rshift arshift rol ror bswap";
                format!("bit.{}({scalars})", self.word(names))
            }
            12 => format!("struct.pack({}, 77, {value}, {small})", self.jumble(LAYOUTS, 4)),
            13 => {
                let (layout, data) = (self.jumble(LAYOUTS, 4), self.jumble(MSGPACK, 14));
                format!("struct.unpack({layout}, {data}, {small})")
            }
            14 if self.chance(50) => format!("struct.size{}", self.jumble(LAYOUTS, 5)),
            14 => format!("math.randomseed({}), math.random({scalars})", self.word(NUMBERS)),
            15 => {
                let names = "error_reply status_reply sha1hex setresp set_repl acl_check_cmd";
                format!("redis.{}({scalars})", self.word(names))
            }
            _ => self.lua_search(&small),
        }
    }

    fn lua_json_setting(&mut self, value: &str) -> String {
        let setting = self.word(
            "encode_sparse_array encode_max_depth decode_max_depth encode_number_precision \
             encode_keep_buffer encode_invalid_numbers decode_invalid_numbers \
             decode_array_with_array_mt",
        );
        let choice = self.several(3, |this| this.word("true false nil 0 1 2 5 15 'on' 'null' {}"));
        let text = self.jumble(JSON, 3);
        format!(
            "(function(json) return {{json.{setting}({choice})}}, {{pcall(json.decode, {text})}}, \
             json.encode(json.decode('[[]]')), json.encode({value}) end)(cjson.new())"
        )
    }

    fn lua_search(&mut self, small: &str) -> String {
        let (text, pattern) = (self.jumble(TEXTS, 9), self.jumble(PATTERNS, 5));
        match self.rng.u8(..8) {
            0 => format!("string.find({text}, {pattern}, {small}, {})", self.chance(20)),
            1 => format!("{text}:match({pattern}, {small})"),
            2 => format!(
                "(function(found) for a, b in string.gmatch({text}, {pattern}) do \
                 found[#found + 1] = {{a, b}} end return found end)({{}})"
            ),
            3 => format!("{text}:gsub({pattern}, {}, {small})", self.jumble(TEMPLATES, 3)),
            4 => {
                let with = self.pick(&[
                    "{a = 'A', b = false, c = {}, [1] = 2.5}",
                    "setmetatable({}, {__index = function(_, key) return key .. '!' end})",
                    "function(a, b) return b or a == 'a' and 7 end",
                    "string.upper",
                    "true",
                ]);
                format!("string.gsub({text}, {pattern}, {with})")
            }
            5 | 6 => {
                let (options, conversion) =
                    (self.jumble(FORMAT_OPTIONS, 3), self.word(CONVERSIONS));
                format!("string.format('%'..{options}..'{conversion}', {})", self.lua_scalar())
            }
            _ => format!("string.rep({}, {small})", self.lua_scalar()),
        }
    }

    /// An attempt to reach or change what a script may not.
    fn lua_misdeed(&mut self) -> String {
        let table = self.word("_G redis string math cjson table os getmetatable('')");
        let name =
            self.word("io print require dofile loadfile getfenv setfenv newproxy debug absent");
        let misdeeds = [
            format!("{table}.field = 1"),
            format!("rawset({table}, 'field', 1)"),
            format!("setmetatable({table}, {{}})"),
            format!("table.insert({table}, 1)"),
            format!("return type(getmetatable({table})), type(rawget({table}, 'type'))"),
            format!("return {name}"),
            format!("{name} = 1"),
            format!("return {{loadstring({})}}", self.word(STRINGS)),
        ];
        self.rng.choice(misdeeds).unwrap()
    }
}
