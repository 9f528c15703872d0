//! Undoing the pops and moves of blocked calls whose callers have gone.

use std::sync::Arc;

use super::ListSearch;
use super::ends::{announce_pop, announce_push};
use crate::end::End;
use crate::error::Result;
use crate::keyspace::{KeyId, Ledger, Place, Scope};
use crate::kind::Kind;
use crate::object::list::List;
use crate::object::{Collection, Owned, Stored};
use crate::value::Value;

/// Elements that a blocked call has taken from a list.
pub(super) struct Taken {
    ledger: Arc<Ledger>,
    deadline_ms: Option<i64>,
    end: End,
    /// In the order in which they were popped.
    elements: Vec<(Place, Value)>,
}

impl Taken {
    /// Begins the record of a pop that is about to be made, if it may have to be undone.
    #[inline]
    pub(super) fn begin(scope: &Scope<'_>, key: KeyId<'_>, end: End) -> Result<Option<Self>> {
        if !scope.is_undoable() {
            return Ok(None);
        }
        let (ledger, deadline_ms) = (scope.ledger(key), scope.deadline_ms(key)?);
        Ok(Some(Self { ledger, deadline_ms, end, elements: Vec::new() }))
    }

    fn record(&mut self, elements: &[Value]) {
        self.elements = self.ledger.edit(|returned| {
            let place = |it: &Value| (returned.elements.popped(self.end, it), it.clone());
            elements.iter().map(place).collect()
        });
    }

    pub(super) fn popped(mut self, scope: &Scope<'_>, elements: &[Value]) {
        self.record(elements);
        scope.on_cancel(move |scope| self.put_back(scope));
    }

    pub(super) fn moved(mut self, scope: &Scope<'_>, element: &Value, key: KeyId<'_>, to: End) {
        self.record(std::slice::from_ref(element));
        let key = key.to_owned();
        scope.on_cancel(move |scope| self.move_back(scope, key.id(), to));
    }

    fn put_back(self, scope: &Scope<'_>) -> Result<()> {
        let elements = || self.elements.iter().map(|(_, element)| element);
        self.ledger.put_back(
            scope,
            (Kind::List, self.deadline_ms),
            |slot, returned| {
                slot.write_to(elements().map(|it| it.len()).sum(), |list: &mut List, edit| {
                    let limit = edit.rules.limits.list;
                    returned.elements.locate(list.view());
                    for (place, element) in self.elements.iter().rev() {
                        let distance = returned.elements.returned(*place, element.clone());
                        if distance == 0 {
                            list.push(place.end, &[element], limit);
                        } else {
                            list.expect(&[element], limit);
                            let from_back = list.len() - distance;
                            let is_front = place.end == End::Front;
                            list.insert(if is_front { distance } else { from_back }, element);
                        }
                    }
                    announce_push(edit, self.end);
                    Ok(())
                })
            },
            |slot| Owned::collection(List::from_elements(elements(), slot.rules().limits.list)),
        )
    }

    /// Leaves the element where it is if the source cannot take it, or if someone else has it now.
    fn move_back(mut self, scope: &Scope<'_>, destination: KeyId<'_>, to: End) -> Result<()> {
        let source = self.ledger.key();
        if !scope.open(source, |slot| Ok(Ledger::accepts(slot, Kind::List, self.deadline_ms)))? {
            return Ok(());
        }
        let was_there = scope.open(destination, |slot| {
            if source == destination {
                self.deadline_ms = slot.stored().and_then(Stored::deadline_ms);
            }
            slot.edit(|list: &mut List, edit| {
                let nearest = ListSearch::default().starting_at(to).take(1);
                let was_there =
                    list.remove(&self.elements[0].1, nearest, edit.rules.limits.list) > 0;
                if was_there {
                    announce_pop(edit, to);
                }
                Ok(was_there)
            })
        })?;
        if was_there == Some(true) { self.put_back(scope) } else { Ok(()) }
    }
}
