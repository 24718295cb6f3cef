//! The pace of one tenant, shared by all its runs: how long they hold back, and how much they ask.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::{Home, Result, cannot, check_version, files};

const VERSION: u64 = 1;
const MINUTE: u64 = 60;

/// The longest wait that a `Retry-After` can ask for. It keeps sums of times from overflowing.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A small file that each call locks, reads and writes back. Losing it loses nothing that matters.
#[derive(Debug)]
pub struct Pace {
    path: PathBuf,
    /// The file's lock keeps out other processes, but not threads that share this handle.
    file: Mutex<File>,
}

/// In the file: the version and these fields, as little-endian 64-bit words.
struct Record {
    /// In microseconds since 1970. Zero if no hold was ever set.
    held_until: u64,
    /// A ring of seconds since 1970, each with its number of requests.
    seconds: [[u64; 2]; MINUTE as usize],
}

impl Pace {
    pub fn open(home: &Home, tenant: &str) -> Result<Self> {
        let folder = home.path().join("pace");
        files::make_folder(&folder)?;
        let path = folder.join(files::name_for(tenant));
        Ok(Self { file: files::open(&path)?.into(), path })
    }

    /// Asks every run on the tenant to wait. It never shortens a hold.
    pub fn hold(&self, until: SystemTime) -> Result<()> {
        let until = since_1970(until).as_nanos().div_ceil(1000).try_into().unwrap_or(u64::MAX);
        self.update(|record| record.held_until = record.held_until.max(until))
    }

    /// The end of the latest hold, which may have passed.
    pub fn held_until(&self) -> Result<Option<SystemTime>> {
        let until = self.locked(|file| self.read(file))?.held_until;
        Ok((until > 0).then(|| UNIX_EPOCH + Duration::from_micros(until)))
    }

    /// Notes a request, and gives the number that all runs have made in the last minute.
    pub fn count(&self, now: SystemTime) -> Result<u32> {
        let now = since_1970(now).as_secs();
        self.update(|record| {
            let slot = &mut record.seconds[(now % MINUTE) as usize];
            *slot = [now, if slot[0] == now { slot[1].saturating_add(1) } else { 1 }];
            let recent = record.seconds.iter().filter(|[second, _]| now.abs_diff(*second) < MINUTE);
            recent.fold(0u32, |sum, &[_, count]| sum.saturating_add(count as u32))
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Record) -> T) -> Result<T> {
        self.locked(|mut file| {
            let mut record = self.read(file)?;
            let result = change(&mut record);
            let words = [VERSION, record.held_until].into_iter().chain(record.seconds.into_iter().flatten());
            let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
            file.rewind().and_then(|()| file.write_all(&bytes)).map_err(cannot("write", &self.path))?;
            Ok(result)
        })
    }

    fn locked<T>(&self, work: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let file = self.file.lock();
        file.lock().map_err(cannot("lock", &self.path))?;
        let result = work(&file);
        file.unlock().map_err(cannot("unlock", &self.path))?;
        result
    }

    /// Words that a new file lacks read as zero.
    fn read(&self, mut file: &File) -> Result<Record> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(cannot("read", &self.path))?;
        let mut words = bytes.as_chunks().0.iter();
        let mut next = || words.next().map_or(0, |word| u64::from_le_bytes(*word));
        check_version(&self.path, next(), VERSION)?;
        Ok(Record { held_until: next(), seconds: std::array::from_fn(|_| [next(), next()]) })
    }
}

/// How long a `Retry-After` header asks to wait: a number of seconds, or until a date. That is one on the
/// site's clock, which the `Date` header tells.
///
/// A site and its gateway may each send one. They come joined by line breaks or commas, and the longest counts.
pub fn retry_after(header: &str, date: Option<&str>) -> Option<Duration> {
    let date = date.and_then(|date| httpdate::parse_http_date(date.lines().next()?).ok());
    let wait = |value| wait_from(value, date.unwrap_or_else(SystemTime::now));
    header.lines().filter_map(|line| wait(line).or_else(|| line.split(',').filter_map(wait).max())).max()
}

fn wait_from(header: &str, now: SystemTime) -> Option<Duration> {
    let header = header.trim();
    let seconds = if header.chars().all(|c| c.is_ascii_digit() || c == '.') {
        header.parse().ok()?
    } else {
        httpdate::parse_http_date(header).ok()?.duration_since(now).unwrap_or_default().as_secs_f64()
    };
    Some(Duration::from_secs_f64(LONGEST_WAIT.as_secs_f64().min(seconds)))
}

fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::home::tests::home;

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(1_000_000_000 + seconds)
    }

    #[test]
    fn a_hold_reaches_the_tenants_other_runs_and_is_never_shortened() {
        let (_folder, home) = home();
        let [one, two, other] =
            ["http://a", "http://a", "http://b"].map(|tenant| Pace::open(&home, tenant).unwrap());
        one.hold(at(30)).unwrap();
        two.hold(at(10)).unwrap();
        assert_eq!(two.held_until().unwrap(), Some(at(30)));
        assert_eq!(other.held_until().unwrap(), None);
    }

    #[test]
    fn counts_the_last_minute_of_all_runs() {
        let (_folder, home) = home();
        let pace = || Pace::open(&home, "site").unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50).for_each(|_| assert!(pace().count(at(0)).unwrap() <= 200)));
            }
        });
        assert_eq!([59, 60, 500].map(|second| pace().count(at(second)).unwrap()), [201, 2, 1]);
    }

    #[test]
    fn reads_seconds_and_dates() {
        let wait = |header| {
            retry_after(header, Some("Sun, 09 Sep 2001 01:46:40 GMT")).map(|wait| wait.as_secs_f64())
        };
        assert_eq!([" 7 ", "1.5", "0"].map(wait), [Some(7.0), Some(1.5), Some(0.0)]);
        assert_eq!(wait("Sun, 09 Sep 2001 01:47:00 GMT"), Some(20.0));
        assert_eq!(wait("Sat, 08 Sep 2001 01:47:00 GMT"), Some(0.0));
        assert_eq!(["Sunday, 09-Sep-01 01:47:00 GMT", "Sun Sep  9 01:47:00 2001"].map(wait), [Some(20.0); 2]);
        assert_eq!(["5\n30", "30, 5", "30\nSun, 09 Sep 2001 01:47:00 GMT"].map(wait), [Some(30.0); 3]);
        assert_eq!(wait("99999999999999999999999"), Some(LONGEST_WAIT.as_secs_f64()));
        assert_eq!(["", "-1", "soon", "NaN"].map(wait), [None; 4]);
    }
}
