//! Has `src/engine` use shuttle's locks, atomics and threads.

fn main() {
    println!("cargo::rustc-cfg=keyloft_model");
    println!("cargo::rustc-cfg=feature=\"store\"");
    println!("cargo::rustc-cfg=feature=\"commands\"");
    println!("cargo::rustc-cfg=feature=\"snapshot\"");
    println!("cargo::rerun-if-changed=build.rs");
}
