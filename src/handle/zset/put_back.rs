//! Undoing the pops of blocked calls whose callers have gone.

use crate::keyspace::{Event, KeyId, Scope};
use crate::kind::Kind;
use crate::object::zset::{ScoreIf, Scored, Update, ZSet};
use crate::object::{Collection, Owned};

/// A member that was added again after this pop keeps its newer score, also if that too was popped
/// and is put back later.
pub(super) fn put_back_on_cancel(
    scope: &Scope<'_>,
    key: KeyId<'_>,
    deadline_ms: Option<i64>,
    entries: &[Scored],
) {
    let (ledger, entries) = (scope.ledger(key), entries.to_vec());
    let pops: Vec<u64> = ledger.edit(|returned| {
        returned.last_pop += 1;
        let first_pop = |(member, score): &Scored| match returned.members.remove(member) {
            Some((pop, returned_score)) if returned_score == *score => pop,
            _ => returned.last_pop,
        };
        entries.iter().map(first_pop).collect()
    });
    scope.on_cancel(move |scope| {
        ledger.put_back(
            scope,
            (Kind::ZSet, deadline_ms),
            |slot, returned| {
                let growth = entries.iter().map(|(member, _)| member.len()).sum();
                slot.write_to(growth, |set: &mut ZSet, edit| {
                    for ((member, score), pop) in entries.iter().zip(pops) {
                        let is_newest = set.view().score(member).is_none_or(|present| {
                            let other = returned.members.get(member);
                            other.is_some_and(|&(other, score)| other < pop && score == present)
                        });
                        if is_newest {
                            set.update(member, Update::Set(*score), ScoreIf::Always, edit.rules)?;
                            returned.members.insert(member.clone(), (pop, *score));
                        }
                    }
                    edit.announce(Event::zset("zadd"));
                    Ok(())
                })
            },
            |slot| Owned::collection(ZSet::from_unique(entries.clone(), slot.rules())),
        )
    });
}
