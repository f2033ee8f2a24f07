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

pub struct Capture {
    /// The stream that the graph is for. Another may stand in its place meanwhile.
    own: sys::CUstream,
}

impl Cuda {
    pub(super) fn drop_graph(&mut self) -> Result<()> {
        // SAFETY: the graph is ours, and its launches were waited for.
        self.graph.take().map_or(Ok(()), |it| unsafe { graph::exec_destroy(it) }.during(ACTION))
    }
}

impl Graphs for Cuda {
    fn begin_capture(&mut self, stream: StreamId, has_calls: bool) -> Result<()> {
        self.drop_graph()?;
        // A call's work on the default stream would run at once, and be missing from the graph. The
        // capture of a blocking stream makes that an error.
        let blocking =
            has_calls.then(|| stream::create(stream::StreamKind::Default).during(ACTION));
        let (own, blocking) = (self.streams[stream], blocking.transpose()?);
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours.
        unsafe { stream::begin_capture(blocking.unwrap_or(own), mode) }.during(ACTION)?;
        self.streams[stream] = blocking.unwrap_or(own);
        self.capture = Some(Capture { own });
        Ok(())
    }

    fn end_capture(&mut self, stream: StreamId) -> Result<()> {
        let Capture { own } = self.capture.take().expect("a capture was begun");
        let (captured, mut executable) =
            (std::mem::replace(&mut self.streams[stream], own), null_mut());
        // SAFETY: the streams are ours, and an executable graph does not need the one it came from.
        unsafe {
            let ended = stream::end_capture(captured).during(ACTION);
            if captured != own {
                stream::destroy(captured).during(ACTION)?;
            }
            let graph = ended?;
            let made = sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result();
            made.and(graph::destroy(graph)).during(ACTION)?;
            self.graph = Some(executable);
            graph::upload(executable, own).during(ACTION)
        }
    }

    fn launch_graph(&mut self, stream: StreamId) -> Result<()> {
        let executable = self.graph.expect("a capture comes first");
        // SAFETY: both handles are ours.
        unsafe { graph::launch(executable, self.streams[stream]) }.during("launch a CUDA graph")
    }
}
