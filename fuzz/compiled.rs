//! The readers of `.cubin` and `.ptx` files, and of the C++ symbols in them.

use moonwarp::fuzzed::{
    CompileRequest, KernelSpec, Kind, Origin, Target, arch_of_compiled_file, binary, kernel_names,
};

use crate::{scratch, written};

pub fn check(bytes: &[u8]) {
    let name = if bytes.starts_with(b"\x7fELF") { "k.cubin" } else { "k.ptx" };
    let spec = KernelSpec::new(Origin::File(written(name, bytes)));
    let Ok(mut kernels) = kernel_names(&spec) else { return };
    let arch = arch_of_compiled_file(&spec).unwrap().unwrap();
    let (Some(kernel), Ok(target)) = (kernels.pop(), Target::for_arch(&arch)) else { return };
    let mut job = CompileRequest::new(&spec, target).unwrap();
    job.name = Some(kernel.name.clone());
    match binary::load(&job, bytes, &scratch("work")) {
        Ok(loaded) => assert_eq!(loaded.name, kernel.name),
        Err(error) => assert_eq!(error.kind, Kind::Value, "a listed kernel is found: {error}"),
    }
}
