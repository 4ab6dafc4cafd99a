//! A small mutation fuzzer for the tests of our parsers. `FUZZ_ROUNDS` makes it run longer.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};

const PIECES: [&str; 36] = [
    "\"",
    "'",
    "`",
    ",",
    ";",
    ".",
    "\t",
    "\n",
    "\r",
    " ",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "-",
    "+",
    "*",
    "/",
    "==",
    "%",
    "e",
    "0",
    "1e999",
    "1e-400",
    "99999999999999999999",
    "null",
    "NaN",
    "\u{FEFF}",
    "\u{FFFD}",
    "\0",
    "é",
    "−",
    "😀",
    " and ",
];

/// Calls `check` with seeded mutations of the samples, and shows the one at which it panics.
pub fn mutations(samples: &[&str], check: impl Fn(&str)) {
    let (rounds, mut rng) = (
        std::env::var("FUZZ_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap()),
        ChaCha8Rng::seed_from_u64(1),
    );
    for _ in 0..rounds {
        let mut text = samples.choose(&mut rng).unwrap().to_string();
        for _ in 0..rng.random_range(1..6) {
            let [from, other] =
                [(); 2].map(|()| text.floor_char_boundary(rng.random_range(0..=text.len())));
            let to = text.floor_char_boundary(from + rng.random_range(0..4));
            let copied = text[other..text.floor_char_boundary(other + 20)].to_string();
            text.replace_range(
                from..to,
                [
                    "",
                    &copied,
                    PIECES.choose(&mut rng).unwrap(),
                    PIECES.choose(&mut rng).unwrap(),
                ]
                .choose(&mut rng)
                .unwrap(),
            );
        }
        assert!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&text))).is_ok(),
            "on {text:?}"
        );
    }
}
