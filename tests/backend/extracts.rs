//! Byte and word extracts.

use super::*;

/// Applies `steps` in turn to an input of `bits` bits. Each is a result size, a name and maybe a constant.
fn chain(bits: u8, steps: &[(u8, &str, Option<u64>)]) -> String {
    let mut text = format!("{bits} %v0 = @load_input () (base=0)\n");
    for (index, &(size, op, constant)) in steps.iter().enumerate() {
        let constant_size = if op.contains("sh") { 32 } else { size };
        text.extend(constant.map(|value| format!("{constant_size} %c{index} = load_const ({value:#x})\n")));
        let second = constant.map_or(String::new(), |_| format!(", %c{index}"));
        text += &format!("{size} %v{} = {op} %v{index}{second}\n", index + 1);
    }
    text + &format!("@store_output (%v{})\n", steps.len())
}

#[track_caller]
fn assert_code(snippet: &str, expected: &str) {
    assert_eq!(arithmetic(&listing(snippet, &target("icl"))), [expected], "from\n{snippet}");
}

#[test]
fn a_narrowed_word_or_shift_is_a_byte_read() {
    for bits in [32, 64] {
        assert_code(&chain(bits, &[(bits, "extract_u16", Some(1)), (8, "u2u8", None)]), "u2u8 r1, r0.u8[2]");
    }
    for bits in [16, 32, 64] {
        for byte in 1..u64::from(bits / 8) {
            let snippet = chain(bits, &[(bits, "ushr", Some(8 * byte)), (8, "u2u8", None)]);
            assert_code(&snippet, &format!("u2u8 r1, r0.u8[{byte}]"));
        }
    }
}

#[test]
fn a_trip_through_eight_bits_vanishes() {
    for byte in 1..4 {
        for (widen, read) in [("i2i16", "i8"), ("u2u16", "u8")] {
            let snippet = chain(32, &[(32, "extract_u8", Some(byte)), (8, "u2u8", None), (16, widen, None)]);
            assert_code(&snippet, &format!("{widen} r1, r0.{read}[{byte}]"));
        }
    }
}

#[test]
fn shifts_and_masks_become_extracts() {
    assert_code(&chain(32, &[(32, "ushr", Some(8)), (32, "iand", Some(0xff))]), "extract_u8 r1, r0, 1");
    assert_code(&chain(32, &[(32, "ishl", Some(8)), (32, "ishr", Some(24))]), "extract_i8 r1, r0, 2");
    assert_code(&chain(32, &[(32, "ishl", Some(16)), (32, "ishr", Some(16))]), "extract_i16 r1, r0, 0");
    assert_code(&chain(32, &[(32, "ushr", Some(16)), (32, "u2f32", None)]), "u2f32 r1, r0.u16[1]");
}

#[test]
fn spirv_fields_are_read_by_their_conversion() {
    let cases = [
        ("float((n.x >> 8) & 0xffu)", ".u8[1]"),
        ("float(bitfieldExtract(n.x, 16, 8))", ".u8[2]"),
        ("float(bitfieldExtract(int(n.x), 16, 16))", ".i16[1]"),
        ("float(int16_t(int8_t(n.x >> 16)))", ".i8[2]"),
    ];
    for (glsl, read) in cases {
        let Some(module) = spirv(&format!("o.x = {glsl};")) else { return };
        let text = listing(module, &target("icl"));
        assert!(text.contains(read) && arithmetic(&text).len() == 1, "{glsl}:\n{text}");
    }
}

#[test]
fn vec4_never_gets_an_extract() {
    let snippets = [
        chain(32, &[(32, "ushr", Some(8)), (32, "iand", Some(0xff)), (32, "u2f32", None)]),
        chain(32, &[(32, "extract_i8", Some(1)), (32, "i2f32", None)]),
        chain(32, &[(32, "extract_u16", Some(1))]),
    ];
    for source in snippets.map(String::into_bytes).into_iter().chain(spirv("o = vec4((n >> 8) & 0xffu);")) {
        let text = listing(source, &target("hsw"));
        assert!(!text.contains("extract_") && !text.contains('['), "{text}");
    }
}

#[test]
fn extracts_can_be_switched_off() {
    let snippet = chain(32, &[(32, "ushr", Some(8)), (32, "iand", Some(0xff)), (32, "u2f32", None)]);
    assert_code(&snippet, "u2f32 r1, r0.u8[1]");
    let text = listing(snippet, &without(Pass::Extracts, target("icl")));
    assert!(!text.contains("u8") && arithmetic(&text).len() > 1, "{text}");
}
