//! Recognises a secret that was put where a path or a name belongs, and would be printed as one.

/// How connection strings and signed URLs introduce one.
const LABELS: [&str; 7] = ["accountkey=", "password=", "pwd=", "secret=", "sig=", "signature=", "token="];

/// Whether text holds `password=…` or the like.
pub fn labels_a_secret(text: &str) -> bool {
    let text = text.to_lowercase().replace(' ', "");
    LABELS.iter().any(|label| text.contains(label))
}
