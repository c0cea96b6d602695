//! Text that people bring: UTF-8, or what its byte order mark says.

use encoding_rs_io::DecodeReaderBytesBuilder;
use llmfleet_common::{FileContext, FileError};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MOST_MB: u64 = 512;

/// Without the mark. Bytes that are no UTF-8 stay as they are, for the caller to refuse.
pub fn decoded<Source: Read>(source: Source) -> impl Read + use<Source> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// A whole file or pipe.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let read = || {
        let (file, most) = (File::open(path)?, MOST_MB << 20);
        let too_large = || io::Error::other(format!("it is larger than the limit of {MOST_MB} MB"));
        let size = Some(file.metadata()?.len()).filter(|&size| size <= most).ok_or_else(too_large)?;
        let mut bytes = Vec::with_capacity(size as usize);
        if decoded(file).take(most + 1).read_to_end(&mut bytes)? as u64 > most {
            return Err(too_large());
        }
        String::from_utf8(bytes).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n');
            io::Error::other(format!("line {} is not UTF-8 text; save the file as UTF-8", line.count()))
        })
    };
    read().on_file("read", path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_gives_the_encoding_and_other_bytes_are_refused_by_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            read_text(file.path()).map_err(|error| error.to_string())
        };
        for bytes in
            [&b"\xc3\xa9\n"[..], b"\xef\xbb\xbf\xc3\xa9\n", b"\xff\xfe\xe9\0\n\0", b"\xfe\xff\0\xe9\0\n"]
        {
            assert_eq!(read(bytes).unwrap(), "é\n");
        }
        assert!(read(b"a\ncaf\xe9\n").unwrap_err().contains("line 2 is not UTF-8"));
        file.as_file().set_len((MOST_MB << 20) + 1).unwrap();
        assert!(read_text(file.path()).unwrap_err().to_string().ends_with("the limit of 512 MB"));
    }
}
