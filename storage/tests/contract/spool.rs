//! Sorting more than is held in memory.

use blobtend_storage::Spool;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// How many items a spool holds before it writes to disk.
const HELD: usize = 1 << 16;

#[test]
fn a_spool_sorts_on_either_side_of_its_memory_bound() {
    let mut random = StdRng::seed_from_u64(1);
    for count in [0, 1, HELD - 1, HELD, HELD + 1, 2 * HELD + 77] {
        // Few enough values for many to repeat.
        let mut items: Vec<u16> = (0..count).map(|_| random.random()).collect();
        let mut spool = Spool::default();
        items.iter().for_each(|item| spool.push(*item).unwrap());
        items.sort_unstable();

        let mut sorted = spool.into_sorted().unwrap();
        for expected in items.chunks(1_000) {
            assert_eq!(sorted.peek(), expected.first());
            assert_eq!(sorted.next_batch(1_000).unwrap(), expected);
        }
        assert_eq!(sorted.peek(), None);
    }
}
