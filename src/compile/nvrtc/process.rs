//! The child processes that run NVRTC, whose crashes and locks stay out of the host.
//! One serves many requests in turn, since a precompiled header is good only where it was made.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex};

use super::library::{Nvrtc, Request, Response};
use crate::child::{self, Child, Streams};
use crate::compile::digest::hash;
use crate::model::{Error, Result, exit};

/// The first argument that makes this binary such a process.
pub const ROLE: &str = "__nvrtc";
/// Bounds whatever NVRTC leaks.
const MAX_REQUESTS: usize = 256;

struct Process {
    _child: Child,
    socket: UnixStream,
    stderr: File,
    library: blake3::Hash,
    /// Stands for the headers that it has precompiled, and the options that it used.
    precompiled: Option<blake3::Hash>,
    served: usize,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Process>,
    headers_seen: HashSet<blake3::Hash>,
}

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

/// `slow_headers` is the start of the source, if that is worth precompiling.
pub fn ask(request: &Request, slow_headers: Option<&str>) -> Result<Response> {
    let library = hash(&request.libraries);
    let headers = slow_headers.map(|text| hash(&(text, &request.options)));
    let mut pool = POOL.lock().unwrap();
    // Precompiling pays only from the second use.
    let headers = headers.filter(|headers| !pool.headers_seen.insert(*headers));
    pool.idle
        .sort_by_key(|process| (process.precompiled == headers, process.precompiled.is_none()));
    let idle = pool.idle.pop();
    drop(pool);
    let idle = idle.filter(|process| {
        let suits = headers.is_none() || process.precompiled.is_none_or(|own| Some(own) == headers);
        suits && process.library == library && process.served < MAX_REQUESTS
    });
    // An idle process may have been ended meanwhile, which is no fault of this request.
    let (process, response) = match idle.and_then(|process| process.ask(request, headers).ok()) {
        Some(answered) => answered,
        None => Process::start(library)?.ask(request, headers)?,
    };
    POOL.lock().unwrap().idle.push(process);
    Ok(response)
}

/// Ends the idle processes, but for one whose precompiled header the next edit may use.
pub fn release() {
    let mut pool = POOL.lock().unwrap();
    let mut ended = std::mem::take(&mut pool.idle);
    let useful = ended.iter().rposition(|process| process.precompiled.is_some());
    pool.idle.extend(useful.map(|index| ended.remove(index)));
    drop(pool);
}

impl Process {
    fn start(library: blake3::Hash) -> Result<Self> {
        let channels = || -> io::Result<_> {
            let (socket, theirs) = UnixStream::pair()?;
            let stderr = tempfile::tempfile()?;
            let streams = Streams {
                stdin: Some(theirs.into()),
                stdout: Some(stderr.try_clone()?.into()),
                stderr: Some(stderr.try_clone()?.into()),
            };
            Ok((socket, stderr, streams))
        };
        let (socket, stderr, streams) =
            channels().map_err(|cause| Error::io("start NVRTC", cause))?;
        let child = child::spawn(child::own_binary(ROLE), streams)?;
        Ok(Self { _child: child, socket, stderr, library, precompiled: None, served: 0 })
    }

    fn ask(mut self, request: &Request, headers: Option<blake3::Hash>) -> Result<(Self, Response)> {
        let sent = child::send(&self.socket, &(request, headers.is_some()), &[]);
        let received = sent.and_then(|()| child::receive::<Result<Response>>(&self.socket));
        let Ok((response, _)) = received else {
            let mut said = String::new();
            let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_string(&mut said));
            bail!(
                Io,
                "NVRTC crashed or ran out of memory; try compiler = \"nvcc\"\n{}",
                said.trim()
            );
        };
        self.served += 1;
        self.precompiled = headers.or(self.precompiled);
        Ok((self, response?))
    }
}

/// The child's side: answers the requests on stdin until it closes.
pub fn serve() -> Result<u8> {
    let socket = child::stdin_socket().map_err(|cause| Error::io("read requests", cause))?;
    let (mut loaded, mut precompiled) = (None, None);
    while let Ok(((request, precompiles), _)) = child::receive::<(Request, bool)>(&socket) {
        let nvrtc = loaded.get_or_insert_with(|| Nvrtc::load(&request.libraries));
        let response = nvrtc.as_ref().map_err(Clone::clone).and_then(|nvrtc| match precompiles {
            true => compile_with_header(nvrtc, &request, &mut precompiled),
            false => nvrtc.compile(&request, None),
        });
        if child::send(&socket, &response, &[]).is_err() {
            break;
        }
    }
    Ok(exit::SUCCESS)
}

/// The header is some 100 MB, so it is kept open but unnamed: it goes when the process does.
fn compile_with_header(
    nvrtc: &Nvrtc,
    request: &Request,
    header: &mut Option<File>,
) -> Result<Response> {
    let response = match (&header, tempfile::tempdir()) {
        (Some(file), _) => {
            nvrtc.compile(request, Some(format!("--use-pch=/proc/self/fd/{}", file.as_raw_fd())))?
        }
        (None, Ok(folder)) => {
            let path = folder.path().join("header.pch");
            let response =
                nvrtc.compile(request, Some(format!("--create-pch={}", path.display())))?;
            *header = File::open(path).ok();
            response
        }
        (None, Err(_)) => return nvrtc.compile(request, None),
    };
    let blames_header = |line: &str| {
        line.contains("error")
            && ["precompiled", "PCH", ".pch"].iter().any(|word| line.contains(word))
    };
    if response.product.is_none() && response.log.lines().any(blames_header) {
        *header = None;
        return nvrtc.compile(request, None);
    }
    Ok(response)
}
