//! `Client`: the same results as a store, and what a service meets on a network.

mod everyday;
