//! Which commands can share a load and an append.

use std::collections::HashMap;

use blobtend_domain::{Digest, ObjectKey, OwnerId};

use super::Request;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject<'a> {
    Owner(&'a OwnerId),
    Key(&'a ObjectKey),
    Answer(Digest),
}

/// Sorts the requests' indexes into rounds. Each goes in the round after the last with which it
/// shares an owner, a key or an idempotency key.
pub(super) fn rounds<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Vec<Vec<usize>> {
    let (mut rounds, mut free_from) = (Vec::<Vec<_>>::new(), HashMap::new());
    for (index, Request { owner, command, once, .. }) in requests.into_iter().enumerate() {
        let keys = command.keys().into_iter().map(Subject::Key);
        let answer = once.as_ref().map(|once| Subject::Answer(once.id()));
        let subjects: Vec<_> = keys.chain(answer).chain([Subject::Owner(owner)]).collect();
        let round = subjects.iter().filter_map(|subject| free_from.get(subject).copied()).max().unwrap_or(0);
        free_from.extend(subjects.into_iter().map(|subject| (subject, round + 1)));
        match rounds.get_mut(round) {
            Some(indexes) => indexes.push(index),
            None => rounds.push(vec![index]),
        }
    }
    rounds
}

#[cfg(test)]
mod tests {
    use blobtend_domain::Command;

    use super::*;

    fn record((owner, key): (&str, &str)) -> Request {
        let command = Command::Record { key: key.parse().unwrap(), size: 1, erasures: 0 };
        Request { owner: owner.parse().unwrap(), command, metadata: Default::default(), once: None }
    }

    #[test]
    fn a_command_waits_only_for_those_that_share_something_with_it() {
        let requests = [("ann", "1"), ("ann", "2"), ("bob", "2"), ("cy", "3"), ("bob", "4"), ("di", "3")];
        assert_eq!(rounds(&requests.map(record)), [vec![0, 3], vec![1, 5], vec![2], vec![4]]);
    }
}
