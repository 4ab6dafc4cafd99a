use super::*;

fn yields(text: &str) -> Result<Vec<Option<f64>>> {
    let mut table = Table::parse(text, &["base", "yield_pct"])?;
    let columns = table.columns(&["base", "yield_pct"])?;
    table.take_units(&columns[1..], |row| row.cell(columns[0]).len() == 1);
    table.settle_decimal(None, &columns);
    let numbers = table.numbers(columns[1]);
    table.rows.iter().map(|row| numbers.value(row)).collect()
}

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    for text in [
        "base,yield_pct\na,85\nb,1234.5\nc,\n",
        "Screen 7, March\r\n\r\nYield pct;BASE;note;\r\n85%;a;\"x;y\";\r\n;;;\r\n1.234,5;b\r\n;c\r\n",
        "sep=\t\nbase\tyield_pct\na\t 85 \nbase\tyield_pct\nb\t1 234,50\nc\n",
        "base|yield_pct\ra|8.5E1\rb|1,234.5\rc|",
        "base,yield_pct\nname,[%]\na,85\nb,1234.5\nc,PENDING\n",
        "base,yield_pct,\na,85,\nbase,yield_pct,notes\n,%,\nb,1234.5,new lot\nc,NaN,\n",
        "base,yield_pct\na,85\nnotes,Yield pct,base\nnew lot,1234.5,b\n,NA,c\n",
    ] {
        assert_eq!(
            yields(text).unwrap(),
            [Some(85.0), Some(1234.5), None],
            "{text}"
        );
    }
}

#[test]
fn the_rest_of_the_file_decides_between_two_readings() {
    assert_eq!(
        yields("base;yield_pct\na;1,234\nb;0,5").unwrap()[0],
        Some(1.234)
    );
    assert_eq!(
        yields("base;yield_pct\n0.5;1,234").unwrap()[0],
        Some(1234.0)
    );
    assert_eq!(yields("base,yield_pct\na,1.234").unwrap()[0], Some(1.234));
}

#[test]
fn a_doubtful_cell_is_named_and_never_guessed() {
    for (text, message) in [
        (
            "base,yield_pct\r\n\r\na,≥90%",
            "row 3, column `yield_pct`: `≥90%` is not a number",
        ),
        ("base,yield_pct\na,n.d.", "`n.d.` is not a number"),
        ("base,yield_pct\na,inf", "`inf` is not a number"),
        (
            "base,yield_pct\na,12.345\nb,\"3,4\"",
            "could be 12.345 or 12345",
        ),
        (
            "base;yield_pct;vials\na;1.234;3,4",
            "could be 1.234 or 1234",
        ),
        ("base;yield_pct\na;1.234", "could be 1.234 or 1234"),
        ("base,yield_pct\na,85%\nb,0.9", "could be 0.9% or 90%"),
        ("base,yield_pct\na,85,5", "row 2 has 3 cells"),
        ("base,yield_pct,yield_pct\na,1,2", "could both be"),
        ("1,2\n3,4", "no header row"),
    ] {
        let error = yields(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn any_text_gives_finite_numbers_or_an_error() {
    let samples = [
        "Title\r\n\r\nbase;yield_pct;note\r\na;1.234,5;\"x\r\ny\"\r\nb;85%\r\n",
        "\u{FEFF}base,yield_pct\na,-1e-3\n\"b\",\"1,5\"\n",
    ];
    crate::fuzz::mutations(&samples, |text| {
        assert!(
            yields(text)
                .unwrap_or_default()
                .into_iter()
                .flatten()
                .all(f64::is_finite)
        )
    });
}

#[test]
fn a_stray_quote_is_refused_and_a_note_of_two_lines_is_not() {
    for rest in ["2,4\n", "2,4,ok\n3,5,\"6 inch\n4,6,ok\n"] {
        let error = Table::parse(&format!("x,y,note\n1,3,\"5 inch\n{rest}"), &["x"])
            .err()
            .unwrap();
        assert!(error.to_string().contains("a quote in row 2"), "{error}");
    }
    assert_eq!(
        Table::parse("x,y,note\n1,3,\"a\nb, 2\"\n2,4,\"c\nd\"\n", &["x"])
            .unwrap()
            .rows
            .len(),
        2
    );
}

#[test]
fn a_column_that_is_not_read_has_no_say_in_the_decimal_mark() {
    let text = "base,yield_pct,vials\na,12.345,\"3,4\"";
    assert_eq!(yields(text).unwrap(), [Some(12.345)]);
}

#[test]
fn no_column_serves_two_names() {
    let find = |header: &str, names: &[&str]| Table::parse(header, names).unwrap().find(names);
    assert_eq!(find("t,y", &["T", "t"]).unwrap(), [None, Some(0)]);
    assert_eq!(find("(t),[T]", &["T", "t"]).unwrap(), [Some(1), Some(0)]);
    assert_eq!(
        find("x_1,Y", &["x1", "x_1", "y"]).unwrap(),
        [None, Some(0), Some(1)]
    );
    assert_eq!(find("Co,y", &["CO"]).unwrap(), [None]);
    let error = find("X 1", &["x1", "x_1"]).unwrap_err().to_string();
    assert!(error.contains("could be `x1` or `x_1`"), "{error}");
}

#[test]
fn rows_above_the_fittest_header_are_read_or_reported() {
    let names = ["x", "y", "z"];
    let table = Table::parse("x,y\n1,2\nx,y,z\n3,4,5\n", &names).unwrap();
    assert_eq!(
        table.rows.iter().map(|row| row.cell(2)).collect::<Vec<_>>(),
        ["", "5"]
    );
    let table = Table::parse("Screen 7\n1,2,3\nx,y,z\n3,4,5\n", &names).unwrap();
    assert_eq!((table.rows.len(), table.strays), (1, vec![2]));
}
