//! Which global memory a launch may touch.
//!
//! A buffer ends at its guard page, so its start may be less aligned than on a GPU, and the
//! compiler's test of alignment could pass by luck. An overrun of one slice may land in another.
//! Such arguments are copied to places of their own.

use std::ops::Range;

use super::runtime::Zone;
use crate::worker::emulator::memory::{Guarded, live_buffers};

/// The alignment of the start of a buffer on a GPU.
const ALIGNMENT: usize = 256;
/// No vector type needs more.
const VECTOR_ALIGNMENT: usize = 32;
/// Arguments beyond this are checked where they are.
const MAX_COPIED_BYTES: usize = 64 << 20;

pub struct Area {
    pub zone: Zone,
    pub is_slice: bool,
    /// Where its buffer starts outside the sanitizer.
    pub buffer: usize,
}

pub struct Layout {
    /// The areas, in the order of their addresses.
    pub areas: Vec<Area>,
    /// The launch's arguments, with their pointers moved to the copies.
    pub arguments: Vec<Vec<u8>>,
    copies: Vec<Guarded>,
}

/// An address among a launch's arguments.
struct Pointer {
    argument: usize,
    offset: usize,
    address: usize,
    /// How far it may reach. A struct's member has no extent, and may reach its whole buffer.
    extent: Option<usize>,
}

impl Layout {
    pub fn new(arguments: &[Vec<u8>], extents: &[Option<u64>], variables: &[Range<usize>]) -> Self {
        let mut layout =
            Self { areas: Vec::new(), arguments: arguments.into(), copies: Vec::new() };
        let mut pointers = pointers(arguments, extents);
        pointers.sort_by_key(|pointer| pointer.address);
        for (reach, buffer) in live_buffers() {
            let first = pointers.partition_point(|pointer| pointer.address < buffer.start);
            let end = pointers.partition_point(|pointer| pointer.address <= buffer.end);
            layout.add_buffer(reach, &buffer, &pointers[first..end]);
        }
        for variable in variables {
            layout.add(variable.clone(), variable, variable.start, variable);
        }
        layout.areas.sort_by_key(|area| area.zone.reach_start);
        layout
    }

    fn add(
        &mut self,
        reach: Range<usize>,
        allowed: &Range<usize>,
        origin: usize,
        buffer: &Range<usize>,
    ) {
        let Range { start, end } = *allowed;
        let zone = Zone { reach_start: reach.start, reach_end: reach.end, start, end, origin };
        let is_slice = allowed.len() != buffer.len();
        self.areas.push(Area { zone, is_slice, buffer: buffer.start });
    }

    fn add_buffer(&mut self, reach: Range<usize>, buffer: &Range<usize>, pointers: &[Pointer]) {
        let mut views = views(buffer, pointers, false);
        // An empty slice marks the end of another, so the two must stay together.
        let stays = views.iter().any(Range::is_empty);
        let should_move = views.len() > 1 || !buffer.start.is_multiple_of(VECTOR_ALIGNMENT);
        let copied: usize = self.copies.iter().map(|copy| copy.bytes.len()).sum();
        let fits = copied + views.iter().map(Range::len).sum::<usize>() <= MAX_COPIED_BYTES;
        let moved = should_move
            && !stays
            && fits
            && views.iter().all(|view| self.add_copy(view, buffer, pointers).is_some());
        views = match moved || pointers.is_empty() {
            true => vec![buffer.clone()],
            false => self::views(buffer, pointers, true),
        };
        let mut from = reach.start;
        for (position, view) in views.iter().enumerate() {
            let to =
                views.get(position + 1).map_or(reach.end, |next| view.end.midpoint(next.start));
            self.add(from..to, view, buffer.start, buffer);
            from = to;
        }
    }

    fn add_copy(
        &mut self,
        view: &Range<usize>,
        buffer: &Range<usize>,
        pointers: &[Pointer],
    ) -> Option<()> {
        let lead = (view.start - buffer.start) % ALIGNMENT;
        let copy = Guarded::new((lead + view.len()).next_multiple_of(ALIGNMENT)).ok()?;
        let start = copy.bytes.start + lead;
        // SAFETY: the view lies in a live buffer, the copy has room for it, and no kernel is running.
        unsafe { std::ptr::copy(view.start as *const u8, start as *mut u8, view.len()) };
        // A struct may hold a pointer to its buffer's end.
        let is_in_view = |at| view.contains(&at) || (at == view.end && at == buffer.end);
        for pointer in pointers.iter().filter(|pointer| is_in_view(pointer.address)) {
            let moved = (pointer.address - view.start + start).to_ne_bytes();
            self.arguments[pointer.argument][pointer.offset..][..8].copy_from_slice(&moved);
        }
        let origin = start - (view.start - buffer.start);
        self.add(copy.with_guards(), &(start..start + view.len()), origin, buffer);
        self.copies.push(copy);
        Some(())
    }
}

/// Every word of the arguments, as any may be an address.
fn pointers(arguments: &[Vec<u8>], extents: &[Option<u64>]) -> Vec<Pointer> {
    let words =
        arguments.iter().zip(extents).enumerate().flat_map(|(argument, (bytes, extent))| {
            bytes.as_chunks().0.iter().enumerate().map(move |(position, word)| Pointer {
                argument,
                offset: 8 * position,
                address: usize::from_ne_bytes(*word),
                extent: extent.map(|bytes| bytes as usize),
            })
        });
    words.collect()
}

/// The parts of `buffer` that the pointers reach, with those that overlap made one.
fn views(buffer: &Range<usize>, pointers: &[Pointer], join_neighbours: bool) -> Vec<Range<usize>> {
    let mut views: Vec<Range<usize>> = Vec::new();
    for pointer in pointers {
        let Some(extent) = pointer.extent else { return vec![buffer.clone()] };
        let view = pointer.address..pointer.address + extent;
        match views.last_mut() {
            Some(last) if view.start < last.end + usize::from(join_neighbours) => {
                last.end = last.end.max(view.end)
            }
            _ => views.push(view),
        }
    }
    views
}
