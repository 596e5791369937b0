//! Worker processes, started as threads need them and replaced when one dies.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::worker::{self, MARK, STEP_MARK};
use super::{Cache, DeviceInfo, Error, Measurement, Step, Timing};

/// Time to open a device, which can mean waking a GPU. It is apart from the time limit, which may be set very low.
const START_LIMIT: Duration = Duration::from_secs(60);

/// A device behind worker processes. Any number of threads can measure at once.
pub struct Pool {
    command: Box<dyn Fn() -> Command + Send + Sync>,
    time_limit: Duration,
    cache: Option<Cache>,
    device: DeviceInfo,
    idle: Mutex<Vec<Worker>>,
    /// Held while shaders run, so that they have the device to themselves.
    running: Mutex<()>,
}

impl Pool {
    /// Starts the first worker. `command` makes a process that calls [`serve`](super::serve); one that takes longer
    /// than `time_limit` over a module, or over one step of timing it, is killed.
    pub fn start(
        command: impl Fn() -> Command + Send + Sync + 'static,
        time_limit: Duration,
        cache: Option<Cache>,
    ) -> Result<Self, Error> {
        let (worker, device) = Worker::start(command())?;
        Ok(Self {
            command: Box::new(command),
            time_limit,
            cache,
            device,
            idle: Mutex::new(vec![worker]),
            running: Mutex::new(()),
        })
    }

    /// The device that the workers opened.
    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    /// The driver's report on each vertex, fragment and compute entry point of a module.
    pub fn measure(&self, words: &[u32]) -> Result<Vec<Measurement>, Error> {
        match &self.cache {
            Some(cache) => cache.get_or_measure(&self.device, words, || self.ask(words)),
            None => self.ask(words),
        }
    }

    /// Runs each entry point of a module, in turns with its namesake in `other`. The workers must have been given a
    /// [`Workload`](super::Workload).
    pub fn time(&self, words: &[u32], other: Option<&[u32]>) -> Result<Vec<Timing>, Error> {
        let _alone = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let mut worker = self.given(&[words, other.unwrap_or_default()])?;
        match (worker.answer(self.time_limit).flatten(), worker.step.take()) {
            // The device may be lost, so the worker is not used again.
            (Err(error), Some(step)) => Err(Error::During(step, error.into())),
            (Err(error), None) => Err(error),
            (timings, _) => {
                self.idle().push(worker);
                timings
            }
        }
    }

    fn ask(&self, words: &[u32]) -> Result<Vec<Measurement>, Error> {
        let mut worker = self.given(&[words])?;
        let answer = worker.answer(self.time_limit)?;
        self.idle().push(worker);
        answer
    }

    /// A worker that has been sent these modules.
    fn given(&self, modules: &[&[u32]]) -> Result<Worker, Error> {
        let idle = self.idle().pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker::start((self.command)())?.0,
        };
        if let Some(input) = &mut worker.process.stdin {
            // A failure here means that the worker died, and its missing answer says how.
            modules.iter().try_for_each(|words| input.write_all(&worker::request(words))).ok();
        }
        Ok(worker)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Worker {
    process: Child,
    /// All that it prints, on either stream.
    lines: Receiver<String>,
    /// The last one that it named.
    step: Option<Step>,
}

impl Worker {
    fn start(command: Command) -> Result<(Self, DeviceInfo), Error> {
        let mut worker =
            Self::spawn(command).map_err(|error| Error::NoVulkan(format!("no worker process: {error}")))?;
        let device = worker.answer(START_LIMIT)??;
        Ok((worker, device))
    }

    fn spawn(mut command: Command) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let process = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self { process, lines, step: None })
    }

    /// Its next answer. Each step has the whole limit. After an error it is of no more use.
    fn answer<T: DeserializeOwned>(&mut self, limit: Duration) -> Result<Result<T, Error>, Error> {
        let mut started = Instant::now();
        let mut last_words = String::new();
        loop {
            let left = limit.checked_sub(started.elapsed()).ok_or(Error::Hung(limit))?;
            match self.lines.recv_timeout(left) {
                Ok(line) => match line.strip_prefix(MARK) {
                    Some(json) => return serde_json::from_str(json).map_err(|error| Error::Crashed(error.to_string())),
                    None if line.starts_with(STEP_MARK) => {
                        (self.step, started) = (serde_json::from_str(&line[STEP_MARK.len()..]).ok(), Instant::now());
                    }
                    None if line.trim().is_empty() => {}
                    None => last_words = format!(", after printing: {}", line.trim()),
                },
                Err(RecvTimeoutError::Timeout) => return Err(Error::Hung(limit)),
                Err(RecvTimeoutError::Disconnected) => {
                    let status =
                        self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
                    return Err(Error::Crashed(status + &last_words));
                }
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It may have ended already.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
