use std::collections::BTreeMap;
use std::fmt;

/// A cloud's credentials and endpoint, under the names of its usual environment variables.
#[derive(Clone, Default)]
pub struct StoreOptions(BTreeMap<String, String>);

impl StoreOptions {
    pub fn from_env() -> Self {
        let unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        std::env::vars_os().filter_map(unicode).collect()
    }

    /// The options whose names start so, with those names in lower case, as object_store has them.
    pub(crate) fn starting_with(&self, start: &str) -> impl Iterator<Item = (String, &str)> {
        let own = self.0.iter().filter(move |(name, _)| name.starts_with(start));
        own.map(|(name, value)| (name.to_ascii_lowercase(), value.as_str()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(is_true)
    }
}

/// As object_store reads a switch.
fn is_true(value: &str) -> bool {
    ["1", "true", "on", "yes", "y"].iter().any(|on| value.eq_ignore_ascii_case(on))
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for StoreOptions {
    /// An empty value counts as absent, as scripts and manifests often leave one.
    fn from_iter<I: IntoIterator<Item = (N, V)>>(options: I) -> Self {
        let options = options.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(options.filter(|(_, value)| !value.is_empty()).collect())
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions").finish_non_exhaustive()
    }
}
