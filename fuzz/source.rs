//! Source preparation, from the include scan to the text that each compiler gets. What follows a
//! form feed is the local header `check.cuh`.

use moonwarp::fuzzed::{
    CompileRequest, KernelSpec, Origin, Target, Treatment, Unit, cpu, kernel_names,
};

use crate::{scratch, written};

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    // An `#include` must not reach outside the scratch folder.
    if ["\"/", "</", ">/", "../"].iter().any(|path| text.contains(path)) {
        return;
    }
    assert_eq!(line_count(&cpu::adapt(&text)), line_count(&text), "adapting keeps the lines");

    let mut parts = bytes.splitn(2, |byte| *byte == b'\x0c');
    let spec = KernelSpec::new(Origin::File(written("k.cu", parts.next().unwrap())));
    written("check.cuh", parts.next().unwrap_or_default());
    let Ok(mut job) = CompileRequest::new(&spec, Target::Cpu) else { return };
    let Some(kernel) = kernel_names(&spec).unwrap().pop() else { return };
    job.name = kernel.name.split('(').next().map(String::from);
    for treatment in [Treatment::ForNvrtc, Treatment::ForCpu] {
        if let Err(error) = Unit::new(&job, &scratch("work"), treatment) {
            // Nonsense after `namespace` makes a name that nobody can write.
            return assert!(error.message.contains("is not a kernel's name"), "{error}");
        }
        for (index, file) in job.sources.files.iter().enumerate() {
            let copy = std::fs::read_to_string(scratch(&format!("work/moonwarp_source_{index}.h")));
            let copy = copy.unwrap();
            let copy = copy.split_once('\n').unwrap().1.strip_suffix("\n\n").unwrap();
            assert_eq!(line_count(copy), line_count(&file.text), "preparing keeps the lines");
        }
    }
}

fn line_count(text: &str) -> usize {
    text.matches('\n').count()
}
