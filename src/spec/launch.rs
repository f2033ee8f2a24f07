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
use crate::device::{Callable, CallableSpec};
use crate::lua::expression::BufferName;
use crate::model::element::ElementType;
use crate::model::{Error, Result, suggest};

table! {
    pub struct LaunchTable {
        /// The kernel's name, as in "ns::gemm<float, {{ Tile }}>" [default: the only one]
        kernel: Option<Text>,
        /// A host function in C++ or Python, in place of `kernel`, `grid` and `block`
        call: Option<Text>,
        /// The buffers that a Python function's returned arrays are copied into, untimed
        into: Vec<Formula>,
        /// Blocks in the grid: a number, or a list of up to three
        grid: Option<At<Vec<Formula>>>,
        /// Threads in a block: a number, or a list of up to three
        block: Option<At<Vec<Formula>>>,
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
    action: At<Action>,
    arguments: At<Vec<At<ArgumentPlan>>>,
    /// Each variable, and its value.
    constants: Vec<At<(String, ArgumentPlan)>>,
    /// The type of each of the state's buffers.
    buffers: Vec<Option<ElementType>>,
    pub place: Location,
}

enum Action {
    Launch(KernelSpec, LaunchConfig),
    /// With the buffers for its results.
    Call(CallableSpec, Vec<BufferName>),
}

/// A launch's kernel or function, which may still be compiling.
pub enum Code {
    Kernel(Kernel),
    Callable(Callable),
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
        let (name, takes_text) = (self.call.as_ref().or(self.kernel.as_ref()), self.call.is_some());
        let arguments = self.args.iter().flat_map(|args| args.iter()).map(|argument| {
            Ok(At { value: argument.plan(scope, takes_text)?, place: argument.place.clone() })
        });
        let constants = self.constants.0.iter().map(|(symbol, value)| {
            let value = (symbol.value.clone(), value.plan(scope, false)?);
            Ok(At { value, place: symbol.place.clone() })
        });
        Ok(LaunchPlan {
            arguments: At {
                value: arguments.collect::<Result<_>>()?,
                place: self.args.as_ref().map_or(&self.place, |args| &args.place).clone(),
            },
            constants: constants.collect::<Result<_>>()?,
            buffers: around.buffers.iter().map(|buffer| buffer.element).collect(),
            action: At {
                value: self.place.blaming(|| self.action(around))?,
                place: name.map_or(&self.place, |name| &name.place).clone(),
            },
            place: self.place.clone(),
        })
    }

    fn action(&self, around: &Surroundings<'_>) -> Result<Action> {
        let (scope, defines) = (around.scope, around.defines.clone());
        let Some(call) = &self.call else {
            if let Some(key) =
                self.compiling.key_of_a_call().or((!self.into.is_empty()).then_some("into"))
            {
                bail!(Value, "'{key}' is for a host function, so it goes with 'call'");
            }
            let (config, name) = (
                self.config(scope)?,
                self.kernel.as_ref().map(|name| name.fill(scope)).transpose()?,
            );
            return Ok(Action::Launch(
                KernelSpec { name, ..self.compiling.spec(around.compiling, defines, scope)? },
                config,
            ));
        };
        let of_a_kernel = [
            ("kernel", self.kernel.is_some()),
            ("grid", self.grid.is_some()),
            ("block", self.block.is_some()),
            ("shared", self.shared.is_some()),
            ("cluster", self.cluster.is_some()),
            ("cooperative", self.cooperative),
            ("constants", !self.constants.0.is_empty()),
        ];
        if let Some((key, _)) = of_a_kernel.iter().find(|(_, is_given)| *is_given) {
            bail!(Value, "'{key}' is for a kernel; a call launches its own, so leave it out");
        }
        let spec = self.compiling.callable(
            around.compiling,
            call.fill(scope)?,
            defines,
            scope,
            &self.place,
        )?;
        Ok(Action::Call(spec, self.into.iter().map(|it| it.buffer(scope)).collect::<Result<_>>()?))
    }

    fn config(&self, scope: &Bindings) -> Result<LaunchConfig> {
        let required = |key, given: &Option<_>| match given {
            Some(given) => sizes(given, scope),
            None => bail!(
                Value,
                "the key '{key}' is missing; a kernel needs it, and a host function 'call'"
            ),
        };
        Ok(LaunchConfig {
            grid: required("grid", &self.grid)?,
            block: required("block", &self.block)?,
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
    /// What has to be compiled. A Python function has nothing.
    pub fn compiled_spec(&self) -> Option<&KernelSpec> {
        match &self.action.value {
            Action::Launch(spec, _) | Action::Call(CallableSpec::Compiled(spec), _) => Some(spec),
            Action::Call(CallableSpec::Python(_), _) => None,
        }
    }

    pub fn start_compiling(&self) -> Result<Code> {
        self.action.place.blaming(|| match &self.action.value {
            Action::Launch(spec, _) => Kernel::new(spec.clone()).map(Code::Kernel),
            Action::Call(spec, _) => Callable::new(spec.clone()).map(Code::Callable),
        })
    }

    /// Holds the arguments against the kernel's signature, and the constants against its variables.
    pub fn check<'a>(
        &self,
        compiled: Result<&'a CompiledKernel, &Error>,
    ) -> Result<&'a CompiledKernel> {
        let kernel = compiled.map_err(|error| self.action.blame(error.clone()))?;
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
        let Action::Launch(_, config) = &self.action.value else { return Ok(()) };
        self.place.blaming(|| config.check_for_any_device(kernel))
    }

    /// Sets the constants, and returns what launches the kernel or calls the function.
    pub fn bind<'a>(
        &'a self,
        code: &Code,
        buffers: &[Buffer],
    ) -> Result<Box<dyn Fn() -> Result<()> + 'a>> {
        let device = &device::current()?;
        if let Code::Kernel(kernel) | Code::Callable(Callable::Compiled(kernel)) = code {
            self.check(kernel.compiled_for(device).as_deref())?;
        }
        let buffer = &|name: BufferName| name.among(buffers).map(device::Argument::Buffer);
        let arguments = self.arguments.iter().map(|each| each.place.blaming(|| each.make(buffer)));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        match (&self.action.value, code) {
            (Action::Launch(_, config), Code::Kernel(kernel)) => {
                for At { value: (symbol, value), place } in &self.constants {
                    place.blaming(|| kernel.set_constant(symbol, &value.make(buffer)?))?;
                }
                let kernel = kernel.clone();
                Ok(Box::new(move || self.place.blaming(|| kernel.launch(config, &arguments))))
            }
            (Action::Call(_, results), Code::Callable(callable)) => {
                self.action.place.blaming(|| callable.load_on(device))?;
                let results =
                    results.iter().map(|name| name.among(buffers)).collect::<Result<Vec<_>>>()?;
                let callable = match results.is_empty() {
                    true => callable.clone(),
                    false => self.place.blaming(|| callable.with_results_in(results))?,
                };
                Ok(Box::new(move || self.place.blaming(|| callable.call(&arguments))))
            }
            _ => unreachable!("the code was made for this launch"),
        }
    }
}
