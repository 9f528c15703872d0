//! A string that is edited in place: appended to, overwritten in part, and read in part.

use keyloft::{Result, Store};

fn main() -> Result<()> {
    let store = Store::new();
    let note = store.string("note");

    note.append("abc")?;
    note.write_at(5, "xy")?;
    println!("all {} bytes: {:?}", note.len()?, note.range(..)?);
    println!("the last two: {:?}", note.range(-2..)?);

    let zeros = note.read(|bytes| bytes.iter().filter(|&&byte| byte == 0).count())?;
    println!("bytes of padding: {}", zeros.unwrap_or(0));
    Ok(())
}
