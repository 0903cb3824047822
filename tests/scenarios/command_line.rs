//! The binary's manners: defaults, text, pipes, secrets and the demo.

use serde_json::json;

use crate::world::{Process, World};

everywhere!(commands_that_only_read_create_nothing, every_command_speaks_text_and_keeps_secrets);

fn commands_that_only_read_create_nothing(world: &World) {
    for line in
        ["show 42", "download 42 -o image", "history 42", "status", "runs", "queue list", "config show"]
    {
        world.run(line).fails(2, "there is no blobtend database");
    }

    assert!(!world.database.exists());
    assert_eq!(world.store.keys(), [""; 0]);
    assert_eq!(world.path("").read_dir().unwrap().count(), 0);
}

/// The harness looks for secrets in all that any command prints.
fn every_command_speaks_text_and_keeps_secrets(world: &World) {
    let [_, current] = world.uploads_long_ago("42");

    for (line, words) in [
        ("--help", "Exit codes"),
        ("legacy set --help", "Examples:\n  blobtend legacy set"),
        ("show 42", current.as_str()),
        ("history 42", "Superseded"),
        ("config show", "7d"),
        ("reconcile --dry-run", "nothing was changed"),
        ("reconcile", "1  removed"),
        ("status", "proved, exclusive"),
        ("runs", "dry run"),
        ("queue list", "empty"),
        ("claim --yes", "Claimed"),
        ("erase 42 --yes", "erase of 42"),
    ] {
        world.run_as_text(&format!("--log debug {line}")).exits(0).says(words);
    }
}

#[test]
fn it_works_in_a_pipeline_with_no_settings_at_all() {
    let world = World::local();
    let image = world.image();

    let script = format!(
        r#"unset BLOBTEND_DATABASE BLOBTEND_STORE; "$0" upload 42 - < {image} && "$0" download 42 > copy"#
    );
    world.shell(&script).exits(0).says("revision 1");

    assert_eq!(world.read("copy"), world.read(&image));
    assert!(world.path("blobtend-data/events.db").exists());
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_code() {
    let world = World::local();
    world.upload("42");

    for (line, code) in [
        ("history 42", 0),
        ("--json status", 0),
        ("download 42", 0),
        ("--help", 0),
        ("completions bash", 0),
        ("--json clear 42 --if-revision 9", 4),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = world.command(line);
        Process::start(command.stdout(writer.try_clone().unwrap()).stderr(writer)).finish().exits(code);
    }
}

#[test]
fn the_demo_runs_twice_in_its_own_folder_and_its_suggestions_work() {
    let world = World::local();

    world.run_as_text("demo 'my demo'").exits(0).says("4  removed").says("is back");
    let demo = world.run("demo 'my demo'").exits(0).json();

    let suggestions: Vec<String> = serde_json::from_value(demo["try_next"].clone()).unwrap();
    assert!(!suggestions.is_empty());
    for suggestion in suggestions {
        let answer = if suggestion.contains(" erase ") { "--yes" } else { "" };
        world.shell(&format!("unset BLOBTEND_STORE; {suggestion} {answer}")).exits(0);
    }
    assert!(!world.database.exists() && !world.path("objects").exists());
}

#[test]
fn the_demo_leaves_a_folder_that_is_not_its_own() {
    let world = World::local();
    world.write("events.db", "precious");

    world.run("demo .").fails(2, "holds other files").with(json!({ "code": "bad_input" }));

    assert_eq!(world.read("events.db"), b"precious");
}

#[test]
fn cleanup_on_a_mistyped_database_does_not_pass_for_success() {
    let world = World::local();
    for line in ["erase 42 --yes", "clear 42", "sweep", "reconcile", "reconcile --dry-run"] {
        let mut command = world.command(&format!("{line} --database typo.db"));
        Process::start(command.env_remove("BLOBTEND_STORE"))
            .finish()
            .fails(2, "there is no blobtend database");
    }
    assert_eq!(world.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let world = World::local();
    world.write("completions", &world.run_as_text("completions bash").exits(0).stdout);
    let offers = |words: &str| {
        let script = r#". ./completions; COMP_WORDS=(blobtend "$@") COMP_CWORD=$#
                        _blobtend blobtend "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
        world.shell(&format!("bash -c '{script}' - {words}")).exits(0).stdout.trim().to_owned()
    };

    assert_eq!(offers("re"), "receipt reconcile restore revert rebuild");
    assert_eq!(offers("legacy retire --d"), "--dry-run --database");
}

#[test]
fn every_shell_gets_its_completions_and_no_database() {
    let world = World::local();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        world.run_as_text(&format!("completions {shell}")).exits(0).says("allow-unknown");
    }
    assert!(!world.database.exists());
}
