//! The usual push and pop, which allocate nothing and keep the list's encoding.
//!
//! Each returns `None`, with nothing changed, where there is more to do.

use super::size::{Capacity, entry_size};
use super::{Chain, List, MAX_PACKED, fits, stays_packed};
use crate::encoding::listpack::DequeMut;
use crate::end::End;
use crate::object::{Form, InPlace, Limits, ListLimit};
use crate::value::Value;

impl InPlace<'_, List> {
    /// Returns how many elements there are afterwards.
    #[inline(always)]
    pub(crate) fn push(self, end: End, element: &[u8], limits: &Limits) -> Option<usize> {
        limits.check_len(element.len()).ok()?;
        let limit = limits.list;
        let mut deque = match self {
            Self::Packed(Form::Deque, bytes) => DequeMut::new(bytes),
            Self::Spilled(List::Deque(deque)) => deque.edit(),
            Self::Spilled(List::Chained(chain)) => return chain.try_push(end, element, limit),
            _ => return None,
        };
        let (len, weight) = (deque.view().len(), deque.view().weight());
        let fits = stays_packed((len, weight), (1, element.len()), limit);
        (fits && deque.try_push(end, element)).then_some(len + 1)
    }

    /// A queue that lies in its entry may lose its last element, and then `is_emptied` is set.
    #[inline]
    pub(crate) fn pop(self, end: End, limit: ListLimit, is_emptied: &mut bool) -> Option<Value> {
        let mut deque = match self {
            Self::Packed(Form::Deque, bytes) => DequeMut::new(bytes),
            Self::Spilled(List::Deque(deque)) => Some(deque.edit())
                .filter(|deque| deque.view().len() > 1 && !deque.view().is_sparse())?,
            Self::Spilled(List::Chained(chain)) => return chain.try_pop(end, limit),
            _ => return None,
        };
        *is_emptied = deque.view().len() == 1;
        Some(deque.pop(end))
    }
}

impl Chain {
    #[inline]
    fn try_push(&mut self, end: End, element: &[u8], limit: ListLimit) -> Option<usize> {
        let len = self.elements.len();
        let keeps_encoding = self.is_upgraded
            || self.size.is_some_and(|size| fits((len, size), (1, element.len()), limit));
        (keeps_encoding && self.elements.try_push(end, element)).then(|| {
            self.count_in(element);
            len + 1
        })
    }

    #[inline]
    fn try_pop(&mut self, end: End, limit: ListLimit) -> Option<Value> {
        let (len, weight, half) =
            (self.elements.len(), self.elements.weight(), Capacity::half(limit));
        self.elements.try_pop(end, |element| {
            let weight = weight - element.len() - 1;
            let Some(size) = self.size.map(|size| size - entry_size(element)) else {
                return weight > half.weight();
            };
            let stays =
                if self.is_upgraded { !half.holds(len - 1, size) } else { weight > MAX_PACKED / 4 };
            if stays {
                self.size = Some(size);
            }
            stays
        })
    }
}
