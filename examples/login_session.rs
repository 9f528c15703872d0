//! A login that expires, is renewed on use, and can be ended only with its own token.

use std::time::Duration;

use keyloft::{ManualClock, Result, SetIf, Store};

const LIFETIME: Duration = Duration::from_secs(30 * 60);

fn main() -> Result<()> {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();
    let login = store.string("login:9").of::<String>();

    println!("first login: {}", login.set_if("token-a", SetIf::Absent, LIFETIME)?);
    println!("second login: {}", login.set_if("token-b", SetIf::Absent, LIFETIME)?);

    clock.advance(LIFETIME / 3);
    println!("ten minutes on: {:?}", login.ttl()?);
    println!(
        "a request finds {:?} and renews it: {:?}",
        login.get_and_expire(LIFETIME)?,
        login.ttl()?
    );
    println!("logout with another token: {}", login.delete_if(SetIf::Equal(b"token-b"))?);

    clock.advance(LIFETIME);
    println!("after half an hour of silence: {:?}", login.get()?);
    Ok(())
}
