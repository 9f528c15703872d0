//! `bind MODULE FOLDER` writes a module's JavaScript for Node, as the `wasm-bindgen` program would.
//! Built from one lock file, it always has the module's version.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, module, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bind MODULE FOLDER".into());
    };
    Ok(wasm_bindgen_cli_support::Bindgen::new()
        .input_path(module)
        .nodejs(true)?
        .generate(folder)?)
}
