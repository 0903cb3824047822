//! What a measurement gives, and the stopwatch that takes it.

use std::fmt;
use std::process::{Command, Output};
use std::time::Instant;

use blobtend_testkit::{Op, S3};

#[derive(Clone)]
pub struct Figure {
    pub name: String,
    /// Sorted, and never empty. They are seconds, unless `is_rate`.
    samples: Vec<f64>,
    is_rate: bool,
    pub lists: Option<usize>,
    pub peak_kilobytes: Option<u64>,
}

impl Figure {
    pub fn seconds(seconds: f64) -> Self {
        Self {
            name: String::new(),
            samples: vec![seconds],
            is_rate: false,
            lists: None,
            peak_kilobytes: None,
        }
    }

    pub fn since(started: Instant) -> Self {
        Self::seconds(started.elapsed().as_secs_f64())
    }

    pub async fn of_call(work: impl Future<Output = ()>) -> Self {
        let started = Instant::now();
        work.await;
        Self::since(started)
    }

    /// Joins rounds that each measured the same things, in the same order.
    pub fn of_rounds(rounds: Vec<Vec<Self>>) -> Vec<Self> {
        (0..rounds[0].len()).map(|work| rounds.iter().map(|round| round[work].clone()).collect()).collect()
    }

    pub fn rate(a_second: f64) -> Self {
        Self { is_rate: true, ..Self::seconds(a_second) }
    }

    /// Runs the command with only the variables that were set on it, and counts its LISTs on `s3`.
    pub fn of(command: &Command, s3: Option<&S3>) -> (Self, Output) {
        let mut timed = Command::new("/usr/bin/time");
        timed.arg("--format=%M").arg(command.get_program()).args(command.get_args());
        timed.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if let Some(folder) = command.get_current_dir() {
            timed.current_dir(folder);
        }
        s3.inspect(|s3| s3.reset_counts());
        let started = Instant::now();
        let output = timed.output().unwrap();
        let mut figure = Self::since(started);
        figure.lists = s3.map(|s3| s3.count(Op::List)).filter(|lists| *lists > 0);
        figure.peak_kilobytes =
            String::from_utf8_lossy(&output.stderr).lines().last().and_then(|it| it.parse().ok());
        (figure, output)
    }

    /// Like [`of`](Self::of), for a command that must succeed. Gives what it printed.
    pub fn of_success(command: &Command, s3: Option<&S3>) -> (Self, String) {
        let (figure, Output { status, stdout, stderr }) = Self::of(command, s3);
        assert!(status.success(), "{:?}: {}", command.get_program(), String::from_utf8_lossy(&stderr));
        (figure, String::from_utf8(stdout).unwrap())
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Turns the time that `items` took into a rate.
    pub fn per(self, items: u64) -> Self {
        let samples = self.samples.iter().rev().map(|seconds| items as f64 / seconds).collect();
        Self { samples, is_rate: true, ..self }
    }

    /// How many times as fast as `other` this is, by their medians.
    pub fn speed_over(&self, other: &Self) -> f64 {
        assert_eq!(self.is_rate, other.is_rate, "{} beside {}", self.name, other.name);
        if self.is_rate { self.median() / other.median() } else { other.median() / self.median() }
    }

    pub fn median(&self) -> f64 {
        f64::midpoint(self.samples[(self.samples.len() - 1) / 2], self.samples[self.samples.len() / 2])
    }
}

/// Repeats of one measurement. The LISTs and the memory are those of the worst.
impl FromIterator<Figure> for Figure {
    fn from_iter<I: IntoIterator<Item = Self>>(repeats: I) -> Self {
        let join = |all: Self, next: Self| Self {
            samples: [all.samples, next.samples].concat(),
            lists: all.lists.max(next.lists),
            peak_kilobytes: all.peak_kilobytes.max(next.peak_kilobytes),
            ..all
        };
        let mut all = repeats.into_iter().reduce(join).unwrap();
        all.samples.sort_by(f64::total_cmp);
        all
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (unit, scale, decimals) = match self.median() {
            _ if self.is_rate => ("a second", 1.0, 0),
            ..1.0 => ("ms", 1000.0, 1),
            _ => ("s", 1.0, 2),
        };
        let show = |sample: f64| format!("{:.decimals$}", sample * scale);
        write!(f, "{} {unit}", show(self.median()))?;
        match self.samples[..] {
            [least, .., most] => write!(f, " ({} to {}, n={})", show(least), show(most), self.samples.len()),
            _ => Ok(()),
        }
    }
}
