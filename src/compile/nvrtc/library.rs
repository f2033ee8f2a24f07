//! The calls into libnvrtc. Only a child process makes them.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use serde::{Deserialize, Serialize};

use crate::model::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The libraries to open, in order. The last is NVRTC.
    pub libraries: Vec<OsString>,
    #[serde(with = "serde_bytes")]
    pub source: Vec<u8>,
    pub options: Vec<OsString>,
    /// C++ expressions whose symbols are wanted.
    pub addresses: Vec<String>,
    /// The folder of the files that the source includes.
    pub copies: OsString,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub log: String,
    pub architectures: Vec<u32>,
    pub product: Option<Product>,
}

#[derive(Serialize, Deserialize)]
pub struct Product {
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
    pub ptx: String,
    pub symbols: Vec<String>,
}

pub struct Nvrtc(Vec<Library>);

impl Nvrtc {
    pub fn load(paths: &[OsString]) -> Result<Self> {
        let open = |path: &OsString| {
            // SAFETY: these are NVIDIA's libraries, whose initialisers ask nothing of the caller.
            let opened = unsafe { Library::open(Some(path.as_os_str()), RTLD_LAZY | RTLD_GLOBAL) };
            opened.map_err(|cause| unloadable(&cause))
        };
        paths.iter().map(open).collect::<Result<_>>().map(Self)
    }

    pub fn compile(&self, request: &Request, extra: Option<String>) -> Result<Response> {
        let Some(nvrtc) = self.0.last() else { bail!(Usage, "no library was named") };
        let options = request.options.iter().map(|option| option.as_encoded_bytes());
        // A precompiled header serves only the same options, so the folder always has this name.
        const COPIES: RawFd = 100;
        let opened =
            File::open(&request.copies).map_err(|cause| Error::io("open a folder", cause))?;
        // SAFETY: this process uses that descriptor for nothing else.
        let _copies = unsafe { nix::unistd::dup2_raw(&opened, COPIES) }
            .map_err(|cause| Error::io("open a folder", cause))?;
        let more = [format!("--include-path=/proc/self/fd/{COPIES}")].into_iter().chain(extra);
        let options = options.map(c_string).chain(more.map(c_string));
        compile(nvrtc, request, &options.collect::<Result<Vec<_>>>()?)
    }
}

fn unloadable(cause: &libloading::Error) -> Error {
    let detail = std::error::Error::source(cause).map_or(cause.to_string(), ToString::to_string);
    Error::io("load NVRTC", detail)
}

type Program = *mut c_void;

/// Calls a function of nvrtc.h and says whether it succeeded.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),*) => {{
        // SAFETY: every use gives nvrtc.h's types, and pointers that outlive the call.
        unsafe {
            let function = $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name);
            function.map_err(|cause| unloadable(&cause))?($($argument),*) == 0
        }
    }};
}

fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(bytes).map_err(|_| error!(Value, "a kernel's settings cannot hold a NUL byte"))
}

fn compile(nvrtc: &Library, request: &Request, options: &[CString]) -> Result<Response> {
    let source = c_string(&*request.source)?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let addresses =
        request.addresses.iter().map(String::as_str).map(c_string).collect::<Result<Vec<_>>>()?;
    let mut program: Program = null_mut();
    let mut ok = call!(nvrtc, "nvrtcCreateProgram", &raw mut program => *mut Program,
        source.as_ptr() => *const c_char, c"<moonwarp>".as_ptr() => *const c_char, 0 => c_int,
        null() => *const c_void, null() => *const c_void);
    for address in &addresses {
        ok &= call!(nvrtc, "nvrtcAddNameExpression", program => Program,
            address.as_ptr() => *const c_char);
    }
    ok &= call!(nvrtc, "nvrtcCompileProgram", program => Program, options.len() as c_int => c_int,
        options.as_ptr() => *const *const c_char);
    let text = |what| -> Result<String> {
        Ok(String::from_utf8_lossy(&output(nvrtc, program, what)?).trim_end_matches('\0').into())
    };
    let mut response =
        Response { log: text("ProgramLog")?, architectures: architectures(nvrtc)?, product: None };
    if ok {
        let symbols = addresses.iter().map(|address| symbol(nvrtc, program, address));
        let symbols = symbols.collect::<Result<_>>()?;
        response.product =
            Some(Product { cubin: output(nvrtc, program, "CUBIN")?, ptx: text("PTX")?, symbols });
    }
    let _ = call!(nvrtc, "nvrtcDestroyProgram", &raw mut program => *mut Program);
    Ok(response)
}

fn output(nvrtc: &Library, program: Program, what: &str) -> Result<Vec<u8>> {
    let (measure, fetch) = (format!("nvrtcGet{what}Size"), format!("nvrtcGet{what}"));
    let mut size = 0;
    let known = call!(nvrtc, measure, program => Program, &raw mut size => *mut usize);
    let mut bytes = vec![0u8; size];
    if !known || size > 0 && !call!(nvrtc, fetch, program => Program, bytes.as_mut_ptr() => *mut u8)
    {
        bail!(Io, "NVRTC gave no {what}");
    }
    Ok(bytes)
}

fn symbol(nvrtc: &Library, program: Program, address: &CStr) -> Result<String> {
    let mut name = null();
    if !call!(nvrtc, "nvrtcGetLoweredName", program => Program, address.as_ptr() => *const c_char,
        &raw mut name => *mut *const c_char)
    {
        bail!(Compile, "NVRTC gave no symbol for {}", address.to_string_lossy());
    }
    // SAFETY: on success `name` is a C string that lives as long as the program.
    Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
}

fn architectures(nvrtc: &Library) -> Result<Vec<u32>> {
    let mut count = 0;
    let known = call!(nvrtc, "nvrtcGetNumSupportedArchs", &raw mut count => *mut u32);
    let mut all = vec![0; count as usize];
    if !known || !call!(nvrtc, "nvrtcGetSupportedArchs", all.as_mut_ptr() => *mut u32) {
        bail!(Io, "NVRTC did not list its architectures");
    }
    Ok(all)
}
