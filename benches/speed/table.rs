//! The Markdown table of figures, each beside its alternative and its targets.

use std::cell::RefCell;

use crate::Figure;

const COLUMNS: [&str; 10] = [
    "Work",
    "Database",
    "blobtend",
    "Alternative",
    "Its figure",
    "Ratio",
    "Target",
    "Met",
    "LISTs",
    "Peak MB",
];

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the alternative.
    Faster(f64),
    /// At most this many times as long.
    Within(f64),
    /// At most this many times its LISTs.
    Lists(f64),
    Megabytes(u64),
    /// At most this many times its peak memory.
    Memory(f64),
}

impl Target {
    /// Its wording, and whether it is met. Nothing, if a figure that it needs was not taken.
    fn judge(self, ours: &Figure, theirs: Option<&Figure>) -> Option<(String, bool)> {
        Some(match self {
            Self::Faster(times) => (format!("{times}× as fast"), ours.speed_over(theirs?) >= times),
            Self::Within(times) => (format!("within {times}×"), theirs?.speed_over(ours) <= times),
            Self::Lists(times) => {
                (format!("{times}× its LISTs"), ours.lists? as f64 <= times * theirs?.lists? as f64)
            }
            Self::Megabytes(most) => (format!("{most} MB"), ours.peak_kilobytes? <= most * 1000),
            Self::Memory(times) => (
                format!("{times}× its memory"),
                ours.peak_kilobytes? as f64 <= times * theirs?.peak_kilobytes? as f64,
            ),
        })
    }
}

pub struct Table {
    judges: bool,
    rows: RefCell<Vec<String>>,
}

impl Table {
    pub fn new(judges: bool) -> Self {
        Self { judges, rows: RefCell::default() }
    }

    /// Also shows the row at once, on stderr, so that stdout holds only the finished table.
    pub fn add(&self, database: &str, ours: &Figure, theirs: Option<&Figure>, targets: &[Target]) {
        let ratio = |theirs: &Figure| match targets {
            [Target::Within(_) | Target::Memory(_), ..] => format!("{:.2}× as long", theirs.speed_over(ours)),
            _ => format!("{:.2}× as fast", ours.speed_over(theirs)),
        };
        let verdict = |is_met| match (self.judges, is_met) {
            (false, _) => "not judged",
            (true, true) => "yes",
            (true, false) => "**no**",
        };
        let judged = targets.iter().filter_map(|target| target.judge(ours, theirs));
        let (targets, verdicts): (Vec<_>, Vec<_>) =
            judged.map(|(text, is_met)| (text, verdict(is_met))).unzip();
        let of_both = |read: fn(&Figure) -> Option<u64>| match (read(ours), theirs.and_then(read)) {
            (Some(ours), Some(theirs)) => format!("{ours} ({theirs})"),
            (Some(ours), None) => ours.to_string(),
            (None, _) => String::new(),
        };
        let row = line([
            &ours.name,
            database,
            &ours.to_string(),
            theirs.map_or("", |theirs| &theirs.name),
            &theirs.map(Figure::to_string).unwrap_or_default(),
            &theirs.map(ratio).unwrap_or_default(),
            &targets.join("; "),
            &verdicts.join("; "),
            &of_both(|it| Some(it.lists? as u64)),
            &of_both(|it| Some(it.peak_kilobytes? / 1000)),
        ]);
        eprintln!("{row}");
        self.rows.borrow_mut().push(row);
    }

    pub fn print(&self) {
        println!("{}\n{}\n{}", line(COLUMNS), line(COLUMNS.map(|_| "---")), self.rows.borrow().join("\n"));
        println!(
            "\nA repeated figure is a median, with its range. LISTs and memory in brackets are the alternative's."
        );
    }
}

fn line(cells: [&str; COLUMNS.len()]) -> String {
    format!("| {} |", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
}
