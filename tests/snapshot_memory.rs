//! The memory that a save or a load takes. It is one test, because the allocator counts all threads.

use std::alloc::System;
use std::io::{self, Read, Write};

use cap::Cap;
use keyloft::Store;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const KEYS: u32 = 60_000;

/// Calls a closure at each read or write. What is written is dropped.
struct Probe<'a, F>(&'a [u8], F);

impl<F: FnMut()> Write for Probe<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut()> Read for Probe<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1();
        self.0.read(buffer)
    }
}

fn overwrite_all(store: &Store) {
    (0..KEYS).for_each(|at| store.string(at.to_be_bytes()).set([7; 100]).unwrap());
}

#[test]
fn saving_and_loading_take_little_memory_beside_the_data() {
    let (store, empty) =
        (Store::builder().seed(1).background_thread(false).build(), HEAP.allocated());
    overwrite_all(&store);
    let (full, mut peak) = (HEAP.allocated(), 0);
    let data = full - empty;

    store.save_to(Probe(&[], || peak = peak.max(HEAP.allocated()))).unwrap();
    assert!(peak - full < data / 10, "a quiet save took {} beside {data}", peak - full);

    let mut growth = Vec::new();
    let stall = || {
        while growth.len() < 3 {
            overwrite_all(&store);
            for at in 0..KEYS {
                let name = format!("passing {} {at}", growth.len());
                store.string(&name).set(1).unwrap();
                store.key(&name).delete().unwrap();
            }
            growth.push(HEAP.allocated() - full);
        }
    };
    store.save_to(Probe(&[], stall)).unwrap();
    assert!(growth[0] < data * 5 / 4, "a stalled save took {growth:?} beside {data}");
    assert!(growth[2] < growth[0] + data / 10, "a stalled save kept growing: {growth:?}");

    // A save that fails keeps nothing, and has later writes keep nothing.
    let before = HEAP.allocated();
    store.save_to(&mut [0; 100][..]).unwrap_err();
    overwrite_all(&store);
    assert!(HEAP.allocated() < before + data / 100 && before < full + data / 2);

    let (mut file, copy) = (Vec::new(), Store::builder().background_thread(false).build());
    store.save_to(&mut file).unwrap();
    let (before, mut peak) = (HEAP.allocated(), 0);
    copy.load_from(Probe(&file, || peak = peak.max(HEAP.allocated()))).unwrap();
    assert!(peak - before < data * 5 / 4, "a load of {data} took {}", peak - before);
}
