//! Shifts, masks and narrowing conversions become extracts, for each byte, word, sign and width.
#![cfg(feature = "cli")]

mod common;

fn optimized(expression: &str, flags: &[&str]) -> String {
    common::eggshade(&[&["expr", expression], flags].concat()).ok().text().trim().to_owned()
}

/// Each spelling of one part of `a`, with the extract that it should become.
fn family() -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (a, width) in [("a@16", 16), ("a", 32), ("a@64", 64)] {
        for size in [8, 16].into_iter().filter(|&size| size < width) {
            for index in 1..width / size {
                let (offset, mask) = (index * size, (1 << size) - 1);
                let [unsigned, signed] = ["u", "i"].map(|sign| format!("(extract_{sign}{size} {a} {index})"));
                let at_top = format!("(ishl {a} {})", width - size - offset);
                pairs.extend([
                    (format!("(iand (ushr {a} {offset}) {mask})"), unsigned.clone()),
                    (format!("(ishr {at_top} {})", width - size), signed.clone()),
                    (format!("(u2u{size} (ushr {a} {offset}))"), format!("(u2u{size} {unsigned})")),
                    (format!("(i2i{width} (u2u{size} {unsigned}))"), signed),
                ]);
            }
        }
    }
    pairs
}

#[test]
fn every_part_becomes_an_extract() {
    for (expression, expected) in family() {
        assert_eq!(optimized(&expression, &[]), expected, "{expression}");
    }
}

#[test]
fn the_conversions_left_by_8_bit_lowering_vanish() {
    for (expression, expected) in [
        ("(u2u8 (extract_u16 a 1))", "(u2u8 (extract_u8 a 2))"),
        ("(i2i16 (u2u8 (extract_u8 a b)))", "(i2i16 (extract_i8 a b))"),
        ("(u2u16 (u2u8 (extract_u8 a b)))", "(u2u16 (extract_u8 a b))"),
    ] {
        assert_eq!(optimized(expression, &[]), expected);
    }
}

#[test]
fn no_extract_is_made_where_there_is_none_to_be_had() {
    for (expression, flags) in [
        ("(u2u8 (ushr a@8 8))", &[][..]),
        ("(iand (ushr a 8) 255)", &["--disable", "extracts"]),
        ("(iand (ushr a 8) 255)", &["--target", "hsw"]),
        ("(extract_i8 a 1)", &["--target", "hsw"]),
    ] {
        let result = optimized(expression, flags);
        assert!(!result.contains("(extract_"), "{expression} with {flags:?} is {result}");
    }
}
