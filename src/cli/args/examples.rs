//! The examples that end each command's help.

use clap::Command;

/// A command shows those that start with its name, so `legacy` shows all of `legacy set`'s.
const EXAMPLES: &[&str] = &[
    "demo",
    "demo /tmp/tour",
    "upload 42 photo.jpg",
    "upload 42 wide.png --slot banner",
    "upload 42 - --if-revision 3 < photo.jpg",
    "select 42 avatars/42/44cdfe4f98bcfb0cd5fcd74118a15332.jpg",
    "clear 42",
    "clear 42 --slot banner --if-revision 1",
    "erase 42 --dry-run",
    "erase 42",
    "erase 42 --yes --actor dpo --json > receipt.json",
    "receipt 42",
    "show 42",
    "show 42 --slot banner --json",
    "show 42 --at 2027-03-03",
    "download 42 -o avatar.jpg",
    "history 42",
    "history 42 --type selected,superseded",
    "history --actor support --since 2027-03-01 --newest-first -n 20",
    "explain avatars/42/44cdfe4f98bcfb0cd5fcd74118a15332.jpg",
    "explain https://cdn.example.com/avatars/42/photo.jpg",
    "reconcile --dry-run --report report.jsonl",
    "reconcile",
    "reconcile --allow-unknown 48210",
    "sweep",
    "sweep --max-removals-per-second 100",
    "trash list --run 118",
    "trash empty --yes",
    "restore --run 118 --dry-run",
    "restore avatars/42/photo.jpg avatars/43/me.png",
    "revert --to 2027-03-03T14:00:00Z --dry-run",
    "revert --to 2027-03-02 --actor deploy --yes",
    "protect add 'avatars/defaults/*' --why 'the sign-up page shows them'",
    "protect remove avatars/42/photo.jpg",
    "protect list",
    "claim --store s3://my-bucket --prefix avatars",
    "claim --key-pattern 'avatars/(?<owner>[0-9]+)/[0-9a-f]{16}\\.jpg'",
    "claim --exclusive --yes",
    "import pointers.csv --dry-run",
    "import users.csv --owner-column id --key-column avatar_url",
    "import - --owner-column 1 --key-column 2 < no-header.tsv",
    "legacy set 'users/{owner}/avatar.jpg'",
    "legacy backfill --limit 1000",
    "legacy retire --dry-run --report retire.jsonl",
    "legacy retire",
    "legacy unset",
    #[cfg(feature = "server")]
    "serve",
    #[cfg(feature = "server")]
    "serve --listen 0.0.0.0:8080 --sweep 5min --reconcile '0 4 * * *'",
    "token create web --role writer",
    "token list",
    "token revoke web",
    "audit verify",
    "audit verify --objects",
    "audit verify --file log.jsonl",
    "audit export -o log.jsonl",
    "audit export -o log.csv",
    "doctor",
    "doctor --database postgres://blobtend@db/app --store s3://my-bucket",
    "rebuild",
    "status",
    "status --json",
    "runs -n 5",
    "queue list",
    "queue retry",
    "queue retry avatars/42/44cdfe4f98bcfb0cd5fcd74118a15332.jpg",
    "config show",
    "config set trash 90d",
    "config set retention 30d",
    "config set cache-hook https://app.example.com/hooks/avatars",
    "config set public-url https://cdn.example.com",
    "config unset cache-hook",
    "completions bash > ~/.local/share/bash-completion/completions/blobtend",
    "completions zsh > ~/.zfunc/_blobtend",
    "completions fish > ~/.config/fish/completions/blobtend.fish",
];

pub fn add_to(grammar: Command) -> Command {
    below(&[], grammar)
}

fn below(path: &[&str], parent: Command) -> Command {
    parent.mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let path = [path, &[&name]].concat();
        let own = EXAMPLES.iter().filter(|line| line.split(' ').take(path.len()).eq(path.iter().copied()));
        let help = own.fold(String::from("Examples:"), |help, line| help + "\n  blobtend " + line);
        below(&path, command.after_help(help))
    })
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::args::grammar::Cli;

    #[test]
    fn every_example_parses() {
        for line in EXAMPLES {
            let words = shlex::split(&format!("blobtend {line}")).unwrap();
            let before_redirection = words.into_iter().take_while(|word| word != "<" && word != ">");
            if let Err(error) = Cli::try_parse_from(before_redirection) {
                panic!("{line}: {error}");
            }
        }
    }

    #[test]
    fn every_command_has_an_example() {
        fn check(path: &str, parent: &Command) {
            for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
                let path = format!("{path} {}", command.get_name());
                let help = command.get_after_help().unwrap().to_string();
                assert!(help.contains(&path), "`{path}` has no example");
                check(&path, command);
            }
        }
        check("blobtend", &add_to(Cli::command()));
    }
}
