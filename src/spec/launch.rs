//! `[[bench.launch]]` and `[[bench.reference]]`

use std::collections::BTreeMap;

use super::argument::{Argument, ArgumentPlan};
use super::buffer::BufferPlan;
use super::form::{At, Named};
use super::formula::{Bindings, Formula};
use super::kernel::KernelKeys;
use super::source::Location;
use super::text::Text;
use crate::compile::{CompiledKernel, KernelSpec};
use crate::device::{self, Buffer, Kernel, LaunchConfig, Variable};
use crate::lua::expression::BufferName;
use crate::model::element::ElementType;
use crate::model::{Error, Result, suggest};

table! {
    pub struct LaunchTable {
        /// The kernel's name, as in "ns::gemm<float, {{ Tile }}>" [default: the only one]
        kernel: Option<Text>,
        /// Blocks in the grid: a number, or a list of up to three
        grid: At<Vec<Formula>>,
        /// Threads in a block: a number, or a list of up to three
        block: At<Vec<Formula>>,
        /// Bytes of dynamic shared memory
        shared: Option<Formula>,
        /// Blocks in a cluster: a number, or a list of up to three
        cluster: Option<At<Vec<Formula>>>,
        /// Launch so that the whole grid can synchronize
        cooperative: bool,
        /// Numbers, expressions and buffers' names. "x:slice(offset, count)" is a part of a buffer, "nil" a null pointer, a list a vector, and { struct = { n = "N" } } a struct
        args: Option<At<Vec<At<Argument>>>>,
        /// For each __constant__ or __device__ variable, the buffer to copy into it, or its value as in `args`
        constants: Named<Argument>,
        /// The launch belongs only to the states in which these conditions hold
        pub r#where: Vec<Formula>,
        ..compiling: KernelKeys,
    }
}

/// A launch in one state.
pub struct LaunchPlan {
    pub kernel: At<KernelSpec>,
    config: LaunchConfig,
    arguments: At<Vec<At<ArgumentPlan>>>,
    /// Each variable, and its value.
    constants: Vec<At<(String, ArgumentPlan)>>,
    /// The type of each of the state's buffers.
    buffers: Vec<Option<ElementType>>,
    pub place: Location,
}

/// What a launch takes from its benchmark.
pub struct Surroundings<'a> {
    pub compiling: &'a KernelKeys,
    pub defines: BTreeMap<String, String>,
    pub scope: &'a Bindings,
    pub buffers: &'a [BufferPlan],
}

impl At<LaunchTable> {
    pub fn plan(&self, around: &Surroundings<'_>) -> Result<LaunchPlan> {
        let scope = around.scope;
        let spec = || self.compiling.spec(around.compiling, around.defines.clone(), scope);
        let name = self.kernel.as_ref().map(|name| name.fill(scope)).transpose()?;
        let arguments =
            self.args.iter().flat_map(|args| args.iter()).map(|argument| {
                Ok(At { value: argument.plan(scope)?, place: argument.place.clone() })
            });
        let constants = self.constants.0.iter().map(|(symbol, value)| {
            let value = (symbol.value.clone(), value.plan(scope)?);
            Ok(At { value, place: symbol.place.clone() })
        });
        Ok(LaunchPlan {
            config: self.config(scope)?,
            arguments: At {
                value: arguments.collect::<Result<_>>()?,
                place: self.args.as_ref().map_or(&self.place, |args| &args.place).clone(),
            },
            constants: constants.collect::<Result<_>>()?,
            buffers: around.buffers.iter().map(|buffer| buffer.element).collect(),
            kernel: At {
                value: KernelSpec { name, ..self.place.blaming(spec)? },
                place: self.kernel.as_ref().map_or(&self.place, |name| &name.place).clone(),
            },
            place: self.place.clone(),
        })
    }

    fn config(&self, scope: &Bindings) -> Result<LaunchConfig> {
        Ok(LaunchConfig {
            grid: sizes(&self.grid, scope)?,
            block: sizes(&self.block, scope)?,
            shared_bytes: self.shared.as_ref().map_or(Ok(0), |bytes| bytes.count(scope))?,
            cluster: self.cluster.as_ref().map(|cluster| sizes(cluster, scope)).transpose()?,
            cooperative: self.cooperative,
            stream: None,
        })
    }
}

fn sizes(given: &At<Vec<Formula>>, scope: &Bindings) -> Result<Vec<u64>> {
    if !(1..=3).contains(&given.len()) {
        return Err(given.blame(error!(Value, "expected one to three sizes, got {}", given.len())));
    }
    let size = |formula: &Formula| match formula.count(scope)? {
        0 => Err(formula.place.blame(error!(Value, "this size is 0; round up with cdiv(a, b)"))),
        size => Ok(size),
    };
    given.iter().map(size).collect()
}

impl LaunchPlan {
    pub fn start_compiling(&self) -> Result<Kernel> {
        self.kernel.place.blaming(|| Kernel::new(self.kernel.value.clone()))
    }

    /// Holds the arguments against the kernel's signature, and the constants against its variables.
    pub fn check<'a>(
        &self,
        compiled: Result<&'a CompiledKernel, &Error>,
    ) -> Result<&'a CompiledKernel> {
        let kernel = compiled.map_err(|error| self.kernel.blame(error.clone()))?;
        let (name, wanted, given) = (&kernel.name, kernel.parameters.len(), self.arguments.len());
        if wanted != given {
            let signature = kernel.signature();
            return Err(self.arguments.blame(error!(
                Type,
                "{name} takes {wanted} arguments ({signature}), and 'args' has {given}"
            )));
        }
        let device = device::current()?;
        let planned =
            |name: BufferName| Ok(device::Argument::PlannedBuffer(self.buffers[name.position]));
        for (number, (argument, parameter)) in
            (1..).zip(self.arguments.iter().zip(&kernel.parameters))
        {
            let encode = |()| argument.make(&planned)?.encode(parameter, &device);
            argument.check(parameter).and_then(encode).map_err(|error| {
                argument.blame(error.context(format!("{name}: argument {number} ({parameter})")))
            })?;
        }
        for At { value: (symbol, value), place } in &self.constants {
            // Only a build that lists an instance of a template can tell whether it exists.
            if !kernel.variables.contains_key(symbol) && symbol.contains(['<', ':']) {
                continue;
            } else if !kernel.variables.contains_key(symbol) {
                let known = kernel.variables.keys().map(String::as_str);
                return Err(place.blame(suggest::unknown("variable", symbol, known)));
            }
            let variable = Variable::of(kernel, symbol, None);
            let checked = match value {
                ArgumentPlan::Buffer(name) => self.buffers[name.position]
                    .map_or(Ok(()), |element| variable.check_copy(element, name.count)),
                _ => value
                    .make(&planned)
                    .and_then(|value| variable.encode(&value, &device))
                    .map(drop),
            };
            checked.map_err(|error| place.blame(error.context(format!("'{symbol}'"))))?;
        }
        Ok(kernel)
    }

    /// What only the launch itself would find, as far as it shows with no device.
    pub fn check_values(&self, kernel: &CompiledKernel) -> Result<()> {
        self.place.blaming(|| self.config.check_for_any_device(kernel))
    }

    /// Sets the constants, and returns what launches the kernel.
    pub fn bind<'a>(
        &'a self,
        kernel: &'a Kernel,
        buffers: &[Buffer],
    ) -> Result<impl Fn() -> Result<()> + use<'a>> {
        self.check(kernel.compiled_for(&device::current()?).as_deref())?;
        let buffer = &|name: BufferName| name.among(buffers).map(device::Argument::Buffer);
        for At { value: (symbol, value), place } in &self.constants {
            place.blaming(|| kernel.set_constant(symbol, &value.make(buffer)?))?;
        }
        let arguments = self.arguments.iter().map(|each| each.place.blaming(|| each.make(buffer)));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        Ok(move || self.place.blaming(|| kernel.launch(&self.config, &arguments)))
    }
}
