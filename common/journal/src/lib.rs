//! An append-only file of checksummed frames. A frame is stored whole or not at all.
//!
//! The file starts with a line that names its format version. Each frame is the payload's length, a
//! checksum of that length, a checksum of the payload (all little-endian `u32`), and the payload.
//!
//! Opening cuts a last frame that a crash left unfinished, which was never acknowledged. Any other fault is
//! reported with its position, and the file is left as it is.

use llmfleet_common::{FileContext, FileError};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The format of the frames and of what they hold.
pub const FORMAT_VERSION: u32 = 1;
pub const MAX_FRAME_BYTES: usize = 256 << 20;

const MAGIC: &str = "llmfleet journal ";
/// Where the first frame starts.
pub const START: u64 = MAGIC.len() as u64 + 5;
const HEAD_BYTES: u64 = 12;
/// Disks write whole sectors, so a write that power loss cut short leaves whole sectors of zeros.
const SECTOR_BYTES: u64 = 512;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} is not an llmfleet journal; move it away or choose another home", path.display())]
    Foreign { path: PathBuf },
    #[error("{} has format {version}, from a newer llmfleet; upgrade llmfleet to open it", path.display())]
    Newer { path: PathBuf, version: u32 },
    #[error(
        "{} is damaged at byte {offset} and was left as it is; restore a backup, or copy the file and cut it \
         to {offset} bytes to keep what comes before",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u64 },
    #[error("{} is read-only, so nothing can be stored; make the home writable, or choose another", path.display())]
    ReadOnly { path: PathBuf },
    #[error("a record of {bytes} bytes is over the journal's limit of {MAX_FRAME_BYTES}")]
    TooLarge { bytes: usize },
}

pub struct Journal {
    path: PathBuf,
    file: File,
    end: u64,
    unsynced: bool,
    is_writable: bool,
}

enum Frame {
    Whole,
    /// The file ends inside it.
    Unfinished,
    /// A checksum fails somewhere before `end`.
    Wrong {
        end: u64,
    },
}

impl Journal {
    /// Opens or creates the file. Call [`Self::replay`] before appending, since only that finds a torn tail.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut options = File::options();
        let file =
            options.read(true).write(true).create(true).mode(0o600).open(path).on_file("open", path)?;
        let (found, ours) = (first_line(&file, path)?, own_first_line());
        if found.len() < ours.len() && ours.starts_with(&found) {
            file.write_all_at(ours.as_bytes(), 0).and_then(|()| file.sync_all()).on_file("write", path)?;
            let folder = path.parent().unwrap_or(path);
            File::open(folder).and_then(|folder| folder.sync_all()).on_file("write", folder)?;
        }
        Ok(Self { is_writable: true, ..Self::checked(file, path)? })
    }

    /// The file stays as it is: a torn tail is only left out.
    pub fn open_to_read(path: &Path) -> Result<Self, Error> {
        Self::checked(File::open(path).on_file("read", path)?, path)
    }

    fn checked(file: File, path: &Path) -> Result<Self, Error> {
        let line = first_line(&file, path)?;
        if line != own_first_line() {
            return Err(match line.strip_prefix(MAGIC).and_then(|version| version.trim().parse().ok()) {
                Some(version) if version > FORMAT_VERSION => Error::Newer { path: path.into(), version },
                _ => Error::Foreign { path: path.into() },
            });
        }
        let end = file.metadata().on_file("read", path)?.len();
        Ok(Self { path: path.into(), file, end, unsynced: false, is_writable: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the next frame goes.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Visits each frame from `from` on, with its position, and cuts a torn tail.
    pub fn replay<E: From<Error>>(
        &mut self,
        from: u64,
        mut visit: impl FnMut(&Self, u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut reader = BufReader::with_capacity(1 << 20, &self.file);
        reader.seek(SeekFrom::Start(from)).map_err(|cause| self.unreadable(cause))?;
        let (mut offset, mut payload) = (from, Vec::new());
        while offset < self.end {
            let frame = self.read_frame(offset, &mut payload, |_, bytes| reader.read_exact(bytes))?;
            match frame {
                Frame::Whole => visit(self, offset, &payload)?,
                Frame::Wrong { end } if !self.was_never_written(offset, end)? => {
                    return Err(self.damaged(offset).into());
                }
                Frame::Wrong { .. } | Frame::Unfinished => return Ok(self.cut(offset)?),
            }
            offset += HEAD_BYTES + payload.len() as u64;
        }
        // What a killed process wrote may still be in memory only, and is about to be acknowledged.
        self.unsynced |= from < self.end;
        Ok(self.sync()?)
    }

    /// The payloads of the frames before `end`. It changes nothing, so another process may be appending.
    pub fn payloads(&self, end: u64) -> impl Iterator<Item = Result<Vec<u8>, Error>> {
        let mut offset = START;
        std::iter::from_fn(move || {
            let payload = (offset < end).then(|| self.read(offset))?;
            offset = payload.as_ref().map_or(end, |payload| offset + HEAD_BYTES + payload.len() as u64);
            Some(payload)
        })
    }

    /// The payload of the frame at `offset`.
    pub fn read(&self, offset: u64) -> Result<Vec<u8>, Error> {
        let mut payload = Vec::new();
        match self.read_frame(offset, &mut payload, |at, bytes| self.file.read_exact_at(bytes, at))? {
            Frame::Whole => Ok(payload),
            Frame::Unfinished | Frame::Wrong { .. } => Err(self.damaged(offset)),
        }
    }

    /// Returns the frame's position. It is durable only after [`Self::sync`].
    pub fn append(&mut self, payload: &[u8]) -> Result<u64, Error> {
        if !self.is_writable {
            return Err(Error::ReadOnly { path: self.path.clone() });
        }
        if payload.len() > MAX_FRAME_BYTES {
            return Err(Error::TooLarge { bytes: payload.len() });
        }
        let length = (payload.len() as u32).to_le_bytes();
        let checksum = |bytes| crc32fast::hash(bytes).to_le_bytes();
        let frame = [&length, &checksum(&length), &checksum(payload), payload].concat();
        let offset = self.end;
        if let Err(cause) = self.file.write_all_at(&frame, offset) {
            self.cut(offset)?;
            return Err(FileError { action: "write", path: self.path.clone(), cause }.into());
        }
        self.end += frame.len() as u64;
        self.unsynced = true;
        Ok(offset)
    }

    pub fn sync(&mut self) -> Result<(), Error> {
        if self.unsynced && self.is_writable {
            self.file.sync_data().on_file("write", &self.path)?;
            self.unsynced = false;
        }
        Ok(())
    }

    /// Drops every frame from `offset` on.
    pub fn cut(&mut self, offset: u64) -> Result<(), Error> {
        if self.is_writable {
            self.file.set_len(offset).on_file("write", &self.path)?;
        }
        (self.end, self.unsynced) = (offset, true);
        self.sync()
    }

    /// The error for a frame that is whole but whose content is not.
    pub fn damaged(&self, offset: u64) -> Error {
        Error::Damaged { path: self.path.clone(), offset }
    }

    fn unreadable(&self, cause: std::io::Error) -> Error {
        FileError { action: "read", path: self.path.clone(), cause }.into()
    }

    fn read_frame(
        &self,
        offset: u64,
        payload: &mut Vec<u8>,
        mut read_at: impl FnMut(u64, &mut [u8]) -> std::io::Result<()>,
    ) -> Result<Frame, Error> {
        let body = offset + HEAD_BYTES;
        if body > self.end {
            return Ok(Frame::Unfinished);
        }
        let mut head = [[0; 4]; 3];
        read_at(offset, head.as_flattened_mut()).map_err(|cause| self.unreadable(cause))?;
        let [length, length_checksum, payload_checksum] = head.map(u32::from_le_bytes);
        if crc32fast::hash(&head[0]) != length_checksum || length as usize > MAX_FRAME_BYTES {
            return Ok(Frame::Wrong { end: body });
        }
        let end = body + u64::from(length);
        if end > self.end {
            return Ok(Frame::Unfinished);
        }
        payload.resize(length as usize, 0);
        read_at(body, payload).map_err(|cause| self.unreadable(cause))?;
        Ok(if crc32fast::hash(payload) == payload_checksum { Frame::Whole } else { Frame::Wrong { end } })
    }

    /// Whether the file is all zeros from the frame's start, or from a sector boundary inside the frame.
    fn was_never_written(&self, start: u64, end: u64) -> Result<bool, Error> {
        let last_sector = (end - 1) / SECTOR_BYTES * SECTOR_BYTES;
        let mut reader = BufReader::new(&self.file);
        let mut all_zeros = || {
            reader.seek(SeekFrom::Start(start.max(last_sector)))?;
            loop {
                match reader.fill_buf()? {
                    [] => return Ok(true),
                    bytes if bytes.iter().any(|&byte| byte != 0) => return Ok(false),
                    bytes => {
                        let read = bytes.len();
                        reader.consume(read);
                    }
                }
            }
        };
        all_zeros().map_err(|cause| self.unreadable(cause))
    }
}

fn own_first_line() -> String {
    format!("{MAGIC}{FORMAT_VERSION:04}\n")
}

fn first_line(mut file: &File, path: &Path) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.take(START).read_to_end(&mut bytes)).on_file("read", path)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

#[cfg(test)]
mod tests;
