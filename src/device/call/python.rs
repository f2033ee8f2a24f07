//! A Python function as the host sees it. `host.py` reads the JSON that is made here.

use std::cell::RefCell;
use std::ffi::CString;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::str::FromStr;

use serde_json::{Map, Value as Json, json};

use crate::device::launch::argument::Argument;
use crate::device::launch::kernel::Kernel;
use crate::device::link::handle::Device;
use crate::device::link::interpreter;
use crate::device::link::life::Life;
use crate::device::link::protocol::{Function, Imported, Request};
use crate::device::memory::buffer::Buffer;
use crate::device::{registry, scope};
use crate::model::element::Number;
use crate::model::{Error, Result, suggest};
use crate::os::reads::{self, Source};
use std::time::Duration;

thread_local!(static ROOTS: RefCell<Vec<String>> = RefCell::default());

/// Python is to keep the modules in these trees apart, as they are versions of one project.
pub fn keep_python_versions_apart(roots: [&Path; 2]) {
    ROOTS.set(roots.map(|root| root.to_string_lossy().into()).into());
}

/// The library whose arrays a function gets.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Arrays {
    #[default]
    Torch,
    Cupy,
    Numpy,
    Jax,
}

impl Arrays {
    pub const NAMES: [&str; 4] = ["torch", "cupy", "numpy", "jax"];
}

impl FromStr for Arrays {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Torch, Self::Cupy, Self::Numpy, Self::Jax].into_iter();
        let found = all.find(|each| Self::NAMES[*each as usize] == name);
        found.ok_or_else(|| suggest::unknown("array library", name, Self::NAMES))
    }
}

#[derive(Clone)]
pub enum PythonModule {
    File(PathBuf),
    /// It is looked for in `folder` first, as Python does beside a script.
    Named {
        name: String,
        folder: PathBuf,
    },
}

#[derive(Clone)]
pub struct PythonSpec {
    pub module: PythonModule,
    pub name: String,
    /// A path, or the name of a program on PATH.
    pub python: Option<PathBuf>,
    pub arrays: Arrays,
}

impl PythonSpec {
    pub fn is_source(file: &Path) -> bool {
        file.extension().is_some_and(|ending| ending == "py")
    }

    fn interpreter(&self) -> Result<PathBuf> {
        let named = match &self.python {
            Some(named) => named.clone(),
            None => {
                reads::note(Source::Python);
                interpreter::default_interpreter()?
            }
        };
        which::which(&named).map_err(|_| {
            let advice = "name an interpreter, such as .venv/bin/python";
            error!(NotFound, "{} is no program; {advice}", named.display())
        })
    }

    fn import_request(&self) -> Result<CString> {
        let whole = |path: &Path| {
            let found = Path::new(".").join(path).canonicalize();
            let found =
                found.map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
            found.to_str().map(String::from).ok_or_else(|| {
                error!(Value, "Python cannot be given {path:?}; give it a UTF-8 name")
            })
        };
        let (folder, file, module) = match &self.module {
            PythonModule::File(path) => {
                let file = whole(path)?;
                (whole(Path::new(&file).parent().unwrap_or(path))?, Some(file), None)
            }
            PythonModule::Named { name, folder } => (whole(folder)?, None, Some(name)),
        };
        let arrays = Arrays::NAMES[self.arrays as usize];
        Ok(text(
            &json!({ "folder": folder, "file": file, "module": module, "name": self.name, "arrays": arrays, "roots": ROOTS.with_borrow(Clone::clone) }),
        ))
    }
}

impl Display for PythonSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.module {
            PythonModule::File(path) => write!(f, "{} in {}", self.name, path.display()),
            PythonModule::Named { name, .. } => write!(f, "{name}.{}", self.name),
        }
    }
}

pub struct PythonFunction {
    pub spec: PythonSpec,
    interpreter: PathBuf,
    last_import: RefCell<Option<Import>>,
}

struct Import {
    worker: Rc<Life>,
    state: u64,
    id: usize,
}

impl PythonFunction {
    pub fn new(spec: PythonSpec) -> Result<Self> {
        if let PythonModule::File(path) = &spec.module {
            let unreadable = |cause| Error::io(format!("read {}", path.display()), cause);
            path.metadata().map_err(unreadable).map_err(Error::bad_input)?;
            reads::note_loaded(path);
        }
        let interpreter = spec.interpreter()?;
        // Until a state needs another, the workers are the first Python that was named.
        if !Kernel::are_only_named()
            && (interpreter::wanted().is_none() || scope::state().is_some())
        {
            interpreter::library()?;
            let running = registry::opened().into_iter().filter(Device::is_running);
            running.into_iter().try_for_each(|device| device.run_under(&interpreter))?;
            interpreter::want(&interpreter);
        }
        Ok(Self { spec, interpreter, last_import: RefCell::default() })
    }

    /// Each state asks again, since a worker may have been replaced between two.
    pub fn id_on(&self, device: &Device) -> Result<usize> {
        device.run_under(&self.interpreter)?;
        let (worker, state) = (device.life()?, scope::state());
        let is_current =
            |last: &&Import| Rc::ptr_eq(&last.worker, &worker) && Some(last.state) == state;
        if let Some(last) = self.last_import.borrow().as_ref().filter(is_current) {
            return Ok(last.id);
        }
        device.expect_work(1, Duration::ZERO)?;
        let Imported { id, versions, own_files } =
            device.ask(&Request::Import(self.spec.import_request()?))?;
        reads::note_again(own_files.iter());
        scope::note_versions(&versions);
        self.last_import.replace(state.map(|state| Import { worker, state, id }));
        Ok(id)
    }

    pub fn bind(
        &self,
        device: &Device,
        arguments: &[Argument],
        results: &[Buffer],
    ) -> Result<Function> {
        let id = self.id_on(device)?;
        let (arguments, keywords) = match arguments {
            [others @ .., Argument::Members(named)] => (others, &named[..]),
            all => (all, &[][..]),
        };
        let in_call = |error: Error| error.context(&self.spec);
        let request = json!({
            "function": id,
            "arguments": list(arguments, device).map_err(in_call)?,
            "keywords": dictionary(keywords, device).map_err(in_call)?,
            "results": results.iter().map(|buffer| array(buffer, device)).collect::<Result<Vec<_>>>().map_err(in_call)?,
        });
        Ok(Function::Python {
            has_results: !results.is_empty(),
            request: text(&request),
            always_waits: matches!(self.spec.arrays, Arrays::Numpy | Arrays::Jax),
        })
    }
}

fn text(request: &Json) -> CString {
    CString::new(request.to_string()).expect("JSON escapes a zero byte")
}

fn array(buffer: &Buffer, device: &Device) -> Result<Json> {
    let address = buffer.address_on(device)?;
    Ok(json!({ "address": address, "element": buffer.element().name(), "shape": buffer.shape() }))
}

fn list(items: &[Argument], device: &Device) -> Result<Vec<Json>> {
    items.iter().map(|item| value(item, device)).collect()
}

fn dictionary(members: &[(String, Argument)], device: &Device) -> Result<Map<String, Json>> {
    members.iter().map(|(name, member)| Ok((name.clone(), value(member, device)?))).collect()
}

/// Numbers go as text, since JSON has no NaN and no integer of every size.
fn value(argument: &Argument, device: &Device) -> Result<Json> {
    Ok(match argument {
        Argument::Null => Json::Null,
        Argument::Bool(value) => json!(value),
        Argument::LuaInteger(value) => json!(value),
        Argument::Number(Number::Int(value)) => json!({ "int": value.to_string() }),
        Argument::Number(Number::Float(value)) => json!({ "float": format!("{value:?}") }),
        Argument::Text(text) => json!(text),
        Argument::Buffer(buffer) => json!({ "array": array(buffer, device)? }),
        Argument::List(items) => list(items, device)?.into(),
        Argument::Members(members) => json!({ "dict": dictionary(members, device)? }),
        other => return Err(other.mismatch("numbers, strings, buffers and tables of them")),
    })
}
