//! The GGUF byte format. Every count is checked before it is trusted, so memory and time stay bounded.

use super::{Header, Problem, Tensor, Value, types};
use std::collections::BTreeMap;
use std::io::{self, Read};

const MAX_HEADER_BYTES: u64 = 256 << 20;
const MAX_KEYS: u64 = 1 << 16;
const MAX_TENSORS: u64 = 1 << 20;
const MAX_DIMENSIONS: u32 = 4;
/// Above any count of layers, and below any real vocabulary.
const MAX_KEPT_ARRAY: u64 = 4096;
const MAX_KEPT_ITEMS: u64 = 1 << 20;
pub(super) const DEFAULT_ALIGNMENT: u64 = 32;
pub(super) const TEXT: u32 = 8;
pub(super) const ARRAY: u32 = 9;

impl Header {
    /// `source` gives the start of a file of `file_bytes`. If it ends first, that is `HeaderCutShort`.
    pub fn parse(source: impl Read, file_bytes: u64) -> Result<Self, Problem> {
        let mut reader = Reader { source, position: 0, file_bytes, kept_items: 0 };
        match &reader.fixed()? {
            b"GGUF" => {}
            b"vers" => return Err(Problem::LfsPointer),
            _ => return Err(Problem::NotGguf),
        }
        let version = reader.u32()?;
        if !matches!(version, 2 | 3) {
            return Err(Problem::Version(version));
        }
        let (tensor_count, key_count) = (reader.u64()?, reader.u64()?);
        if tensor_count > MAX_TENSORS || key_count > MAX_KEYS {
            return Err(Problem::Corrupt("it claims more than 1,048,576 tensors or 65,536 keys"));
        }
        let mut header = Self { metadata: BTreeMap::new(), tensors: Vec::new(), file_bytes };
        for _ in 0..key_count {
            let (key, kind) = (reader.text()?, reader.u32()?);
            let value = if kind == ARRAY { reader.array()? } else { reader.scalar(kind)? };
            if header.metadata.insert(key, value).is_some() {
                return Err(Problem::Corrupt("a key appears twice"));
            }
        }
        let mut data_bytes = 0;
        for _ in 0..tensor_count {
            let (tensor, offset) = reader.tensor()?;
            data_bytes = offset.saturating_add(tensor.bytes.unwrap_or(0)).max(data_bytes);
            header.tensors.push(tensor);
        }
        let alignment = header.integer("general.alignment").unwrap_or(DEFAULT_ALIGNMENT);
        if !alignment.is_power_of_two() {
            return Err(Problem::Corrupt("the alignment is not a power of two"));
        }
        let needs = reader.position.next_multiple_of(alignment).saturating_add(data_bytes);
        if tensor_count > 0 && needs > file_bytes {
            return Err(Problem::TensorsCutShort { has: file_bytes, needs });
        }
        Ok(header)
    }
}

struct Reader<R> {
    source: R,
    position: u64,
    file_bytes: u64,
    kept_items: u64,
}

impl<R: Read> Reader<R> {
    fn check_room(&self, bytes: u64) -> Result<(), Problem> {
        match self.position.saturating_add(bytes) {
            end if end > MAX_HEADER_BYTES => Err(Problem::Corrupt("it claims to be longer than 256 MiB")),
            end if end > self.file_bytes => Err(Problem::HeaderCutShort),
            _ => Ok(()),
        }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<(), Problem> {
        self.check_room(buffer.len() as u64)?;
        self.position += buffer.len() as u64;
        self.source.read_exact(buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Problem::HeaderCutShort,
            _ => Problem::Unreadable(cause),
        })
    }

    fn skip(&mut self, mut bytes: u64) -> Result<(), Problem> {
        self.check_room(bytes)?;
        let mut scratch = [0; 256];
        while bytes > 0 {
            let step = bytes.min(scratch.len() as u64);
            self.fill(&mut scratch[..step as usize])?;
            bytes -= step;
        }
        Ok(())
    }

    fn fixed<const BYTES: usize>(&mut self) -> Result<[u8; BYTES], Problem> {
        let mut bytes = [0; BYTES];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn u32(&mut self) -> Result<u32, Problem> {
        self.fixed().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64, Problem> {
        self.fixed().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Result<String, Problem> {
        let length = self.u64()?;
        self.check_room(length)?;
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn scalar(&mut self, kind: u32) -> Result<Value, Problem> {
        Ok(match kind {
            0 => Value::Unsigned(u8::from_le_bytes(self.fixed()?).into()),
            1 => Value::Signed(i8::from_le_bytes(self.fixed()?).into()),
            2 => Value::Unsigned(u16::from_le_bytes(self.fixed()?).into()),
            3 => Value::Signed(i16::from_le_bytes(self.fixed()?).into()),
            4 => Value::Unsigned(self.u32()?.into()),
            5 => Value::Signed(i32::from_le_bytes(self.fixed()?).into()),
            6 => Value::Float(f32::from_le_bytes(self.fixed()?).into()),
            7 => Value::Bool(self.fixed()? != [0]),
            TEXT => Value::Text(self.text()?),
            10 => Value::Unsigned(self.u64()?),
            11 => Value::Signed(i64::from_le_bytes(self.fixed()?)),
            12 => Value::Float(f64::from_le_bytes(self.fixed()?)),
            _ => return Err(Problem::Corrupt("a value has an unknown type")),
        })
    }

    /// llama.cpp refuses nested arrays, and so does this.
    fn array(&mut self) -> Result<Value, Problem> {
        let (kind, length) = (self.u32()?, self.u64()?);
        let least_item_bytes = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            TEXT | 10..=12 => 8,
            _ => return Err(Problem::Corrupt("an array is nested or has an unknown type")),
        };
        let least_bytes = length.saturating_mul(least_item_bytes);
        self.check_room(least_bytes)?;
        if length <= MAX_KEPT_ARRAY && self.kept_items < MAX_KEPT_ITEMS {
            self.kept_items += length;
            return (0..length).map(|_| self.scalar(kind)).collect::<Result<_, _>>().map(Value::Array);
        }
        if kind == TEXT {
            for _ in 0..length {
                let bytes = self.u64()?;
                self.skip(bytes)?;
            }
        } else {
            self.skip(least_bytes)?;
        }
        Ok(Value::LongArray(length))
    }

    /// With its offset in the data.
    fn tensor(&mut self) -> Result<(Tensor, u64), Problem> {
        let (name, dimensions) = (self.text()?, self.u32()?);
        if dimensions > MAX_DIMENSIONS {
            return Err(Problem::Corrupt("a tensor has more than four dimensions"));
        }
        let shape: Vec<u64> = (0..dimensions).map(|_| self.u64()).collect::<Result<_, _>>()?;
        let elements = shape.iter().try_fold(1, |product: u64, size| product.checked_mul(*size));
        let elements = elements.ok_or(Problem::Corrupt("a tensor is impossibly large"))?;
        let bytes = types::tensor_bytes(self.u32()?, elements);
        Ok((Tensor { name, shape, elements, bytes }, self.u64()?))
    }
}
