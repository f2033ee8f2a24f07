//! Refusing texture and surface objects. The driver takes any number for one, and a kernel would
//! then read whatever lies there, or fault.

use crate::compile::layout::Shape;
use crate::compile::{CompiledKernel, Parameter};
use crate::model::{Error, Result};

pub fn refusal(subject: &str) -> Error {
    error!(
        Type,
        "{subject} takes a texture or surface object, which moonwarp cannot make; give the kernel \
         a pointer to a buffer instead, or call a launcher that makes one"
    )
}

pub fn check(parameter: &Parameter) -> Result<()> {
    let Some(layout) = parameter.layout.as_ref().filter(|it| it.has_texture()) else {
        return Ok(());
    };
    let texture = layout.scalars().into_iter().find(|it| it.layout.shape == Shape::Texture);
    match texture.map(|texture| layout.path_to(&texture)) {
        None => Ok(()),
        Some(path) if path.is_empty() => Err(refusal("it")),
        Some(path) => Err(refusal(&format!("its member '{path}'"))),
    }
}

pub fn check_parameters(kernel: &CompiledKernel) -> Result<()> {
    (1..).zip(&kernel.parameters).try_for_each(|(position, parameter)| {
        check(parameter)
            .map_err(|error| error.context(format!("argument {position} ({parameter})")))
    })
}
