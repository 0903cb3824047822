//! The rules of blobtend: ids, keys, commands, events and the Avatar aggregate.
