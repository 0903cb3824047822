//! `demo`: the whole story through the real code, in a folder of its own.
//!
//! It takes none of the user's settings, so it cannot reach their database or store.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fmt::Display, fs};

use blobtend::{
    Actor, Blobtend, DatabaseLocation, Error, ErrorKind, OwnerId, ReconcileOptions, Retention, Role,
    Settings, StoreLocation,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::session::Session;
use crate::terminal::output::{View, to_stdout};
use crate::{Exit, Failure};

/// Shows that a folder is the demo's own, and may be emptied.
const MARKER: &str = ".blobtend-demo";
const ANOTHER_PROGRAMS_FILE: &str = "avatars/104/0123456789abcdef0123456789abcdef.png";
const WINDOW: &str = "2s";
const SUGGESTIONS: [&str; 6] = [
    "history 102",
    "trash list",
    "show 101 --at 3",
    "audit verify",
    "download 101 -o avatar.png",
    "erase 103",
];

#[derive(Serialize)]
struct Demo<'a> {
    #[serde(skip)]
    session: &'a Session,
    folder: String,
    steps: Vec<Step>,
    try_next: Vec<String>,
    /// The command that serves the console, and a token that opens nothing but the demo's data.
    console: String,
    token: String,
}

#[derive(Serialize)]
struct Step {
    title: &'static str,
    results: Vec<Value>,
}

pub async fn run(session: &Session, folder: &Path) -> Result<Exit, Failure> {
    start_afresh(folder)?;
    let blobtend = session.keep(Blobtend::open(settings(folder, "events.db")).await?);
    let window: Retention = WINDOW.parse().map_err(Error::from)?;
    blobtend.set_retention(window).await?;

    let mut demo = Demo {
        session,
        folder: folder.display().to_string(),
        steps: Vec::new(),
        try_next: SUGGESTIONS.map(|command| on_the_demo(folder, command)).into(),
        console: on_the_demo(folder, "serve --sweep off --reconcile off"),
        token: blobtend.create_token(&name("demo")?, Role::Admin).await?.token,
    };
    demo.make_a_mess(blobtend).await?;

    demo.step("Nothing goes early: a dry run right now keeps every leftover.")?;
    demo.show(&blobtend.reconcile(ReconcileOptions::dry_run(), &session.control).await?)?;
    demo.step("The retention window passes (two seconds here; seven days by default). Another dry run:")?;
    tokio::time::sleep(window.duration()).await;
    demo.show(&blobtend.reconcile(ReconcileOptions::dry_run(), &session.control).await?)?;

    demo.step("Someone points the job at an empty database, to which every image looks like an orphan.")?;
    let empty = Blobtend::open(settings(folder, "empty.db")).await?;
    let refused = empty.reconcile(ReconcileOptions::default(), &session.control).await;
    empty.close().await;
    demo.refusal(refused.map(drop), ErrorKind::Unproved)?;

    demo.step("The real run, on the right database.")?;
    demo.show(&blobtend.reconcile(ReconcileOptions::default(), &session.control).await?)?;
    demo.undo_a_wrong_cleanup(blobtend, folder).await?;
    demo.step("Every current image downloads, and matches its SHA-256.")?;
    for owner in owners()? {
        demo.show(&blobtend.avatar(&owner).download().await?.0)?;
    }
    session.show(&demo)
}

impl Demo<'_> {
    async fn make_a_mess(&mut self, blobtend: &Blobtend) -> Result<(), Failure> {
        let [first, second, third] = owners()?.map(|owner| blobtend.avatar(&owner));
        self.step("Three users upload an image. Each gets a new key.")?;
        for (seed, avatar) in (1..).zip([&first, &second, &third]) {
            self.show(&avatar.upload(picture(seed)?).await?)?;
        }

        self.step("The first replaces theirs. The old image stays for the retention window.")?;
        self.show(&first.upload(picture(4)?).await?)?;

        self.step("Two writers race from the same revision. One wins, and the other is told.")?;
        let (one, other) = (second.begin_upload().await?, second.begin_upload().await?);
        let (one, other) = tokio::try_join!(one.store(picture(5)?), other.store(picture(6)?))?;
        let (winner, loser) = match tokio::join!(one.commit(), other.commit()) {
            (Ok(winner), loser) | (loser, Ok(winner)) => (winner, loser),
            (Err(error), _) => return Err(error.into()),
        };
        self.show(&winner)?;
        self.refusal(loser.map(drop), ErrorKind::Conflict)?;

        self.step("A writer dies after its PUT. No event knows its object, and the pointer is untouched.")?;
        let abandoned = third.begin_upload().await?.store(picture(7)?).await?;
        self.say(format_args!("left behind: {}", abandoned.key()), json!({ "abandoned": abandoned.key() }))?;
        drop(abandoned);
        self.show(&third.pointer().await?)
    }

    async fn undo_a_wrong_cleanup(&mut self, blobtend: &Blobtend, folder: &Path) -> Result<(), Failure> {
        let control = &self.session.control;
        self.step(
            "Another program uses a file here, and nobody has said so. The next run takes it for an orphan.",
        )?;
        let path = folder.join("objects").join(ANOTHER_PROGRAMS_FILE);
        plant(&path, &picture(8)?).map_err(|why| Failure::bad_file("write", &path, why))?;
        let run = blobtend.reconcile(ReconcileOptions::default(), control).await?;
        self.show(&run)?;

        self.step("That was wrong, and it can be undone: the file is in the trash.")?;
        let restored = blobtend.restore_run(run.id, false, control).await?;
        self.show(&restored.run)?;
        let is_back = blobtend.explain(ANOTHER_PROGRAMS_FILE).await?.stored == Some(true);
        let place = if is_back { "is back, and protected from the next run" } else { "is not back" };
        self.say(format_args!("{ANOTHER_PROGRAMS_FILE} {place}"), json!({ "is_back": is_back }))
    }

    fn step(&mut self, title: &'static str) -> Result<(), Failure> {
        self.steps.push(Step { title, results: Vec::new() });
        self.print(format_args!("\n{}. {title}", self.steps.len()))
    }

    fn show(&mut self, value: &impl View) -> Result<(), Failure> {
        let mut text = Vec::new();
        value.write(&mut text).map_err(|why| Failure::io("write the output", why))?;
        self.say(String::from_utf8_lossy(&text).trim_end().replace('\n', "\n   "), json!(value))
    }

    fn refusal(&mut self, result: blobtend::Result<()>, expected: ErrorKind) -> Result<(), Failure> {
        match result {
            Err(error) if error.kind() == expected => self.say(
                format_args!("refused: {error}"),
                json!({ "error": error.to_string(), "code": expected }),
            ),
            Err(error) => Err(error.into()),
            Ok(()) => Err(Failure::Failed("this step should have been refused, and was not".into())),
        }
    }

    fn say(&mut self, text: impl Display, value: Value) -> Result<(), Failure> {
        if let Some(step) = self.steps.last_mut() {
            step.results.push(value);
        }
        self.print(format_args!("   {text}"))
    }

    fn print(&self, line: impl Display) -> Result<(), Failure> {
        if self.session.output.json { Ok(()) } else { to_stdout(|out| writeln!(out, "{line}")) }
    }
}

impl View for Demo<'_> {
    /// The steps were told as they happened.
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\nEverything is in {}. Try:", self.folder)?;
        self.try_next.iter().try_for_each(|command| writeln!(out, "   {command}"))?;
        writeln!(out, "\nTo see it at http://127.0.0.1:8080/console, sign in with\n   {}", self.token)?;
        writeln!(out, "after starting\n   {}", self.console)
    }
}

fn owners() -> blobtend::Result<[OwnerId; 3]> {
    Ok(["101".parse()?, "102".parse()?, "103".parse()?])
}

fn name(text: &str) -> blobtend::Result<Actor> {
    Ok(text.parse()?)
}

fn settings(folder: &Path, database: &str) -> Settings {
    Settings {
        database: DatabaseLocation::Sqlite(folder.join(database)),
        store: Some(StoreLocation::Directory(folder.join("objects"))),
        allow_short_retention: true,
        ..Settings::default()
    }
}

fn start_afresh(folder: &Path) -> Result<(), Failure> {
    let prepare = || {
        if folder.join(MARKER).exists() {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if path.ends_with("objects") {
                    fs::remove_dir_all(path)?;
                } else if path.file_stem().is_some_and(|stem| stem == "events" || stem == "empty") {
                    fs::remove_file(path)?;
                }
            }
            return Ok(());
        }
        fs::create_dir_all(folder)?;
        if fs::read_dir(folder)?.next().is_some() {
            return Err(io::Error::other("it holds other files; name another with `blobtend demo FOLDER`"));
        }
        fs::write(folder.join(MARKER), "`blobtend demo` starts afresh in this folder each time.\n")
    };
    prepare().map_err(|why| Failure::bad_file("use the folder", folder, why))
}

/// As if it had been there since yesterday.
fn plant(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = fs::File::create(path)?;
    file.write_all(bytes)?;
    file.set_modified(SystemTime::now() - Duration::from_secs(24 * 60 * 60))
}

fn on_the_demo(folder: &Path, command: &str) -> String {
    let quoted = |text: String| shlex::try_quote(&text).map(String::from).unwrap_or_default();
    let program = quoted(std::env::args_os().next().unwrap_or_default().display().to_string());
    let database = quoted(folder.join("events.db").display().to_string());
    format!("{program} --database {database} {command}")
}

/// A small mirrored pattern, in the manner of a default avatar.
fn picture(seed: u8) -> Result<Vec<u8>, Failure> {
    const SIDE: u32 = 96;
    let pattern = u32::from(seed).wrapping_mul(0x9e37_79b9);
    let [red, green, blue, _] = pattern.to_be_bytes().map(|channel| 40 + channel / 2);
    let pixel = |n: u32| {
        let (row, column) = (n / SIDE / 16, n % SIDE / 16);
        if pattern >> (row * 3 + column.min(5 - column) + 7) & 1 == 1 { [red, green, blue] } else { [240; 3] }
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgb);
    let pixels: Vec<u8> = (0..SIDE * SIDE).flat_map(pixel).collect();
    let drawn = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
    drawn.map_err(|why| Failure::io("draw a picture", why.into()))?;
    Ok(file)
}
