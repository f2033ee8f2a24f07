//! Running a function in a copy of this process, which then ends.

use std::io;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, alarm, fork};

/// Ends a loop that touches no memory, and so counts no steps. It is processor time, so that a busy
/// machine finds what an idle one does.
const PROCESSOR_SECONDS: u64 = 2;
/// Ends a copy that is blocked.
const WALL_SECONDS: u32 = 20;

/// Returns `value` as `work` left it, even if `work` crashed or ran out of time.
pub fn isolated<T: Copy>(value: T, work: impl FnOnce(*mut T)) -> io::Result<T> {
    let size = NonZeroUsize::new(size_of::<T>()).unwrap_or(NonZeroUsize::MIN);
    let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let mapping = unsafe { mmap_anonymous(None, size, access, MapFlags::MAP_SHARED) }?;
    let shared = mapping.cast::<T>().as_ptr();
    // SAFETY: the mapping is large enough and aligned to a page. Other threads hold no lock that
    // the child takes: glibc resets those of malloc and stdio. It is read once the child has ended.
    unsafe {
        shared.write(value);
        let forked = fork();
        match forked {
            Ok(ForkResult::Child) => {
                end_quietly();
                let _ = catch_unwind(AssertUnwindSafe(|| work(shared)));
                libc::_exit(0)
            }
            Ok(ForkResult::Parent { child }) => while waitpid(child, None) == Err(Errno::EINTR) {},
            Err(_) => {}
        }
        let value = shared.read();
        munmap(mapping, size.get())?;
        Ok(forked.map(|_| value)?)
    }
}

/// The real launch follows, and it is the one to print and to report a crash.
fn end_quietly() {
    use Signal::*;
    extern "C" fn exit(_: i32) {
        // SAFETY: it may be called in a signal handler.
        unsafe { libc::_exit(1) }
    }
    let action = SigAction::new(SigHandler::Handler(exit), SaFlags::SA_ONSTACK, SigSet::empty());
    for signal in [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM, SIGXCPU] {
        // SAFETY: the handler only exits.
        let _ = unsafe { sigaction(signal, &action) };
    }
    let _ = (SIGALRM | SIGXCPU).thread_unblock();
    let _ = getrlimit(Resource::RLIMIT_CPU)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_CPU, PROCESSOR_SECONDS, hard));
    alarm::set(WALL_SECONDS);
    for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: this process opens no file that could take the number.
        unsafe { libc::close(stream) };
    }
}
