//! NumPy's `.npy` files, in and out.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use npyz::{DType, WriterBuilder};

use super::buffer::Buffer;
use super::npy_header::Header;
use crate::device::link::handle::Device;
use crate::device::scope;
use crate::model::element::ElementType;
use crate::model::{Error, Result};
use crate::os::{output_file, reads};

impl Buffer {
    /// The file's array, converted if `element` is given.
    pub fn load(device: &Device, path: &Path, element: Option<ElementType>) -> Result<Self> {
        let unreadable = |cause: io::Error| Error::io(format!("read {}", path.display()), cause);
        scope::note_file(path);
        let in_file = |error: Error| error.context(path.display());
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let Header { stored, is_big_endian, count, shape } =
            Header::read(&mut file).map_err(in_file)?;
        let size = file.get_ref().metadata().map_err(unreadable)?.len();
        let held =
            size.saturating_sub(file.stream_position().map_err(unreadable)?) / stored.size() as u64;
        if held < count {
            return Err(in_file(error!(
                Value,
                "it is cut short: it has {held} of {count} elements"
            )));
        }

        let loaded = Self::allocate(device, stored, count)?.reshape(&shape).map_err(in_file)?;
        for piece in loaded.pieces() {
            let mut bytes = vec![0; piece.bytes() as usize];
            file.read_exact(&mut bytes).map_err(unreadable)?;
            if is_big_endian {
                bytes.chunks_mut(stored.size()).for_each(<[u8]>::reverse);
            }
            piece.write_bytes(bytes)?;
        }
        match element.filter(|element| *element != stored) {
            Some(element) => loaded.converted(element).map_err(in_file),
            None => Ok(loaded),
        }
    }

    /// NumPy has no bf16 or 8-bit float, so those are written as f32, which holds them exactly.
    pub fn save(&self, path: &Path) -> Result<()> {
        if self.element() == ElementType::Bf16 || self.element().is_float8() {
            return self.converted(ElementType::F32)?.save(path);
        }
        reads::note_written(path);
        let unwritable = |cause| output_file::unwritable(path, cause);
        let description = format!("<{}{}", &self.element().name()[..1], self.element().size());
        let dtype = DType::Plain(description.parse().expect("each element type has a NumPy name"));
        output_file::replace(path, |file| {
            let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&self.shape());
            header.writer(&mut *file).write_header_only().map_err(unwritable)?;
            self.address()?;
            self.pieces()
                .try_for_each(|piece| file.write_all(&piece.read_bytes()?).map_err(unwritable))
        })
    }

    pub fn converted(&self, element: ElementType) -> Result<Self> {
        let converted = Self::allocate(self.device(), element, self.count())?;
        converted.copy_from(self)?;
        converted.reshape(&self.shape())
    }
}
