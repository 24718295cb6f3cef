//! A run's journal: one versioned JSON object a line, only ever appended to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::{Error, Result, cannot, check_version, files};

const VERSION: u64 = 1;

/// How many bytes are gathered for a write, or read at a time when going backwards.
const CHUNK: usize = 64 * 1024;

/// The writing end of a journal. Dropping it flushes.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    file: File,
    /// Where the last line that was written whole ends.
    end: u64,
    pending: Vec<u8>,
}

impl Journal {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let file = files::open(&path)?;
        let end = sound_end(&file).map_err(cannot("read", &path))?;
        file.set_len(end).map_err(cannot("write", &path))?;
        Ok(Self { path, file, end, pending: Vec::new() })
    }

    /// Buffers a line with `"v"` and the record's own fields.
    pub fn append(&mut self, record: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(record).map_err(cannot("write", &self.path))?;
        let fields = json
            .strip_prefix('{')
            .ok_or("a record must be an object")
            .map_err(cannot("write", &self.path))?;
        let comma = if fields == "}" { "" } else { "," };
        writeln!(self.pending, "{{\"v\":{VERSION}{comma}{fields}").map_err(cannot("write", &self.path))?;
        if self.pending.len() >= CHUNK { self.flush() } else { Ok(()) }
    }

    /// In bytes, with the lines that are still buffered.
    pub(crate) fn size(&self) -> u64 {
        self.end + self.pending.len() as u64
    }

    /// Hands the lines to the system, so that they outlive the process.
    pub fn flush(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        // After a write that failed halfway (a full disk), the next starts over at the same place.
        self.file.seek(SeekFrom::Start(self.end)).map_err(cannot("write", &self.path))?;
        self.file.write_all(&self.pending).map_err(cannot("write", &self.path))?;
        self.end += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    /// Puts the lines on the disk, so that they outlive a loss of power.
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.file.sync_data().map_err(cannot("write", &self.path))
    }

    /// Streams the records. Blank lines and a torn last line are left out; damage anywhere else is an error.
    pub fn read<T: DeserializeOwned>(
        path: impl AsRef<Path>,
    ) -> Result<impl Iterator<Item = Result<T>> + 'static> {
        let path = path.as_ref().to_owned();
        let lines = sound_part(&path)?.split(b'\n').zip(1..);
        let lines = lines.filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
        Ok(lines.map(move |(line, number)| parse(&path, number, &line.map_err(cannot("read", &path))?)))
    }

    /// The first and the last record, without reading those between.
    pub fn ends<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<(Option<T>, Option<T>)> {
        let path = path.as_ref();
        let mut reader = sound_part(path)?;
        let end = reader.limit();
        if end == 0 {
            return Ok((None, None));
        }
        let mut first = Vec::new();
        reader.read_until(b'\n', &mut first).map_err(cannot("read", path))?;
        let last = line_before(reader.get_ref().get_ref(), end).map_err(cannot("read", path))?;
        let first = parse(path, 1, &first)?;
        match parse(path, 0, &last) {
            Ok(last) => Ok((Some(first), Some(last))),
            // Only reading from the start can give the line's number.
            Err(error) => Err(Self::read::<T>(path)?.find_map(Result::err).unwrap_or(error)),
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Err(error) = self.flush() {
            tracing::warn!("{error}");
        }
    }
}

fn parse<T: DeserializeOwned>(path: &Path, line: usize, text: &[u8]) -> Result<T> {
    let damaged = |cause: String| Error::Damaged { path: path.into(), line, cause };
    let mut fields: Map<String, Value> = serde_json::from_slice(text).map_err(|e| damaged(e.to_string()))?;
    let version = fields.shift_remove("v").and_then(|version| version.as_u64());
    check_version(path, version.ok_or_else(|| damaged("it has no version `v`".into()))?, VERSION)?;
    serde_json::from_value(fields.into()).map_err(|e| damaged(e.to_string()))
}

/// Reads from the start up to a torn last line.
fn sound_part(path: &Path) -> Result<Take<BufReader<File>>> {
    let mut file = File::open(path).map_err(cannot("open", path))?;
    let end = sound_end(&file).map_err(cannot("read", path))?;
    file.rewind().map_err(cannot("read", path))?;
    Ok(BufReader::new(file).take(end))
}

/// The file's length, less its last line if that is unfinished or no JSON.
fn sound_end(file: &File) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let last = line_before(file, length)?;
    let whole = last.ends_with(b"\n") && serde_json::from_slice::<IgnoredAny>(&last).is_ok();
    Ok(if whole { length } else { length - last.len() as u64 })
}

/// The line that ends at `end`, with its line break if it has one.
fn line_before(mut file: &File, end: u64) -> io::Result<Vec<u8>> {
    let mut size = CHUNK as u64;
    loop {
        let start = end.saturating_sub(size);
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.take(end - start).read_to_end(&mut tail)?;
        match tail[..tail.len().saturating_sub(1)].iter().rposition(|&byte| byte == b'\n') {
            Some(at) => return Ok(tail.split_off(at + 1)),
            None if start == 0 => return Ok(tail),
            None => size *= 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn written(records: &[Value]) -> tempfile::TempPath {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut journal = Journal::open(path.to_path_buf()).unwrap();
        records.iter().for_each(|record| journal.append(record).unwrap());
        path
    }

    fn read(path: &Path) -> Result<Vec<Value>> {
        Journal::read(path)?.collect()
    }

    #[test]
    fn torn_at_any_byte_it_keeps_the_whole_lines_and_goes_on() {
        let records = [json!({"text": "zoë\n"}), json!({}), json!({"n": 3})];
        let path = written(&records);
        let bytes = std::fs::read(&path).unwrap();
        assert!(bytes.ends_with(b"{\"v\":1}\n{\"v\":1,\"n\":3}\n"));
        for cut in 0..=bytes.len() {
            std::fs::write(&path, &bytes[..cut]).unwrap();
            let whole = &records[..bytes[..cut].iter().filter(|&&byte| byte == b'\n').count()];
            assert_eq!(read(&path).unwrap(), whole);
            assert_eq!(Journal::ends(&path).unwrap(), (whole.first().cloned(), whole.last().cloned()));

            Journal::open(path.to_path_buf()).unwrap().append(&records[2]).unwrap();
            assert_eq!(read(&path).unwrap(), [whole, &records[2..]].concat());
        }
    }

    #[test]
    fn finds_a_last_line_longer_than_a_chunk() {
        let records = [json!({"n": 1}), json!({"text": "x".repeat(3 * CHUNK)})];
        assert_eq!(Journal::ends::<Value>(&written(&records)).unwrap().1.unwrap(), records[1]);
    }

    #[test]
    fn damage_is_an_error_except_in_the_last_line() {
        let path = written(&[]);
        std::fs::write(&path, "{\"v\":1}\r\n \r\n\0\0\0\n").unwrap();
        assert_eq!(read(&path).unwrap(), [json!({})]);
        std::fs::write(&path, "{\"v\":1}\n{\"v\n{\"v\":1}\n").unwrap();
        assert!(matches!(read(&path), Err(Error::Damaged { line: 2, .. })));
        std::fs::write(&path, "{\"v\":2}\n").unwrap();
        assert!(matches!(read(&path), Err(Error::Newer { found: 2, .. })));
    }
}
