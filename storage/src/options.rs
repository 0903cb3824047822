use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use object_store::ObjectStore;

/// A cloud's credentials and endpoint, under the names of its usual environment variables.
#[derive(Clone, Default)]
pub struct StoreOptions {
    variables: BTreeMap<String, String>,
    /// By name, for [`StoreLocation::Custom`](crate::StoreLocation::Custom).
    object_stores: BTreeMap<String, Arc<dyn ObjectStore>>,
}

impl StoreOptions {
    /// Takes the process's variables. One that is empty or not Unicode counts as absent.
    pub fn from_env() -> Self {
        let unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        std::env::vars_os().filter_map(unicode).collect()
    }

    /// Makes this the store that `custom://name` means.
    pub fn with_object_store(mut self, name: &str, store: Arc<dyn ObjectStore>) -> Self {
        self.object_stores.insert(name.to_owned(), store);
        self
    }

    pub(crate) fn object_store(&self, name: &str) -> Option<Arc<dyn ObjectStore>> {
        self.object_stores.get(name).cloned()
    }

    /// Gives one of object_store's builders the options whose names start so, and that it knows.
    pub(crate) fn configure<B, K: FromStr>(&self, start: &str, builder: B, set: fn(B, K, String) -> B) -> B {
        let own = self.variables.iter().filter(|(name, _)| name.starts_with(start));
        let known = own.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)));
        known.fold(builder, |builder, (key, value)| set(builder, key, value.clone()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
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
        Self { variables: options.filter(|(_, value)| !value.is_empty()).collect(), ..Self::default() }
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions").finish_non_exhaustive()
    }
}
