//! Works out which live item is which declared one, since lists come back in any order.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value as Node;

use super::Effort;
use super::declared::{Declared, NAME_KEYS};

type Fits<'f> = &'f dyn Fn(&Declared, &Node) -> bool;

/// AWS leaves an empty list out, and gives a policy's list of one as that one item.
pub(super) fn items(live: &Node) -> &[Node] {
    match live {
        Node::Null => &[],
        Node::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// As many pairs of a declared item and a live one that fits it as there can be.
pub(super) struct Pairing<'l> {
    declared: &'l [Declared<'l>],
    live: &'l [Node],
    fits: Fits<'l>,
    effort: &'l Effort,
    /// The live items with each key and name that a declared item goes by.
    named: BTreeMap<(&'l str, &'l str), Vec<usize>>,
    /// For each declared item, its live one.
    partners: Vec<Option<usize>>,
    /// For each live item, its declared one.
    owners: Vec<Option<usize>>,
}

impl<'l> Pairing<'l> {
    pub fn new(
        declared: &'l [Declared<'l>],
        live: &'l [Node],
        fits: Fits<'l>,
        effort: &'l Effort,
    ) -> Self {
        effort.spend(declared.len() + live.len());
        let mut pairing = Self {
            named: by_name(live),
            partners: vec![None; declared.len()],
            owners: vec![None; live.len()],
            declared,
            live,
            fits,
            effort,
        };
        // An item that may not be there must not take the place of one that has to be.
        let mut order: Vec<_> = (0..declared.len()).collect();
        order.sort_by_key(|index| matches!(declared[*index], Declared::Optional));
        for index in order {
            pairing.pair(index);
        }
        pairing
    }

    pub fn has_partner(&self, index: usize) -> bool {
        self.partners[index].is_some()
    }

    pub fn has_spare_live_items(&self) -> bool {
        self.owners.contains(&None)
    }

    /// For an item that nothing fits, what it has become: the spare live item of its name, or with
    /// no name the first spare one if the list has kept its length.
    pub fn take_counterpart(&mut self, index: usize) -> Option<&'l Node> {
        let spare = match self.declared[index].name() {
            Some(_) => self.namesakes(index)?.iter().copied().find(|at| self.owners[*at].is_none()),
            None if self.declared.len() == self.live.len() && self.effort.spend(index) => {
                self.owners.iter().position(Option::is_none)
            }
            None => None,
        }?;
        self.owners[spare] = Some(index);
        Some(&self.live[spare])
    }

    /// The live item that a declared one must be. `None` if it could be either of two that differ.
    pub fn certain_partner(&self, index: usize) -> Option<&'l Node> {
        if let Some([only]) = self.namesakes(index)
            && self.owners[*only].is_none_or(|owner| owner == index)
            && self.is_only_one_of_its_name(index)
        {
            return Some(&self.live[*only]);
        }
        // With no name to go by, only a list that is all there shows which item is which.
        let is_whole = |(at, item): (usize, &Declared)| {
            self.has_partner(at) && !matches!(item, Declared::Optional)
        };
        if !self.effort.spend(self.declared.len())
            || !self.declared.iter().enumerate().all(is_whole)
        {
            return None;
        }
        let own = self.partners[index]?;
        let mut rivals = self
            .candidates(index)
            .into_iter()
            .filter(|other| self.live[*other] != self.live[own] && self.pair_fits(index, *other));
        let is_certain = !rivals.any(|rival| self.could_do_without(rival, own));
        is_certain.then_some(&self.live[own])
    }

    fn is_only_one_of_its_name(&self, index: usize) -> bool {
        let name = |item: &'l Declared| item.name().map(|name| (name.key, name.text));
        let own = name(&self.declared[index]);
        self.effort.spend(self.declared.len())
            && self.declared.iter().filter(|item| name(item) == own).count() == 1
    }

    /// Whether every other declared item would still have a partner if the live item `wanted` were
    /// taken away, and `released` set free.
    fn could_do_without(&self, wanted: usize, released: usize) -> bool {
        let Some(owner) = self.owners[wanted] else {
            return true;
        };
        let is_free = |at: usize| at == released || self.owners[at].is_none();
        self.chain_to_free_item(owner, &is_free).is_some()
    }

    fn pair(&mut self, index: usize) {
        let chain = self.chain_to_free_item(index, &|at| self.owners[at].is_none());
        for (declared, live) in chain.into_iter().flatten() {
            self.partners[declared] = Some(live);
            self.owners[live] = Some(declared);
        }
    }

    /// The new pairs that give `start` another partner: it takes a free item, or one whose owner
    /// can move on in the same way. This is the augmenting path of bipartite matching.
    fn chain_to_free_item(
        &self,
        start: usize,
        is_free: &dyn Fn(usize) -> bool,
    ) -> Option<Vec<(usize, usize)>> {
        // For each declared item that would have to move, the one that wants its partner.
        let mut displaced_by = BTreeMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(item) = queue.pop_front() {
            let (free, taken): (Vec<_>, Vec<_>) =
                self.candidates(item).into_iter().partition(|at| is_free(*at));
            if let Some(found) = free.into_iter().find(|at| self.pair_fits(item, *at)) {
                let (mut chain, mut moved) = (vec![(item, found)], item);
                while let Some(&(taker, live)) = displaced_by.get(&moved) {
                    chain.push((taker, live));
                    moved = taker;
                }
                return Some(chain);
            }
            for at in taken {
                let owner = self.owners[at]?;
                if owner != start && !displaced_by.contains_key(&owner) && self.pair_fits(item, at)
                {
                    displaced_by.insert(owner, (item, at));
                    queue.push_back(owner);
                }
            }
        }
        None
    }

    fn pair_fits(&self, declared: usize, live: usize) -> bool {
        (self.fits)(&self.declared[declared], &self.live[live])
    }

    /// The live items that are worth comparing with a declared one.
    fn candidates(&self, index: usize) -> Vec<usize> {
        match self.namesakes(index) {
            Some(namesakes) if self.effort.spend(namesakes.len()) => namesakes.to_vec(),
            None if self.effort.spend(self.live.len()) => (0..self.live.len()).collect(),
            _ => Vec::new(),
        }
    }

    fn namesakes(&self, index: usize) -> Option<&[usize]> {
        let name = self.declared[index].name()?;
        self.named.get(&(name.key, name.text)).map(Vec::as_slice)
    }
}

fn by_name(live: &[Node]) -> BTreeMap<(&str, &str), Vec<usize>> {
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for (index, item) in live.iter().enumerate() {
        for key in NAME_KEYS {
            if let Some(name) = item[key].as_str() {
                named.entry((key, name)).or_default().push(index);
            }
        }
    }
    named
}
