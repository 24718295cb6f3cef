//! Opens the SQLite files that several processes share.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

use super::{Result, cannot, check_version, files};

/// Makes the file and its tables if there are none. `synchronous` is the value of SQLite's pragma.
pub(super) fn open(path: &Path, schema: &str, version: u32, synchronous: &str) -> Result<Connection> {
    let folder = path.parent().unwrap_or(path);
    files::make_folder(folder)?;
    // SQLite does not wait its turn when it switches a new database to WAL, so openers queue here.
    let turn = files::open(&folder.join("lock"))?;
    turn.lock().map_err(cannot("lock", folder))?;
    let db = connect(path, schema, version, synchronous);
    turn.unlock().map_err(cannot("unlock", folder))?;
    db
}

fn connect(path: &Path, schema: &str, version: u32, synchronous: &str) -> Result<Connection> {
    // SQLite would make the file readable by all. One that exists must not be touched: closing it would
    // drop the locks of this process's other connections.
    if !path.exists() {
        files::open(path)?;
    }
    let db = Connection::open(path).map_err(cannot("open", path))?;
    let prepare = || -> rusqlite::Result<u32> {
        db.busy_timeout(Duration::from_secs(60))?;
        db.execute_batch(&format!("PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = ON;"))?;
        let found = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if found == 0 {
            db.pragma_update(None, "journal_mode", "WAL")?;
            db.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;"))?;
        }
        Ok(found)
    };
    check_version(path, prepare().map_err(cannot("open", path))?.into(), version.into())?;
    Ok(db)
}
