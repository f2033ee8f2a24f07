//! The header of a `.npy` file. npyz parses it as any Python literal, which takes exponential time
//! for nested brackets, and trusts the sizes in it.

use std::io::{self, Read};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::Result;
use crate::model::element::ElementType;

/// NumPy itself refuses more than 10,000 bytes.
const MAX_BYTES: u32 = 1 << 16;

pub struct Header {
    pub stored: ElementType,
    pub is_big_endian: bool,
    pub count: u64,
    pub shape: Vec<u64>,
}

impl Header {
    pub fn read(file: &mut impl Read) -> Result<Self> {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"['"](\w+)['"]\s*:\s*(?:['"]([^'"]*)['"]|\(([^()]*)\)|(\w+|\[))"#).unwrap()
        });
        let refusal = |cause| error!(Value, "not a .npy file ({cause}); write it with numpy.save");
        let text = text(file).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => refusal("it ends within its header".into()),
            _ => refusal(cause.to_string()),
        })?;
        let field = |name: &str| {
            let found = FIELD.captures_iter(&text).find(|found| found[1] == *name);
            let value = found.and_then(|found| found.iter().skip(2).flatten().next());
            value
                .map(|it| it.as_str())
                .ok_or_else(|| refusal(format!("its header has no plain {name}")))
        };
        let (descr, is_fortran) = (field("descr")?, field("fortran_order")? != "False");
        // Python 2 wrote `3L`.
        let lengths = field("shape")?.split(',').map(|it| it.trim().trim_end_matches('L'));
        let lengths: Result<Vec<u64>, _> =
            lengths.filter(|it| !it.is_empty()).map(str::parse).collect();
        let lengths = lengths.map_err(|_| refusal("its shape is not a list of lengths".into()))?;
        let count = lengths.iter().try_fold(1u64, |count, length| count.checked_mul(*length));
        let count = count.ok_or_else(|| refusal("its shape has over 2^64 elements".into()))?;
        if is_fortran && lengths.iter().filter(|length| **length > 1).count() > 1 {
            bail!(Value, "it is in Fortran order; save numpy.ascontiguousarray(x) instead");
        }
        let Some(stored) = element(descr) else {
            let name = if descr == "[" { "of records".into() } else { format!("'{descr:.40}'") };
            bail!(
                Value,
                "its type {name} is not a plain integer or float; save x.astype('float32')"
            );
        };
        Ok(Self { stored, is_big_endian: descr.starts_with('>'), count, shape: lengths })
    }
}

fn text(file: &mut impl Read) -> io::Result<String> {
    let (mut start, mut length) = ([0; 8], [0; 4]);
    file.read_exact(&mut start)?;
    match start.split_at(6) {
        (b"\x93NUMPY", [1, _]) => file.read_exact(&mut length[..2])?,
        (b"\x93NUMPY", [2 | 3, _]) => file.read_exact(&mut length)?,
        (b"\x93NUMPY", _) => return Err(io::Error::other("its version is unknown")),
        ([b'P', b'K', ..], _) => {
            return Err(io::Error::other(
                "it is a zip archive, as numpy.savez and torch.save write",
            ));
        }
        _ => return Err(io::Error::other("it does not start as one")),
    }
    let length = u32::from_le_bytes(length);
    if length > MAX_BYTES {
        return Err(io::Error::other(format!("its header claims {length} bytes")));
    }
    let mut text = vec![0; length as usize];
    file.read_exact(&mut text).map(|()| String::from_utf8_lossy(&text).into())
}

/// The type that NumPy calls `<f4`, `|b1` or the like.
fn element(descr: &str) -> Option<ElementType> {
    let (letter, bytes) = descr.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1)?;
    let letter = if letter == "b" { "u" } else { letter };
    format!("{letter}{}", 8 * u32::from(bytes.parse::<u8>().ok()?)).parse().ok()
}
