//! The keys and values of an evaluated mapping.

use super::Value;

/// Sorted by key, with no room to spare. Most mappings have one or two entries, and in a `BTreeMap`
/// each would take nearly a kilobyte.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Entries(Box<[(String, Value)]>);

type Iter<'a> = std::iter::Map<
    std::slice::Iter<'a, (String, Value)>,
    fn(&(String, Value)) -> (&String, &Value),
>;

impl Entries {
    pub fn get(&self, key: &str) -> Option<&Value> {
        let index = self.0.binary_search_by(|(known, _)| known.as_str().cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn iter(&self) -> Iter<'_> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(_, value)| value)
    }
}

/// The keys must be distinct.
impl From<Vec<(String, Value)>> for Entries {
    fn from(mut entries: Vec<(String, Value)>) -> Self {
        entries.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        Self(entries.into())
    }
}

impl<'a> IntoIterator for &'a Entries {
    type Item = (&'a String, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}
