//! Address space that faults until a part of it is opened.

use std::io;
use std::ops::Range;

pub struct Mapping {
    start: usize,
    length: usize,
}

pub fn page_size() -> usize {
    // SAFETY: sysconf only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Mapping {
    /// For memory that will all be used, so that the system refuses more than it has.
    pub fn dense(length: usize) -> io::Result<Self> {
        Self::new(length, 0, libc::MADV_HUGEPAGE)
    }

    /// For memory of which few pages will be touched.
    pub fn sparse(length: usize) -> io::Result<Self> {
        Self::new(length, libc::MAP_NORESERVE, libc::MADV_NOHUGEPAGE)
    }

    fn new(length: usize, flags: i32, advice: i32) -> io::Result<Self> {
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the range is ours, and this advice changes no contents.
        unsafe { libc::madvise(start, length, advice) };
        Ok(Self { start: start as usize, length })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.start + self.length
    }

    /// Lets these whole pages be read and written.
    pub fn open(&self, pages: Range<usize>) -> io::Result<()> {
        assert!(self.start <= pages.start && pages.end <= self.addresses().end);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the range lies in this mapping, and access only widens.
        match unsafe { libc::mprotect(pages.start as *mut _, pages.len(), access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.start as *mut _, self.length) };
    }
}
