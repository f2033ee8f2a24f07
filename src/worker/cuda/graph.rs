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
    fn begin_capture(&mut self, stream: StreamId) -> Result<()> {
        self.drop_graph()?;
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours.
        unsafe { stream::begin_capture(self.streams[stream], mode) }.during(ACTION)
    }

    fn end_capture(&mut self, stream: StreamId) -> Result<()> {
        let mut executable = null_mut();
        // SAFETY: the stream is ours, and an executable graph does not need the one it came from.
        unsafe {
            let captured = stream::end_capture(self.streams[stream]).during(ACTION)?;
            sys::cuGraphInstantiateWithFlags(&mut executable, captured, 0)
                .result()
                .during(ACTION)?;
            self.graph = Some(executable);
            graph::destroy(captured).during(ACTION)?;
            graph::upload(executable, self.streams[stream]).during(ACTION)
        }
    }

    fn launch_graph(&mut self, stream: StreamId) -> Result<()> {
        let executable = self.graph.expect("a capture comes first");
        // SAFETY: both handles are ours.
        unsafe { graph::launch(executable, self.streams[stream]) }.during("launch a CUDA graph")
    }
}
