//! The worker's loop: one request at a time, until the host closes the socket.

use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde_bytes::ByteBuf;

use super::backend::Backend;
use super::batch;
use super::calibration;
use super::calls::python;
use super::cpu::Cpu;
use super::cuda::Cuda;
use super::sampler::Sampler;
use super::variables::Variables;
use crate::device::protocol::{self, Reply, Request};
use crate::model::{Error, Result};

pub fn serve(socket: UnixStream) {
    let mut requests = BufReader::with_capacity(1 << 16, &socket);
    let send = |frame: Vec<u8>| (&socket).write_all(&frame).is_ok();
    let Ok(Request::Open { properties, timing_image }) = protocol::decode(&mut requests) else {
        return;
    };
    let backend: Box<dyn Backend> =
        match timing_image.map(|image| Cuda::open(*properties, image.as_ref())) {
            None => Box::new(Cpu::default()),
            Some(Ok(cuda)) => Box::new(cuda),
            Some(Err(error)) => {
                send(frame(Reply::<()>::Failed(error)));
                return;
            }
        };
    send(frame(Reply::Done(())));

    let mut server = Server {
        backend,
        sampler: Sampler::default(),
        variables: Variables::default(),
        unreported: None,
    };
    while let Ok(request) = protocol::decode::<Request>(&mut requests) {
        let has_answer = request.has_answer();
        match server.handle(request) {
            Err(error) if server.backend.is_ruined_by(&error) => {
                send(frame(Reply::<()>::Crashed(error.message)));
                return;
            }
            Err(error) if !has_answer => {
                server.unreported = server.unreported.take().or(Some(error))
            }
            Err(error) => drop(send(frame(Reply::<()>::Failed(error)))),
            Ok(answer) if has_answer => drop(send(answer)),
            Ok(_) => {}
        }
    }
    let _ = server.backend.close();
}

fn frame<T: Serialize>(reply: Reply<T>) -> Vec<u8> {
    let mut frame = Vec::new();
    protocol::encode(&reply, &mut frame);
    frame
}

struct Server {
    backend: Box<dyn Backend>,
    sampler: Sampler,
    variables: Variables,
    /// The first error of a request that had no answer to carry it.
    unreported: Option<Error>,
}

impl Server {
    fn handle(&mut self, mut request: Request) -> Result<Vec<u8>> {
        fn done<T: Serialize>(outcome: Result<T>) -> Result<Vec<u8>> {
            outcome.map(|answer| frame(Reply::Done(answer)))
        }
        if let Some(error) = self.unreported.take_if(|_| request.has_answer()) {
            self.sampler.abandon();
            return Err(error);
        }
        let backend = self.backend.as_mut();
        self.variables.direct(backend, request.commands().into_iter())?;
        match request {
            Request::Open { .. } => bail!(Usage, "this worker already has a device"),
            Request::Allocate(bytes) => done(backend.allocate(bytes)),
            Request::Free(address) => {
                done(python::forget_arrays().and_then(|()| backend.free(address)))
            }
            Request::Import(request) => {
                let imported = python::import(&request);
                // What a module queues as it loads is on a stream that ours does not wait for.
                done(backend.reclaim().and_then(|()| backend.synchronize()).and(imported))
            }
            Request::Write(address, bytes) => done(backend.write(address, &bytes)),
            Request::Read(address, length) => {
                let mut bytes = ByteBuf::from(vec![0; length as usize]);
                done(backend.read(address, &mut bytes).map(|()| bytes))
            }
            Request::Load(kernel) => done(self.variables.load(backend, kernel)),
            Request::Unload(kernel) => done(self.variables.unload(backend, kernel)),
            Request::Regroup(program, twins) => {
                done(self.variables.regroup(backend, &program, twins))
            }
            Request::Ungroup(program) => {
                done(self.variables.regroup(backend, &program, Vec::new()))
            }
            Request::Variable(kernel, name) => done(self.variables.find(backend, kernel, name)),
            Request::ResidentBlocks(kernel, threads, shared_bytes) => done(
                backend.resident_blocks(self.variables.running_as(kernel), threads, shared_bytes),
            ),
            Request::EncodeTensorMap(address, element, spec) => {
                done(backend.encode_tensor_map(address, element, &spec).map(ByteBuf::from))
            }
            Request::CreateStreams(last) => done(backend.create_streams(last)),
            Request::Run(command) => {
                backend.prepare(&command)?;
                backend.run(&command)?;
                done(backend.collect(command.stream))
            }
            Request::Join | Request::Synchronize => done(backend.synchronize()),
            Request::WarmUp(plan) => done(calibration::run(backend, &plan)),
            Request::PartOfSample(plan, steps) => {
                done(self.sampler.run_until_wait(backend, &plan, &steps))
            }
            Request::Sample(plan, group) => done(self.sampler.run_group(backend, &plan, &group)),
            Request::Batch(plan) => done(batch::run(backend, &plan)),
            Request::Telemetry => done(Ok(self.sampler.take_telemetry(backend))),
            Request::Sanitize(on) => {
                backend.set_sanitizing(on);
                done(Ok(()))
            }
            Request::PrintToStderr => done(crate::os::reserve_stdout()),
            Request::Profile(on) => done(backend.set_profiling(on)),
        }
    }
}
