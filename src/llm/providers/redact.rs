//! Takes the API key out of a server's reply. Servers quote a key that they reject, and escape it
//! as JSON (also within JSON), as a URL or as HTML.

/// A shorter key is a local server's placeholder, and would match ordinary words.
const SHORTEST_KEY: usize = 8;

pub fn redact(text: &str, key: &str) -> String {
    if key.len() < SHORTEST_KEY {
        return text.into();
    }
    let mut redacted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        rest = match key.chars().try_fold(rest, after) {
            Some(after_key) => {
                redacted.push_str("[key]");
                after_key
            }
            None => {
                redacted.push(next);
                &rest[next.len_utf8()..]
            }
        };
    }
    // However else its punctuation is escaped or dropped, these parts stay as they are.
    let parts = key.split(|c: char| !c.is_ascii_alphanumeric());
    parts
        .filter(|part| is_secret(part))
        .fold(redacted, |text, part| text.replace(part, "[key]"))
}

/// Whether a part of a key is too long and too mixed to be a word or a number in a reply.
fn is_secret(part: &str) -> bool {
    let has_capitals =
        part.chars().skip(1).any(char::is_uppercase) && part.contains(char::is_lowercase);
    let has_digits = part.contains(char::is_numeric) && part.contains(char::is_alphabetic);
    part.len() >= SHORTEST_KEY && (has_capitals || has_digits)
}

/// What follows `wanted`, if the text starts with it in any spelling.
fn after(text: &str, wanted: char) -> Option<&str> {
    /// Enough for JSON within JSON three times over.
    const MOST_BACKSLASHES: usize = 8;
    if !text.starts_with(['\\', '%', '&']) {
        return text.strip_prefix(wanted);
    }
    let code = u32::from(wanted);
    let backslashes = text
        .bytes()
        .take(MOST_BACKSLASHES)
        .take_while(|&byte| byte == b'\\')
        .count();
    let rest = &text[backslashes..];
    let spellings = match (backslashes, wanted) {
        (0, '&') => vec!["&amp;".into(), "%26".into()],
        (0, _) => vec![
            format!("%{code:02x}"),
            format!("&#x{code:x};"),
            format!("&#{code};"),
            format!("&#0{code};"),
        ],
        (_, '/' | '"') => vec![format!("u{code:04x}"), wanted.into()],
        _ => vec![format!("u{code:04x}")],
    };
    let starts = |spelling: &&String| {
        rest.get(..spelling.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(spelling))
    };
    match spellings.iter().find(starts) {
        Some(spelling) => Some(&rest[spelling.len()..]),
        None => text.strip_prefix(wanted),
    }
}

#[test]
fn a_key_is_taken_out_however_it_is_escaped_and_the_json_stays_whole() {
    let key = "ABSK/demo+0123==";
    for echo in [
        key,
        r"ABSK\/demo\u002B0123\u003d\u003d",
        r"\u0041BSK\\\/demo+0123\\u003d\\u003d",
        "ABSK%2Fdemo%2b0123%3D%3D",
        "ABSK&#x2F;demo&#43;0123&#061;=",
    ] {
        let reply = format!(r#"{{"error": "no\n{echo}, 5% \"é\""}}"#);
        assert_eq!(redact(&reply, key), r#"{"error": "no\n[key], 5% \"é\""}"#);
    }
}

#[test]
fn the_secret_parts_of_a_key_go_in_any_other_spelling_and_words_stay() {
    let key = "temperature/aB3dE5gH7j+Kl9mN1pQ2r==";
    assert_eq!(
        redact("temperature&sol;aB3dE5gH7j Kl9mN1pQ2r", key),
        "temperature&sol;[key] [key]"
    );
}
