use std::time::Duration;

use keyloft::{End, Error, Kind, ManualClock, Reply, Result, Store, Value};

use crate::futures::{answer, waiting};

fn served(element: &str) -> Option<Result<Option<Value>>> {
    Some(Ok(Some(element.into())))
}

#[test]
fn waiters_are_served_in_order_and_before_anyone_else() -> Result<()> {
    let store = Store::new();
    let jobs = store.list("jobs");
    let mut waiters = [(); 3].map(|()| waiting(jobs.pop_front_async(None)));
    assert_eq!(jobs.push_back_many(["a", "b"])?, 2);
    assert_eq!(jobs.pop_front()?, None);
    assert_eq!(waiters.each_mut().map(answer), [served("a"), served("b"), None]);
    Ok(())
}

#[test]
fn a_waiter_sees_only_what_a_locked_scope_leaves() -> Result<()> {
    let store = Store::new();
    let jobs = store.list("jobs");
    let mut waiter = waiting(jobs.pop_back_async(None));
    store.with_locked(["jobs"], |locked| {
        locked.list("jobs").push_back_many(["kept", "withdrawn"])?;
        locked.list("jobs").pop_back()
    })?;
    assert_eq!(answer(&mut waiter), served("kept"));
    Ok(())
}

#[test]
fn a_waiter_on_two_keys_is_served_once() -> Result<()> {
    let store = Store::new();
    let urgent = store.list("urgent");
    let mut waiter = waiting(urgent.pop_any_async(["later"], End::Front, 5, None));
    store.list("later").push_back_many(["a", "b"])?;
    urgent.push_back("c")?;
    let popped = ("later".into(), vec!["a".into(), "b".into()]);
    assert_eq!(answer(&mut waiter), Some(Ok(Some(popped))));
    assert_eq!(urgent.len()?, 1);
    Ok(())
}

#[test]
fn a_dropped_future_takes_nothing() -> Result<()> {
    let store = Store::new();
    let jobs = store.list("jobs");
    drop(waiting(jobs.pop_front_async(None)));
    let (one, two) = (jobs.pop_front_async(None), jobs.pop_any_async([""; 0], End::Back, 2, None));
    let unanswered = (waiting(one), waiting(two));
    jobs.push_back_many(["a", "b", "c", "d"])?;
    assert_eq!(jobs.range(..)?, ["b"]);
    drop(unanswered);
    assert_eq!(jobs.range(..)?, ["a", "b", "c", "d"]);
    Ok(())
}

#[test]
fn a_dropped_command_takes_nothing() -> Result<()> {
    let store = Store::new();
    let (mut first, mut second) = (store.connect(), store.connect());
    let one = waiting(first.execute_async(["BLPOP", "jobs", "0"]));
    let two = waiting(second.execute_async(["BLMPOP", "0", "1", "jobs", "RIGHT", "COUNT", "2"]));
    store.list("jobs").push_back_many(["a", "b", "c"])?;
    assert!(store.list("jobs").is_empty()?);
    drop((one, two));
    assert_eq!(store.list("jobs").range(..)?, ["a", "b", "c"]);
    Ok(())
}

#[test]
fn what_a_dropped_future_gives_back_goes_to_the_next_waiter() -> Result<()> {
    let store = Store::new();
    let jobs = store.list("jobs");
    let [first, mut second] = [(); 2].map(|()| waiting(jobs.pop_front_async(None)));
    jobs.push_back("a")?;
    drop(first);
    assert_eq!(answer(&mut second), served("a"));
    Ok(())
}

#[test]
fn a_dropped_move_stands_if_its_element_has_been_taken_on() -> Result<()> {
    let store = Store::new();
    let (a, b) = (store.list("a"), store.list("b"));
    let mut onward = waiting(b.move_to_async("c", End::Front, End::Back, None));
    let unanswered = waiting(a.move_to_async("b", End::Front, End::Back, None));
    a.push_back("job")?;
    drop(unanswered);
    assert_eq!(answer(&mut onward), served("job"));
    assert_eq!((store.len(), store.list("c").len()?), (1, 1));
    Ok(())
}

#[test]
fn a_move_to_the_wrong_type_fails_and_leaves_the_element() -> Result<()> {
    let store = Store::new();
    let jobs = store.list("jobs");
    let mut waiter = waiting(jobs.move_to_async("text", End::Front, End::Back, None));
    store.string("text").set("x")?;
    jobs.push_back("a")?;
    let wrong_type = Error::WrongType { expected: Kind::List, found: Kind::String };
    assert_eq!(answer(&mut waiter), Some(Err(wrong_type)));
    assert_eq!(jobs.range(..)?, ["a"]);
    Ok(())
}

#[test]
fn a_wait_times_out_by_the_clock() -> Result<()> {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();
    let (jobs, mut redis) = (store.list("jobs"), store.connect());
    assert_eq!(jobs.blocking_pop_front(Duration::ZERO)?, None);
    let mut waiter = waiting(jobs.pop_front_async(Duration::from_secs(600)));
    let mut command = waiting(redis.execute_async(["BRPOPLPUSH", "jobs", "working", "600"]));
    clock.advance(Duration::from_secs(599));
    assert_eq!(answer(&mut waiter), None);
    clock.advance(Duration::from_secs(2));
    jobs.push_back("late")?;
    assert_eq!(answer(&mut waiter), Some(Ok(None)));
    assert_eq!(answer(&mut command), Some(Reply::NilArray));
    assert_eq!(jobs.len()?, 1);
    Ok(())
}
