//! The crate's build script. With the feature `lua`, it compiles a private Lua 5.1.
//!
//! The source is `lua-src`'s. The headers in this folder rename its symbols, and the package claims
//! no `links`, so a program may have any other Lua as well, through mlua or otherwise.

fn main() {
    println!("cargo::rerun-if-changed=src/lua/c");
    #[cfg(feature = "lua")]
    lua::build();
}

#[cfg(feature = "lua")]
mod lua {
    use std::env;

    /// Two versions of keyloft in one program each have their own Lua.
    const PREFIX: &str = concat!(
        "keyloft_",
        env!("CARGO_PKG_VERSION_MAJOR"),
        "_",
        env!("CARGO_PKG_VERSION_MINOR"),
        "_"
    );

    pub(crate) fn build() {
        println!("cargo::rustc-env=KEYLOFT_LUA_PREFIX={PREFIX}");
        // docs.rs links nothing, and lacks a C compiler for most targets.
        if watched("DOCS_RS").is_some() {
            return;
        }
        watched("CC");
        watched("CFLAGS");
        // `lua-src` takes flags only from the environment.
        let name = format!("CFLAGS_{}", variable("TARGET"));
        let flags = format!("{} {}", watched(&name).unwrap_or_default(), flags().join(" "));
        #[allow(unsafe_code)]
        // SAFETY: This process has one thread.
        unsafe {
            env::set_var(name, flags);
        }
        lua_src::Build::new().build(lua_src::Lua51).print_cargo_metadata();
    }

    fn flags() -> Vec<String> {
        let prefix = format!("-DKEYLOFT_PREFIX={PREFIX}");
        // The path is relative, since flags are split at spaces.
        let mut flags = vec!["-Isrc/lua/c", "-DLUA_USER_H=<keyloft_config.h>", &prefix];
        // Every operation must round to a double: no fused multiply-add, and no x87 registers.
        if variable("CARGO_CFG_TARGET_ENV") != "msvc" {
            flags.push("-ffp-contract=off");
            let has_sse2 = variable("CARGO_CFG_TARGET_FEATURE").split(',').any(|f| f == "sse2");
            if has_sse2 {
                flags.extend(["-msse2", "-mfpmath=sse"]);
            }
        }
        flags.into_iter().map(String::from).collect()
    }

    /// A variable that Cargo sets.
    fn variable(name: &str) -> String {
        env::var(name).unwrap_or_default()
    }

    /// A variable that the user sets. Lua is built again when it changes.
    fn watched(name: &str) -> Option<String> {
        println!("cargo::rerun-if-env-changed={name}");
        env::var(name).ok()
    }
}
