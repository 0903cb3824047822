//! What people type into flags and variables. An input is one value, tried as each of them.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use blobtend::{
    ChainHead, DatabaseLocation, HookUrl, LeaseTime, LinkLifetime, Moment, PublicUrl, Retention, Schedule,
    StoreLocation, UploadId,
};

const PASSWORD: &str = "hunter2hunter2";

libfuzzer_sys::fuzz_target!(|input: &str| {
    reads_back::<ChainHead>(input);
    reads_back::<LeaseTime>(input);
    reads_back::<LinkLifetime>(input);
    reads_back::<Moment>(input);
    reads_back::<PublicUrl>(input);
    reads_back::<Retention>(input);
    reads_back::<StoreLocation>(input);
    reads_back::<UploadId>(input);
    if let Ok(schedule) = input.parse::<Schedule>() {
        assert!(schedule.to_string().parse::<Schedule>().is_ok());
    }

    // The input is the start of a password, with whatever should have been percent-encoded.
    // With `?user=` in it, the rest would be a parameter by any reading.
    if !input.contains('?') || !input.contains('=') {
        keeps_its_password::<DatabaseLocation>("postgres", input);
        keeps_its_password::<HookUrl>("https", input);
        keeps_its_password::<PublicUrl>("https", input);
        keeps_its_password::<StoreLocation>("s3", input);
    }
});

/// The database keeps several of them as the text that they print.
fn reads_back<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    }
}

fn keeps_its_password<T: FromStr<Err: Display> + Display + Debug>(scheme: &str, start: &str) {
    let shown = match format!("{scheme}://user:{start}{PASSWORD}@host/name").parse::<T>() {
        Ok(value) => format!("{value} {value:?}"),
        Err(why) => why.to_string(),
    };
    assert!(!shown.contains(PASSWORD), "{shown}");
}
