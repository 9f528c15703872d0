//! [`HyperLogLogRef`]: a string that counts distinct elements.

use super::define::{calls, handle};
use crate::client::protocol::{Arg, Command, Keys, item, items};
use crate::handle::{Codec, Encode};

handle!(HyperLogLogRef<T>, hyperloglog, String, crate::HyperLogLogRef<'s, T>);

impl<'a, T: Codec> HyperLogLogRef<'a, T> {
    calls! { sketch, "HyperLogLogRef", ['a, T];
        fn insert<E: Encode<T>>(element: E) -> bool
            => sketch.command("PFADD", item(element)).reply();
        fn insert_many<I: IntoIterator<Item: Encode<T>>>(elements: I) -> bool
            => sketch.command("PFADD", items(elements)).or(|| sketch.command("PFADD", ())).reply();
        fn count() -> u64 => sketch.command("PFCOUNT", ()).reply();
        fn union_count<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> u64
            => sketch.command("PFCOUNT", Keys(others)).reply();
        fn merge<I: IntoIterator<Item: AsRef<[u8]>>>(sources: I) -> ()
            => sketch.command("PFMERGE", Keys(sources)).reply();
    }
}
