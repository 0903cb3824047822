//! What an import says when it stops itself.

/// An import would move so many pointers that its table is probably the wrong one.
#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[error(
    "this table would replace {replaced} and clear {cleared} of the {pointers} imported pointers, so nothing \
     was imported ({examples}). It may be another table with the same ids, an old export, or have the wrong \
     key column. If it is right, pass --allow-changes {total}",
    examples = .examples.join("; "),
    total = self.total()
)]
pub struct TooManyChanges {
    /// Slots whose present key an import set.
    pub pointers: u64,
    /// Those for which the table has another image.
    pub replaced: u64,
    /// Those for which it has none.
    pub cleared: u64,
    /// A few of the changes, for a person.
    pub examples: Vec<String>,
}

impl TooManyChanges {
    /// The least [`allow_changes`](super::ImportOptions::allow_changes) that lets the table in.
    pub fn total(&self) -> u64 {
        self.replaced + self.cleared
    }
}
