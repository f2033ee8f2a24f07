//! What a benchmark's function is given: one point of the axes, on one device.

use std::cell::{Cell, RefCell, RefMut};

use super::expectation::{Answer, Expectation};
use super::timer::SampleTimer;
use crate::device::protocol::Transfer;
use crate::device::{self, Buffer, BufferScope, Device, Inputs, Stream, Tolerance};
use crate::model::axis::AxisValue;
use crate::model::declaration::OptionValue;
use crate::model::options::{Options, Settings};
use crate::model::space::Point;
use crate::model::{Error, Kind, Result, seconds};
use crate::results::{ColumnSource, Note, Row, Status, UserColumn};

/// What a candidate gets in each pass of a race.
pub const SCREEN_SAMPLES: u64 = 8;

/// How much of a measurement `exec` takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    Full,
    /// A search's first look: as `Screen`, but with one check, and one sample if a run takes longer
    /// than this.
    Trial {
        hopeless: f64,
    },
    /// A few cold samples, for the tuner.
    Screen,
    /// A short turn of one side under `--against`.
    Block,
    VerifyOnly,
}

impl Depth {
    /// Whether it is one of the few samples that a candidate gets before the finals.
    pub fn is_screening(self) -> bool {
        matches!(self, Self::Screen | Self::Trial { .. })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    SettingUp,
    Measuring,
    Measured,
}

pub struct Ended {
    pub row: Row,
    pub inputs: Inputs,
    pub lost_worker: bool,
    /// False after a failure that may pass with no change of source, such as memory running out.
    pub is_deterministic: bool,
}

pub struct State {
    pub benchmark_name: String,
    pub point: Point,
    /// `None` for a CPU-only benchmark.
    pub device: Option<Device>,
    pub(super) depth: Depth,
    /// In an earlier round or pass of the tuner, which the sanitizer has then seen.
    pub(super) has_passed: bool,
    pub(super) phase: Cell<Phase>,
    pub(super) timer: RefCell<Option<SampleTimer>>,
    /// Each buffer, and the copy that it is restored from.
    pub(super) restored: RefCell<Vec<(Buffer, Buffer)>>,
    pub(super) expectations: RefCell<Vec<Expectation>>,
    /// Kept, so that a script cannot give a wrong answer a time by catching the error.
    pub(super) exec_error: RefCell<Option<Error>>,
    options: RefCell<Options>,
    /// Both are `None` once the state has ended, though a script may still hold it.
    row: RefCell<Option<Row>>,
    scope: RefCell<Option<BufferScope>>,
}

impl State {
    pub fn begin(
        benchmark_name: &str,
        row: Row,
        device: Option<&Device>,
        options: &Options,
        depth: Depth,
        has_passed: bool,
    ) -> Self {
        Self {
            benchmark_name: benchmark_name.into(),
            point: row.point.clone(),
            device: device.cloned(),
            depth,
            has_passed,
            phase: Cell::new(Phase::SettingUp),
            timer: RefCell::default(),
            restored: RefCell::default(),
            expectations: RefCell::default(),
            exec_error: RefCell::default(),
            options: RefCell::new(options.clone()),
            row: RefCell::new(Some(row)),
            scope: RefCell::new(Some(BufferScope::enter(device))),
        }
    }

    pub(super) fn row(&self) -> Result<RefMut<'_, Row>> {
        RefMut::filter_map(self.row.borrow_mut(), Option::as_mut).map_err(|_| {
            error!(Usage, "this state has ended; use it only inside its benchmark's function")
        })
    }

    fn is_emulated(&self) -> bool {
        self.device.as_ref().is_some_and(|device| !device.id().is_gpu())
    }

    pub fn settings(&self) -> Result<Settings> {
        self.options.borrow().resolve(self.is_emulated())
    }

    /// The value in force.
    pub fn option(&self, name: &str) -> Result<Option<OptionValue>> {
        Ok(self.options.borrow().with_defaults(self.is_emulated())?.get(name))
    }

    /// The value that the user gave, if any.
    pub(super) fn given_option(&self, name: &str) -> Option<OptionValue> {
        self.options.borrow().get(name)
    }

    pub fn set_options(&self, layer: &Options) -> Result<()> {
        self.before_exec("an option")?;
        self.options.replace_with(|lower| layer.over(lower));
        self.settings().map(|settings| apply_launch_timeout(&settings))
    }

    pub fn skip(&self, reason: &str) -> Result<()> {
        let mut row = self.row()?;
        if !reason.is_empty() {
            (row.status, row.reason) = (Status::Skipped, Some(reason.into()));
        }
        Ok(())
    }

    pub fn skip_reason(&self) -> Result<Option<String>> {
        Ok(self.row()?.reason.clone())
    }

    /// Declares elements, or bytes read or written, for one run. `column` shows the amount too.
    pub fn add_count(&self, source: ColumnSource, amount: u64, column: Option<&str>) -> Result<()> {
        let mut row = self.row()?;
        let total = if source == ColumnSource::Elements {
            &mut row.workload.elements
        } else {
            &mut row.workload.bytes
        };
        *total = total.saturating_add(amount);
        drop(row);
        let shown = AxisValue::Int(amount.try_into().unwrap_or(i64::MAX));
        column
            .filter(|name| !name.is_empty())
            .map_or(Ok(()), |name| self.add_column(source, name, shown))
    }

    pub fn element_count(&self) -> Result<u64> {
        Ok(self.row()?.workload.elements)
    }

    pub fn set_element_count(&self, count: u64) -> Result<()> {
        self.row().map(|mut row| row.workload.elements = count)
    }

    pub fn add_flops(&self, count: f64) -> Result<()> {
        if !(0.0..1e100).contains(&count) {
            bail!(Value, "{count} is not a count of operations");
        }
        self.row().map(|mut row| row.workload.flops += count)
    }

    pub fn add_column(&self, source: ColumnSource, name: &str, value: AxisValue) -> Result<()> {
        let columns = &mut self.row()?.columns;
        columns.retain(|column| (column.source, &*column.name) != (source, name));
        columns.push(UserColumn { source, name: name.into(), value });
        Ok(())
    }

    pub(super) fn needs_device(&self, what: &str) -> Result<&Device> {
        self.device
            .as_ref()
            .ok_or_else(|| error!(Usage, "a CPU-only benchmark has no device, so no {what}"))
    }

    pub(super) fn before_exec(&self, what: &str) -> Result<()> {
        self.row()?;
        if self.phase.get() != Phase::SettingUp {
            bail!(Usage, "{what} must come before state:exec, which takes the whole measurement");
        }
        Ok(())
    }

    pub fn stream(&self) -> Result<Stream> {
        self.needs_device("stream").map(Stream::default_on)
    }

    pub fn set_stream(&self, stream: Stream) -> Result<()> {
        self.before_exec("set_stream")?;
        let device = self.needs_device("stream")?;
        if stream.device() != device {
            bail!(Usage, "this stream is on {}, and the state on {device}", stream.device());
        }
        self.scope.borrow().iter().for_each(|scope| scope.set_stream(stream.clone()));
        Ok(())
    }

    /// The buffer gets its present contents back, untimed, before every run.
    pub fn restore(&self, buffer: Buffer) -> Result<()> {
        self.before_exec("restore")?;
        buffer.check_usable_on(self.needs_device("restore")?)?;
        let copy = buffer.converted(buffer.element())?;
        self.restored.borrow_mut().push((buffer, copy));
        Ok(())
    }

    pub(super) fn restore_transfers(&self) -> Result<Vec<Transfer>> {
        self.restored.borrow().iter().map(|(buffer, copy)| buffer.transfer_from(copy)).collect()
    }

    pub fn expect(&self, buffer: Buffer, answer: Answer, tolerance: Tolerance) -> Result<()> {
        self.before_exec("expect")?;
        buffer.check_usable_on(self.needs_device("expect")?)?;
        let expectation = Expectation::new(buffer, answer, tolerance)?;
        self.expectations.borrow_mut().push(expectation);
        Ok(())
    }

    /// Ends the state, given how its function ended. Only Ctrl-C is an error here.
    pub fn end(&self, outcome: Result<()>) -> Result<Ended> {
        // A buffer from `setup` or `prepare` goes on to other states. One that was lost needs nothing.
        self.restored.take().iter().for_each(|(buffer, copy)| drop(buffer.copy_from(copy)));
        // A fault in work that was only queued belongs to this state, not to the next.
        let queued = self
            .device
            .iter()
            .filter(|device| device.is_running())
            .try_for_each(Device::synchronize);
        let (scope, mut row) = self.scope.take().zip(self.row.take()).expect("a state ends once");
        self.expectations.take();
        crate::os::interrupt::check()?;

        let hidden = self.exec_error.take().or_else(|| scope.loss());
        let mut failure = outcome.err().or(hidden).or(queued.err());
        if self.phase.get() == Phase::SettingUp && row.status == Status::Ok {
            failure.get_or_insert(error!(
                Usage,
                "the benchmark's function called neither state:exec nor state:skip"
            ));
        }
        let lost_worker = scope.loss().is_some();
        // A wrong answer or a crash must stand, as one that comes only at times could pass next time.
        let is_lasting = |error: &Error| match scope.loss() {
            Some(loss) => !loss.may_pass,
            None => {
                error.unsupported || matches!(error.kind, Kind::Value | Kind::Type | Kind::Usage)
            }
        };
        let is_deterministic = failure.as_ref().is_none_or(is_lasting);
        if let Some(error) = failure {
            row.status = if error.unsupported { Status::Skipped } else { Status::Failed };
            (row.unsupported, row.reason) = (error.unsupported, Some(error.to_string()));
        }
        if row.status != Status::Ok {
            (row.measured, row.notes) = (None, Vec::new());
        }
        let inputs = scope.take_inputs();
        self.complete(&mut row, &inputs);
        Ok(Ended { row, inputs, lost_worker, is_deterministic })
    }

    /// Adds what is known only when the benchmark's function has returned.
    fn complete(&self, row: &mut Row, inputs: &Inputs) {
        let peak =
            self.device.as_ref().map_or(0, |device| device.properties().peak_bandwidth) as f64;
        if peak > 0.0 && row.cold().is_some_and(|cold| row.workload.bytes as f64 > peak * cold.mean)
        {
            row.note(Note::AbovePeak);
        }
        if let Ok(settings) = self.settings() {
            (row.options, row.criterion) = ((&settings).into(), settings.criterion.name().into());
        }
        let compiled = inputs.kernels.iter().filter_map(|used| used.compiled.as_ref());
        row.compilers = compiled.map(|kernel| kernel.compiler.clone()).collect();
        row.compilers.extend(inputs.versions.iter().cloned());
        row.compilers.sort();
        row.compilers.dedup();
    }
}

pub fn apply_launch_timeout(settings: &Settings) {
    let is_on =
        settings.launch_timeout > 0.0 && !settings.profile && !super::warmup::launches_wait();
    device::set_launch_timeout(is_on.then(|| seconds::duration(settings.launch_timeout)));
}
