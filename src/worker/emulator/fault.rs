//! Turns a kernel's crash into a sentence. Nothing here allocates.

use std::ffi::c_void;
use std::io::{self, Cursor, Write};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::core::Core;
use super::memory::buffer_near;
use crate::model::Overrun;

/// An address below this comes from indexing a null pointer.
const NULL_REACH: usize = 1 << 24;

type Report = fn(&str, Option<Overrun>) -> !;

static REPORT: OnceLock<Report> = OnceLock::new();
static REPORTING: AtomicBool = AtomicBool::new(false);

/// `report` is called once, inside a signal handler.
pub fn report_faults_with(report: Report) {
    REPORT.get_or_init(|| report);
    let action =
        SigAction::new(SigHandler::SigAction(on_fault), SaFlags::SA_ONSTACK, SigSet::empty());
    for signal in [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL] {
        // SAFETY: the handler neither allocates nor waits for a lock. These signals can be caught.
        let _ = unsafe { sigaction(signal, &action) };
    }
}

extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    if let (Some(report), false) = (REPORT.get(), REPORTING.swap(true, Ordering::SeqCst)) {
        // SAFETY: the system passes a valid record, which for these signals has an address.
        let address =
            unsafe { ((*info).si_code != libc::SI_KERNEL).then(|| (*info).si_addr() as usize) };
        let mut sentence = Cursor::new([0; 512]);
        let overrun = Core::with_running(|core| {
            let _ = describe(&mut sentence, signal, address, core);
            overrun(address.filter(|_| signal == libc::SIGSEGV)?, core?)
        });
        let text = &sentence.get_ref()[..sentence.position() as usize];
        report(str::from_utf8(text).unwrap_or_default(), overrun);
    }
    loop {
        // SAFETY: it only sleeps, while the core that faulted first ends the process.
        unsafe { libc::pause() };
    }
}

fn overrun(address: usize, core: &Core) -> Option<Overrun> {
    let from = |start: usize| address.wrapping_sub(start) as i64;
    if core.shared.with_guards().contains(&address) {
        let start = core.shared.bytes.end - core.shared_bytes.get().next_multiple_of(16);
        return Some(Overrun::DynamicShared { offset: from(start) });
    }
    let start = buffer_near(address)?.start;
    Some(Overrun::Buffer { address: start as u64, offset: from(start) })
}

fn describe(
    out: &mut impl Write,
    signal: i32,
    address: Option<usize>,
    core: Option<&Core>,
) -> io::Result<()> {
    match (signal, address) {
        (libc::SIGFPE, _) => write!(out, "integer division by zero, or one that overflows"),
        (libc::SIGILL, _) => write!(out, "illegal instruction"),
        (_, None) => write!(out, "illegal address: a wild or misaligned pointer"),
        (_, Some(address)) => describe_address(out, address, core),
    }?;
    match core {
        Some(core) => write!(out, ", in {}", core.place()),
        None => write!(out, ", outside any kernel"),
    }
}

fn describe_address(out: &mut impl Write, address: usize, core: Option<&Core>) -> io::Result<()> {
    if core.is_some_and(|core| core.stacks.addresses().contains(&address)) {
        return write!(out, "stack overflow: a thread has at most 512 KiB of local memory");
    }
    write!(out, "illegal address: ")?;
    if let Some(core) = core.filter(|core| core.shared.with_guards().contains(&address)) {
        let bytes = core.shared_bytes.get();
        return write!(out, "outside the launch's {bytes} bytes of dynamic shared memory");
    }
    match buffer_near(address) {
        Some(buffer) => describe_miss(out, address, buffer),
        None if address < NULL_REACH => write!(out, "a null pointer, at offset {address}"),
        None => write!(out, "{address:#x} is in no buffer"),
    }
}

fn describe_miss(out: &mut impl Write, address: usize, buffer: Range<usize>) -> io::Result<()> {
    match address.checked_sub(buffer.end) {
        Some(0) => write!(out, "just past the end"),
        Some(distance) => write!(out, "{distance} bytes past the end"),
        None => write!(out, "{} bytes before the start", buffer.start.saturating_sub(address)),
    }?;
    write!(out, " of a buffer of {} bytes", buffer.len())
}
