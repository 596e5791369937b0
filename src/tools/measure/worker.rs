//! The process that talks to the driver.
//!
//! It reads modules from standard input, each as a count of words and the words, and answers each with one line of
//! JSON behind a mark: a driver may print on the same stream. A worker that runs shaders reads two modules at a time,
//! of which the second may be empty, and also names each step that it begins.

use std::io::{self, Read, Write};
use std::sync::mpsc;

use serde::Serialize;

use super::{DeviceInfo, Error, Purpose, Vulkan, Workload, compile, run};
use crate::front::spirv;

/// What an answer's line starts with.
pub(super) const MARK: &str = "eggshade-answer ";
/// What the line that names a step starts with.
pub(super) const STEP_MARK: &str = "eggshade-step ";

/// Opens a device as [`DeviceInfo::choose`] does, says which, and measures modules until standard input closes.
/// With a workload, it times them.
pub fn serve(wanted: Option<&str>, workload: Option<Workload>) -> io::Result<()> {
    let (sender, modules) = mpsc::channel();
    // The parent may die while the driver hangs, so the end of input ends the process from a thread of its own.
    std::thread::spawn(move || {
        while read_module(&mut io::stdin().lock()).is_ok_and(|words| sender.send(words).is_ok()) {}
        std::process::exit(0)
    });
    let purpose = if workload.is_some() { Purpose::Running } else { Purpose::Statistics };
    let device = Vulkan::load().and_then(|vulkan| {
        let number = DeviceInfo::choose(&vulkan.devices()?, wanted, purpose)?;
        vulkan.open(number, purpose)
    });
    say(MARK, &device.as_ref().map(|device| &device.info).map_err(Error::clone))?;
    let Ok(device) = device else { return Ok(()) };
    let Some(workload) = workload else {
        return modules.iter().try_for_each(|words| say(MARK, &compile::measure(&device, &words)));
    };
    while let (Ok(first), Ok(second)) = (modules.recv(), modules.recv()) {
        let modules: Vec<&[u32]> = [&*first, &*second].into_iter().filter(|words| !words.is_empty()).collect();
        // If the parent is gone, the answer fails too.
        say(MARK, &run::time(&device, &modules, workload, &|step| _ = say(STEP_MARK, &step)))?;
    }
    Ok(())
}

fn say(mark: &str, message: &impl Serialize) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(format!("\n{mark}{}\n", serde_json::to_string(message)?).as_bytes())?;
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
