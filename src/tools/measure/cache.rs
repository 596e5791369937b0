//! Reports kept on disk, by the device and the module's content.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

use super::{DeviceInfo, Error, Measurement};
use crate::diagnostic::naming;

/// A directory of earlier reports. It does not know of driver settings in the environment.
#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
}

impl Cache {
    /// Uses this directory, making it if need be.
    pub fn open(directory: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&directory).map_err(|error| naming(&directory, &error))?;
        Ok(Self { directory })
    }

    pub(super) fn get_or_measure(
        &self,
        device: &DeviceInfo,
        words: &[u32],
        measure: impl FnOnce() -> Result<Vec<Measurement>, Error>,
    ) -> Result<Vec<Measurement>, Error> {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), &device.name, &device.driver, words).hash(&mut hasher);
        let path = self.directory.join(format!("{:016x}.json", hasher.finish()));
        // A file that was cut short does not parse, and is measured again.
        if let Some(kept) = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(kept);
        }
        let measurements = measure()?;
        // A report that cannot be kept is still good.
        serde_json::to_vec(&measurements).map(|json| fs::write(path, json)).ok();
        Ok(measurements)
    }
}
