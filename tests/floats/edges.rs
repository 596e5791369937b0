//! Where SPIR-V and NIR differ, a defined result stays defined.

use crate::glsl;

#[test]
fn a_masked_shift_count_keeps_its_mask() {
    let bench = glsl!("o = vec4(i << (j & 31), i >> (j & 31), uint(i) >> (j & 31), (i << 20) << 20);");
    bench.gives(&[("i", &[-8.0]), ("j", &[33.0])], &[-16.0, -4.0, 2147483648.0, 0.0]);
    bench.gives(&[("i", &[1.0]), ("j", &[31.0])], &[-2147483648.0, 0.0, 0.0, 0.0]);
    // The interpreter masks as NIR does, so only the text can show that the mask is still there.
    let Some(words) = crate::bench::compile("", "o.x = float(i << (j & 31));", "varied") else { return };
    let written = crate::bench::optimize(&words, &Default::default());
    assert_ne!(written, words);
    assert!(crate::common::disassemble(&written).is_none_or(|text| text.contains("OpBitwiseAnd")));
}

#[test]
fn bit_fields_of_no_bits_and_of_all_bits() {
    glsl!("o = vec4(bitfieldExtract(i, 0, 32), bitfieldExtract(i, j, k), bitfieldExtract(uint(i), 8, 0), bitfieldExtract(uint(i), 24, 8));")
        .gives(&[("i", &[-5.0]), ("j", &[0.0]), ("k", &[32.0])], &[-5.0, -5.0, 0.0, 255.0])
        .gives(&[("i", &[-5.0]), ("j", &[32.0]), ("k", &[0.0])], &[-5.0, 0.0, 0.0, 255.0]);
}

#[test]
fn a_division_stays_below_its_guard() {
    glsl!(
        "for (int n = 0; n < k; n++) { if (j != 0) o.x += float(i / j); if (abs(a) < 1e9) o.y += float(int(a)); }
         if (j != 0) o.z = float(i % j);
         o.w = b != 0.0 ? c / b : 0.0;"
    )
    .gives(&[("i", &[7.0]), ("j", &[0.0]), ("k", &[2.0]), ("a", &[1e20]), ("b", &[0.0])], &[1.0, 1.0, 1.0, 0.0])
    .gives(&[("i", &[7.0]), ("j", &[2.0]), ("k", &[2.0]), ("a", &[2.5])], &[7.0, 5.0, 1.0]);
}
