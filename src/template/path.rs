use std::fmt;

/// A place in a resource or Output, such as `["Properties", "Environment", "Variables", "KEY"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<String>);

impl Path {
    const MAX_STEPS: usize = 16;
    const MAX_STEP_BYTES: usize = 128;

    /// Cut short beyond anything that a schema names or a person reads, since a template can repeat
    /// a long path many times over.
    pub fn of<T: AsRef<str>>(steps: impl IntoIterator<Item = T>) -> Self {
        let steps = steps.into_iter().take(Self::MAX_STEPS).map(|step| {
            let step = step.as_ref();
            step[..step.floor_char_boundary(Self::MAX_STEP_BYTES)].to_owned()
        });
        Self(steps.collect())
    }

    /// The bytes that its steps take.
    pub(super) fn size(&self) -> usize {
        self.0.iter().map(|step| size_of::<String>() + step.len()).sum()
    }

    /// Whether it is at or under `pattern`, in which `*` is any one step.
    pub fn is_under(&self, pattern: &[&str]) -> bool {
        self.0.len() >= pattern.len() && self.overlaps(pattern)
    }

    /// Whether it is at, under or above `pattern`.
    pub fn overlaps(&self, pattern: &[&str]) -> bool {
        let mut steps = self.0.iter().zip(pattern);
        steps.all(|(step, wanted)| *wanted == "*" || step == wanted)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let implied = self.0.len() > 1 && self.0[0] == "Properties";
        self.0[usize::from(implied)..].join(".").fmt(f)
    }
}
