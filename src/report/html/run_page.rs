//! The page of a run. It goes by way of the run's JSON, so that it is the one that `report` makes.

use std::io::{self, BufReader, BufWriter, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::results::BenchmarkResult;
use crate::store::nvbench;
use crate::store::nvbench::read::{Benchmark, ResultFile};

pub struct RunPage {
    json: nvbench::Writer,
    file: ResultFile,
}

impl RunPage {
    pub fn of(results: &[&BenchmarkResult]) -> io::Result<Self> {
        let json = nvbench::Writer::of(results, None);
        let mut file: ResultFile = read_back(&json.document(results))?;
        file.resolve().map_err(io::Error::other)?;
        Ok(Self { json, file })
    }

    /// `more` must bring no new device.
    pub fn add(&mut self, more: &[&BenchmarkResult]) -> io::Result<()> {
        for mut benchmark in read_back::<Vec<Benchmark>>(&self.json.benchmarks(more))? {
            benchmark.resolve(&self.file.devices).map_err(io::Error::other)?;
            self.file.benchmarks.push(benchmark);
        }
        Ok(())
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        super::write(std::slice::from_ref(&self.file), None, out)
    }
}

/// Through a pipe, as the text can take gigabytes.
fn read_back<T: DeserializeOwned + Send + 'static>(value: &impl Serialize) -> io::Result<T> {
    let (reader, writer) = io::pipe()?;
    let reading = std::thread::spawn(|| serde_json::from_reader(BufReader::new(reader)));
    let written = serde_json::to_writer(BufWriter::new(writer), value);
    let read = reading.join().map_err(|_| io::Error::other("reading it back failed"))??;
    Ok(written.map(|()| read)?)
}
