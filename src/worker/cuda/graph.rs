//! Capturing a batch as a CUDA graph, and replaying it.

use std::ptr::null_mut;

use cudarc::driver::result::{graph, stream};
use cudarc::driver::sys::{self, CUstreamCaptureMode};

use super::Cuda;
use crate::device::driver::During;
use crate::device::protocol::StreamId;
use crate::model::Result;
use crate::worker::backend::Graphs;

const ACTION: &str = "build a CUDA graph";

impl Cuda {
    pub(super) fn drop_graph(&mut self) -> Result<()> {
        // SAFETY: the graph is ours, and its launches were waited for.
        self.graph.take().map_or(Ok(()), |it| unsafe { graph::exec_destroy(it) }.during(ACTION))
    }
}

impl Graphs for Cuda {
    fn swap_blocking_stream(&mut self, stream: StreamId) -> Result<()> {
        // There is only one, since PyTorch keeps memory for each stream that it has seen.
        let create = || stream::create(stream::StreamKind::Default).during(ACTION);
        let other = self.swapped_stream.map_or_else(create, Ok)?;
        self.swapped_stream = Some(std::mem::replace(&mut self.streams[stream], other));
        Ok(())
    }

    fn begin_capture(&mut self, stream: StreamId) -> Result<()> {
        self.drop_graph()?;
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours.
        unsafe { stream::begin_capture(self.streams[stream], mode) }.during(ACTION)?;
        self.is_capturing = true;
        Ok(())
    }

    fn end_capture(&mut self, stream: StreamId) -> Result<()> {
        self.is_capturing = false;
        let mut executable = null_mut();
        // SAFETY: the stream is ours, and an executable graph does not need the one it came from.
        unsafe {
            let captured = stream::end_capture(self.streams[stream]).during(ACTION)?;
            let made = sys::cuGraphInstantiateWithFlags(&mut executable, captured, 0).result();
            made.and(graph::destroy(captured)).during(ACTION)?;
            self.graph = Some(executable);
            graph::upload(executable, self.streams[stream]).during(ACTION)
        }
    }

    fn launch_graph(&mut self, stream: StreamId) -> Result<()> {
        let executable = self.graph.expect("a capture comes first");
        // SAFETY: both handles are ours.
        unsafe { graph::launch(executable, self.streams[stream]) }.during("launch a CUDA graph")
    }
}
