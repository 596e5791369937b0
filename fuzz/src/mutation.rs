//! Mutations that keep an input's outer form, so that most runs get past the first checks.

use eggshade::internals::front::spirv;
use eggshade::internals::ir::interpret::Random;

const HEADER_WORDS: usize = 5;

/// Changes one instruction of a module, or one word or line of a text. `None` if the change that was drawn does not fit.
pub fn mutate(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut random = Random::keyed(&[seed.into()]);
    match spirv::words_of(bytes) {
        Ok(words) => mutate_module(&words, &mut random),
        Err(_) => mutate_text(bytes, &mut random),
    }
}

fn mutate_module(words: &[u32], random: &mut Random) -> Option<Vec<u8>> {
    let mut list: Vec<Vec<u32>> = spirv::instructions(words).map(|inst| inst.words.to_vec()).collect();
    let (at, other) = (index(&list, random)?, index(&list, random)?);
    let (operand, donor) = (index(&list[at], random)?, list[other].clone());
    match random.below(10) {
        0 | 1 => rearrange(&mut list, at, other, random),
        2 => list[at].insert(operand + 1, donor[index(&donor, random)?]),
        3 if operand > 0 => _ = list[at].remove(operand),
        // Neighbouring ids are often of one kind, and so are neighbouring opcodes.
        4..=6 => list[at][operand] = list[at][operand].wrapping_add(random.below(9) as u32).wrapping_sub(4),
        _ => list[at][operand] = *donor.get(operand)?,
    }
    for inst in &mut list {
        inst[0] = inst[0] & 0xffff | (inst.len() as u32) << 16;
    }
    Some(spirv::bytes_of(&[&words[..HEADER_WORDS], &list.concat()].concat()))
}

fn mutate_text(text: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let by_lines = random.one_in(3);
    let mut parts: Vec<&[u8]> = text.split_inclusive(|&byte| byte == b'\n' || (!by_lines && byte == b' ')).collect();
    let (at, other) = (index(&parts, random)?, index(&parts, random)?);
    // A part that starts alike is likely to fit in the same place.
    match parts[other..].iter().find(|part| part[0] == parts[at][0] && random.one_in(2)) {
        Some(&alike) if !random.one_in(4) => parts[at] = alike,
        _ => rearrange(&mut parts, at, other, random),
    }
    Some(parts.concat())
}

fn rearrange<T: Clone>(list: &mut Vec<T>, at: usize, other: usize, random: &mut Random) {
    match random.below(4) {
        0 => _ = list.remove(at),
        1 => list.insert(at, list[other].clone()),
        2 => list[at] = list[other].clone(),
        _ => list.swap(at, other),
    }
}

fn index<T>(list: &[T], random: &mut Random) -> Option<usize> {
    (!list.is_empty()).then(|| random.below(list.len()))
}
