//! When two spellings are one name. People vary case freely, except where chemistry or a unit
//! gives it a meaning: `CO` is not `Co`, nor `c1ccccc1` `C1CCCCC1`, nor `5 mW` `5 MW`.

/// Up to curium. The later symbols, such as `No`, are far likelier to be words.
const ELEMENTS: &str = "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni \
    Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd \
    Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U \
    Np Pu Am Cm";

/// A name without spacing and punctuation.
pub fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The same without case.
pub fn plain(name: &str) -> String {
    letters(name).to_lowercase()
}

/// Whether `typed` is `name` in another case, where that changes nothing.
pub fn is_recased(typed: &str, name: &str) -> bool {
    let is_chemical = |text: &str| is_formula(text) || is_smiles(text);
    let case_matters = || {
        is_smiles(name)
            || (is_chemical(typed) && is_chemical(name))
            || (super::is_missing(typed) && is_formula(name))
            || changes_a_unit(typed, name)
    };
    typed.to_lowercase() == name.to_lowercase() && !case_matters()
}

/// Whether two headers with the same letters still differ in meaning: by a sign, as `-dG` and
/// `dG`, by a charge, by a unit's prefix, as `P_MW` and `P_mW`, or as time and temperature.
pub fn is_other_quantity(header: &str, name: &str) -> bool {
    let signs = |text: &str| {
        let is_negated = text.trim_start_matches(['\'', ' ']).starts_with(['-', '−']);
        (is_negated, text.ends_with('+'), text.ends_with('-'))
    };
    let stem_and_unit = |text: &str| {
        let is_gap = |c: char| !c.is_alphanumeric();
        let (stem, unit) = text.trim_end_matches(is_gap).rsplit_once(is_gap)?;
        is_prefixed(unit).then(|| (letters(stem), unit.to_string()))
    };
    let has_other_prefix = stem_and_unit(header).zip(stem_and_unit(name)).is_some_and(
        |((stem, unit), (its_stem, its_unit))| {
            stem == its_stem
                && unit != its_unit
                && unit.replace('M', "m") == its_unit.replace('M', "m")
        },
    );
    signs(header) != signs(name)
        || has_other_prefix
        || matches!((header, name), ("t", "T") | ("T", "t"))
}

/// Whether a word is short enough for an `m` in it to be a unit or its prefix.
fn is_prefixed(word: &str) -> bool {
    word.chars().count() <= 3 && !word.eq_ignore_ascii_case("min")
}

fn is_formula(text: &str) -> bool {
    let is_element = |symbol: &str| ELEMENTS.split(' ').any(|element| element == symbol);
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let symbol = [2, 1]
            .into_iter()
            .find_map(|length| rest.get(..length).filter(|symbol| is_element(symbol)));
        rest = match symbol {
            Some(symbol) => &rest[symbol.len()..],
            None if first.is_numeric() || "()[]+-·".contains(first) => &rest[first.len_utf8()..],
            None => return false,
        };
    }
    true
}

/// An organic molecule of two or more atoms, judged by its symbols and its ring numbers alone.
fn is_smiles(text: &str) -> bool {
    let has_brackets = text.contains('[');
    // Any atom may stand in brackets, with digits that are no ring numbers.
    let bare: String = text.split(['[', ']']).step_by(2).collect();
    let bare = bare.replace("Cl", "F").replace("Br", "F");
    let has_symbols_only = bare
        .chars()
        .all(|c| c.is_ascii_digit() || "BCNOPSFIbcnops()=#$:/\\.%@+-*".contains(c));
    let closes_rings = ('0'..='9').all(|ring| bare.matches(ring).count().is_multiple_of(2));
    let has_ring = bare.contains(|c: char| c.is_ascii_digit());
    let is_aromatic = bare.contains(char::is_lowercase);
    text.len() > 1
        && has_symbols_only
        && closes_rings
        && (has_ring || !is_aromatic)
        && (has_brackets || bare.contains(['C', 'c']))
}

/// Whether an `m` in the word after a number differs: milli or metre against mega or molar.
fn changes_a_unit(typed: &str, name: &str) -> bool {
    let unit = |text: &str| -> String {
        let after_number =
            text.trim_start_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
        if after_number.len() == text.len() {
            return String::new();
        }
        let word = after_number.split_whitespace().next().unwrap_or_default();
        word.chars()
            .filter(|c| is_prefixed(word) && "mM".contains(*c))
            .collect()
    };
    unit(typed) != unit(name)
}

#[test]
fn case_is_free_except_where_it_has_a_meaning() {
    for (typed, name) in [
        ("koh", "KOH"),
        ("NAOH", "NaOH"),
        ("xphos", "XPhos"),
        ("csf", "CsF"),
        ("co2", "CO2"),
        ("NO", "No"),
        ("on", "ON"),
        ("PH", "pH"),
        ("X", "x"),
        ("2-methf", "2-MeTHF"),
        ("10 Min", "10 min"),
    ] {
        assert!(is_recased(typed, name), "{typed} is {name}");
    }
    for (typed, name) in [
        ("C1CCCCC1", "c1ccccc1"),
        ("c1ccncc1", "C1CCNCC1"),
        ("cco", "CCO"),
        ("CLC1CCCCC1", "Clc1ccccc1"),
        ("[NH]1CCCC1", "[nH]1cccc1"),
        ("CO", "Co"),
        ("Co", "CO"),
        ("HF", "Hf"),
        ("NA", "Na"),
        ("5 MW", "5 mW"),
        ("2mm", "2mM"),
    ] {
        assert!(!is_recased(typed, name), "{typed} is not {name}");
    }
}

#[test]
fn a_sign_or_a_prefix_makes_another_column() {
    for (header, name) in [("-dG", "dG"), ("Na", "Na+"), ("P (MW)", "P_mW"), ("t", "T")] {
        assert!(is_other_quantity(header, name), "{header} is not {name}");
    }
    for (header, name) in [
        ("'-dG", "-dG"),
        ("FLOW_ML", "flow_mL"),
        ("time (Min)", "time_min"),
    ] {
        assert!(!is_other_quantity(header, name), "{header} is {name}");
    }
}
