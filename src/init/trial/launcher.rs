//! Launching a plan once on the `cpu` device, as a run of the spec would.

use std::time::{Duration, Instant};

use crate::compile::KernelSpec;
use crate::device::Callable;
use crate::device::{
    self, Buffer, BufferScope, Device, DeviceKind, Fill, Kernel, LaunchConfig, StructField,
    pack_struct,
};
use crate::init::formula::{Formula, Point};
use crate::init::plan::{Argument, Extent, Plan};
use crate::model::element::{ElementType, Number};
use crate::model::{Error, Kind, Overrun, Result};

/// A launch that takes longer is too slow to start from.
pub const MAX_TIME: Duration = Duration::from_secs(1);
/// An access this many bytes before a buffer has leapt over the guard behind another.
const FAR_BEFORE: i64 = -(1 << 20);

/// The count of each of a plan's buffers, and last the bytes of dynamic shared memory.
pub type Counts = Vec<i64>;

pub enum Failure {
    /// The kernel needs at least `count` at this position of the counts.
    TooSmall {
        position: usize,
        count: i64,
        error: Error,
    },
    TooSlow(Error),
    /// It needs more than the device has, or than a benchmark to start from should.
    TooLarge(Error),
    Other(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        match self {
            Self::TooSmall { error, .. }
            | Self::TooSlow(error)
            | Self::TooLarge(error)
            | Self::Other(error) => error,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.overrun.as_deref() {
            Some(Overrun::Buffer { offset: ..FAR_BEFORE, .. }) => Self::TooLarge(error),
            _ if error.unsupported => Self::TooLarge(error),
            _ if error.kind == Kind::Timeout => Self::TooSlow(error),
            _ => Self::Other(error),
        }
    }
}

pub struct TrialRunner {
    device: Device,
    kernel: Kernel,
}

pub fn value(formula: &Formula, point: Point) -> Result<u64> {
    let value = formula.at(point).and_then(|value| value.try_into().ok());
    value.ok_or_else(|| error!(Value, "{formula} is no count where N is {}", point.size))
}

impl TrialRunner {
    pub fn new(spec: &KernelSpec) -> Result<Self> {
        let device = device::by_index(DeviceKind::Cpu, 0)?;
        device::choose(Some(device.clone()));
        device::discard_kernel_output();
        device::set_launch_timeout(Some(MAX_TIME));
        // The first fill waits for a compiler, which must not use up the trial's time.
        Buffer::allocate(&device, ElementType::F32, 1)?.fill(&Fill::default())?;
        Ok(Self { kernel: Kernel::new(spec.clone())?, device })
    }

    /// Returns how long the launch took, with the sanitizer's part of it.
    pub fn launch(
        &self,
        plan: &Plan,
        point: Point,
        counts: &Counts,
        sanitize: bool,
    ) -> Result<Duration, Failure> {
        // A scope frees the buffers, and gives them the random data that a state's would have.
        let _scope = BufferScope::enter(Some(&self.device));
        let mut buffers = Vec::new();
        for (planned, &count) in plan.buffers.iter().zip(counts) {
            let buffer = Buffer::allocate(&self.device, planned.element, count as u64)?;
            buffer.fill(&if planned.is_zeroed {
                Fill::Value(Number::Int(0))
            } else {
                Fill::default()
            })?;
            buffers.push(buffer);
        }
        let addresses = buffers.iter().map(Buffer::address).collect::<Result<Vec<_>>>()?;
        let sides = |extent: &Extent| {
            extent.sides.iter().map(|side| value(side, point)).collect::<Result<_>>()
        };
        let config = LaunchConfig {
            grid: sides(&plan.geometry.grid)?,
            block: sides(&plan.geometry.block)?,
            shared_bytes: counts[buffers.len()] as u64,
            ..LaunchConfig::default()
        };
        let arguments = plan.arguments.iter().map(|each| argument(each, point, &buffers));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.device.synchronize()?;
        let start = Instant::now();
        let outcome = self.device.sanitized(sanitize, || {
            match plan.is_call {
                true => Callable::Compiled(self.kernel.clone()).call(&arguments)?,
                false => self.kernel.launch(&config, &arguments)?,
            }
            self.device.synchronize()
        });
        outcome.map(|()| start.elapsed()).map_err(|error| {
            let missed = error.overrun.as_deref().and_then(|overrun| match *overrun {
                Overrun::DynamicShared { offset } => Some((buffers.len(), offset)),
                Overrun::Buffer { address, offset } => {
                    let position = addresses.iter().position(|&start| start == address)?;
                    Some((
                        position,
                        offset.div_euclid(plan.buffers[position].element.size() as i64),
                    ))
                }
            });
            match missed {
                Some((position, index @ 0..)) => {
                    Failure::TooSmall { position, count: index + 1, error }
                }
                _ => error.into(),
            }
        })
    }
}

fn argument(planned: &Argument, point: Point, buffers: &[Buffer]) -> Result<device::Argument> {
    use device::Argument as Made;
    Ok(match planned {
        Argument::Whole(formula) => Made::Number(Number::Int(value(formula, point)?.into())),
        Argument::Float(value) => Made::Number(Number::Float(*value)),
        Argument::Bool(value) => Made::Bool(*value),
        Argument::Buffer(position) => Made::Buffer(buffers[*position].clone()),
        Argument::Lanes(lanes) => Made::List(vec![Made::Number(Number::Int(1)); *lanes].into()),
        Argument::Members(members) => {
            let member =
                |(name, value): &(String, _)| Ok((name.clone(), argument(value, point, buffers)?));
            Made::Members(members.iter().map(member).collect::<Result<_>>()?)
        }
        Argument::Zeros(bytes) => {
            pack_struct(vec![StructField::Numbers(ElementType::U8, vec![Number::Int(0); *bytes])])?
        }
    })
}
