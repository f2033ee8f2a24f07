//! Turning an argument into the bytes that a kernel's parameter takes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::argument::{Argument, Item, Structure};
use super::packer::Packer;
use crate::compile::{Parameter, ParameterKind};
use crate::device::link::handle::Device;
use crate::model::Result;
use crate::model::element::Number;

impl Argument {
    pub fn encode(&self, parameter: &Parameter, device: &Device) -> Result<Vec<u8>> {
        let mut packer = Packer::new(parameter.size, device);
        match (parameter.known_layout(), parameter.kind, self) {
            (Some(layout), ..) => packer.put(self, &layout, 0)?,
            (None, _, Self::Struct(fields)) => fields.put_unchecked(parameter, &mut packer)?,
            (None, _, Self::Members(_)) => bail!(
                Type,
                "its members' names are not known, as in a .ptx or .cubin file or a class with virtual \
                 functions; list its fields in order, as in gpu.struct {{ {{ \"f32\", 1.5 }}, {{ \"ptr\", buffer }} }}"
            ),
            (None, ParameterKind::Untyped { may_be_float }, _) => {
                self.put_untyped(parameter.size, may_be_float, &mut packer)?
            }
            (None, ..) => {
                return Err(self.mismatch(format!("a gpu.struct of {} bytes", parameter.size)));
            }
        }
        Ok(packer.into_bytes())
    }

    /// Where the file does not tell a parameter's type, the value's own does: `2.0` is a float.
    fn put_untyped(&self, size: usize, may_be_float: bool, packer: &mut Packer<'_>) -> Result<()> {
        let letter = match self {
            Self::Buffer(_) | Self::PlannedBuffer(_) | Self::Null if size == 8 => {
                return packer.put_pointer(self, None, 0);
            }
            Self::Bool(value) if size == 1 => return packer.put_bytes(&[(*value).into()], 0),
            Self::Number(Number::Float(_)) if may_be_float => 'f',
            Self::Number(number) if number.as_f64() < 0.0 => 'i',
            Self::LuaInteger(..0) => 'i',
            Self::Number(_) | Self::LuaInteger(_) => 'u',
            Self::Text(_) if size == 8 => 'u',
            _ => return Err(self.mismatch(format!("a value of {size} bytes"))),
        };
        let guess = format!("{letter}{}", 8 * size).parse();
        let guess =
            guess.map_err(|_| error!(Type, "it takes {size} bytes; pass them with gpu.struct"))?;
        packer.put_number(self.number(guess)?, guess, 0)
    }
}

impl Structure {
    /// Lays the fields out as C does, for a parameter of which only the size is known.
    fn put_unchecked(&self, parameter: &Parameter, packer: &mut Packer<'_>) -> Result<()> {
        let size = parameter.size;
        // `alignas` on the struct adds padding to its end.
        let reaches = |length: usize| {
            let is_padded_to = |alignment| length.next_multiple_of(alignment) == size;
            length == size || length > 8 && [16, 32, 64, 128].into_iter().any(is_padded_to)
        };
        let moved = self.items.iter().find(|item| item.offsets[0] != item.offsets[1]);
        match (self.sizes.map(reaches), moved) {
            ([_, true], Some(Item { position, offsets: [least, most], .. })) => bail!(
                Type,
                "its members are not known, and its size does not tell whether field {position} \
                 lies at offset {least} or {most}; write out all of the struct's padding as \"u8\" \
                 arrays, so that the fields make up its {size} bytes"
            ),
            ([false, false], _) => {
                return Err(Argument::Struct(self.clone())
                    .mismatch(format!("a gpu.struct of {size} bytes")));
            }
            _ => {}
        }
        if self.items.len() > 1 && !self.is_raw() {
            warn_of_unknown_members(parameter);
        }
        self.items.iter().try_for_each(|item| item.value.put(None, packer, item.offsets[0]))
    }
}

fn warn_of_unknown_members(parameter: &Parameter) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if WARNED.lock().unwrap().insert(parameter.to_string()) {
        notice!(
            "no compiler has described the members of a struct ({parameter}), so \
             its fields are laid out as C does and only their size is checked"
        );
    }
}
