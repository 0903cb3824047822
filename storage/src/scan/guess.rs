//! Guesses where to cut a range of unknown keys, from one page of them.
//!
//! Keys form a tree that branches character by character. A page shows which characters it
//! branches on, and at what depth a branch holds about a page. The cuts are the siblings of the
//! current branch at the deepest level where each should hold several pages.

use std::collections::BTreeMap;

use crate::Listed;

const MIN_PAGES_IN_A_BRANCH: f64 = 4.0;
/// A character this many times rarer than the commonest belongs to another part of the name.
const RARITY: usize = 12;

/// Names between the page's last and `up_to`, in order. `folder` starts every key.
pub(super) fn cuts(page: &[Listed], folder: &str, up_to: &str) -> Vec<String> {
    let mut forks: Vec<(usize, char)> =
        page.array_windows().filter_map(|[a, b]| fork(&a.name, &b.name)).collect();
    forks.sort_unstable();
    // The shallowest fork may be a mere carry, as from 199 to 200.
    let (Some(&(depth, _)), Some(last)) = (forks.get(1), page.last()) else { return Vec::new() };
    let alphabet = alphabet(&forks);

    let branches = 1 + forks.partition_point(|(at, _)| *at <= depth);
    let mut pages_in_a_branch = 1.0 / branches as f64;
    let levels = last.name.char_indices().rev().filter(|(at, _)| (folder.len()..=depth).contains(at));
    for (at, current) in levels {
        if pages_in_a_branch >= MIN_PAGES_IN_A_BRANCH || at == folder.len() {
            let stem = last.name.get(..at).unwrap_or_default();
            let siblings =
                alphabet.iter().filter(|next| **next > current).map(|next| format!("{stem}{next}"));
            let cuts: Vec<_> = siblings.filter(|cut| cut.as_str() < up_to).collect();
            if !cuts.is_empty() {
                return cuts;
            }
        }
        pages_in_a_branch *= alphabet.len() as f64;
    }
    Vec::new()
}

/// Where a name first differs from the one before it, and its character there.
fn fork(before: &str, name: &str) -> Option<(usize, char)> {
    name.char_indices().zip(before.chars()).find(|((_, new), old)| new != old).map(|(fork, _)| fork)
}

fn alphabet(forks: &[(usize, char)]) -> Vec<char> {
    let mut counts = BTreeMap::<char, usize>::new();
    for (_, character) in forks.iter().filter(|(_, character)| !character.is_control()) {
        *counts.entry(*character).or_default() += 1;
    }
    let commonest = counts.values().copied().max().unwrap_or_default();
    counts
        .into_iter()
        .filter(|(_, count)| count * RARITY >= commonest)
        .map(|(character, _)| character)
        .collect()
}
