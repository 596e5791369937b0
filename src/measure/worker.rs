//! The process that talks to the driver.
//!
//! It reads modules from standard input, each as a count of words and the words, and answers each with one line of
//! JSON behind a mark: a driver may print on the same stream.

use std::io::{self, Read, Write};
use std::sync::mpsc;

use serde::Serialize;

use super::{DeviceInfo, Error, Vulkan, compile};
use crate::spirv;

/// What an answer's line starts with.
pub(super) const MARK: &str = "eggshade-answer ";

/// Opens a device as [`DeviceInfo::choose`] does, says which, and measures modules until standard input closes.
pub fn serve(wanted: Option<&str>) -> io::Result<()> {
    let (sender, modules) = mpsc::channel();
    // The parent may die while the driver hangs, so the end of input ends the process from a thread of its own.
    std::thread::spawn(move || {
        while read_module(&mut io::stdin().lock()).is_ok_and(|words| sender.send(words).is_ok()) {}
        std::process::exit(0)
    });
    let device = Vulkan::load().and_then(|vulkan| {
        let number = DeviceInfo::choose(&vulkan.devices()?, wanted)?;
        vulkan.open(number)
    });
    answer(&device.as_ref().map(|device| &device.info).map_err(Error::clone))?;
    let Ok(device) = device else { return Ok(()) };
    modules.iter().try_for_each(|words| answer(&compile::measure(&device, &words)))
}

fn answer(result: &Result<impl Serialize, Error>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(format!("\n{MARK}{}\n", serde_json::to_string(result)?).as_bytes())?;
    stdout.flush()
}

/// A module as the worker reads it.
pub(super) fn request(words: &[u32]) -> Vec<u8> {
    spirv::bytes_of(&[&[words.len() as u32], words].concat())
}

fn read_module(input: &mut impl Read) -> io::Result<Vec<u32>> {
    let mut word = || {
        let mut bytes = [0; size_of::<u32>()];
        input.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
    };
    (0..word()?).map(|_| word()).collect()
}
