//! Which runs each row of a batch has had. A row is known by its values, wherever it stands in whichever file.

use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::{Home, Result, cannot, database};

const VERSION: u32 = 1;

/// `runs` has ids with spaces between them, oldest first. `file`, `number` and `cells` say where the row was
/// last seen and what it looked like. `replaces` is the run of a row that this one seems to be an edit of.
const SCHEMA: &str = "
    CREATE TABLE rows (
        id TEXT PRIMARY KEY, runs TEXT NOT NULL, again INTEGER NOT NULL, replaces TEXT,
        file TEXT NOT NULL, number INTEGER NOT NULL, cells TEXT NOT NULL, seen INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX rows_by_place ON rows (file, number);
    CREATE INDEX rows_by_cells ON rows (file, cells);";

/// Shared by all processes that use one home folder.
pub(crate) struct Roster {
    path: PathBuf,
    db: Connection,
}

/// What is known of one row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Listing {
    /// Its runs since it was last begun anew, oldest first. All but the last have failed.
    pub runs: Vec<String>,
    /// Whether it was begun anew, and so may repeat what was done before.
    pub again: bool,
    /// The run of a row that is gone from the file, and that this one seems to be an edit of.
    pub replaces: Option<String>,
}

impl Roster {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.path().join("batches").join("rows.sqlite");
        // What a loss of power takes from here, the ledger still knows.
        Ok(Self { db: database::open(&path, SCHEMA, VERSION, "NORMAL")?, path })
    }

    /// Does some work that no other process comes between, and of which all is kept or nothing.
    pub fn at_once<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let begun = rusqlite::Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate);
        let transaction = begun.map_err(cannot("write", &self.path))?;
        let result = work()?;
        transaction.commit().map_err(cannot("write", &self.path))?;
        Ok(result)
    }

    pub fn get(&self, id: &str) -> Result<Option<Listing>> {
        let read = |row: &rusqlite::Row| {
            let runs = row.get::<_, String>(0)?.split_whitespace().map(String::from).collect();
            Ok(Listing { runs, again: row.get(1)?, replaces: row.get(2)? })
        };
        let query = self.db.prepare_cached("SELECT runs, again, replaces FROM rows WHERE id = ?");
        query.and_then(|mut query| query.query_row([id], read).optional()).map_err(cannot("read", &self.path))
    }

    /// Changes a row that has been [seen](Self::see).
    pub fn set(&self, id: &str, listing: &Listing) -> Result<()> {
        let update = "UPDATE rows SET runs = ?, again = ?, replaces = ? WHERE id = ?";
        self.write(update, params![listing.runs.join(" "), listing.again, listing.replaces, id])
    }

    /// The number of the latest reading of a file, and how many rows it found. Both are 0 if there was none.
    pub fn last_reading(&self, file: &str) -> Result<(u32, u32)> {
        let query = "SELECT seen, count(*) FROM rows WHERE file = ? GROUP BY seen ORDER BY seen DESC LIMIT 1";
        let found = self.db.query_row(query, [file], |row| Ok((row.get(0)?, row.get(1)?))).optional();
        Ok(found.map_err(cannot("read", &self.path))?.unwrap_or_default())
    }

    /// Notes where a reading of a file has found a row.
    pub fn see(&self, id: &str, file: &str, reading: u32, number: u32, cells: &str) -> Result<()> {
        let upsert = "INSERT INTO rows VALUES (?1, '', 0, NULL, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET file = ?2, number = ?3, cells = ?4, seen = ?5";
        self.write(upsert, params![id, file, number, cells, reading])
    }

    /// The rows that the reading before this one found and this one does not, and that had this number or
    /// these cells. Gives the cells and the runs of each.
    pub fn gone(&self, file: &str, reading: u32, number: u32, cells: &str) -> Result<Vec<(String, String)>> {
        let query = "SELECT cells, runs FROM rows WHERE file = ?1 AND number = ?3 AND seen = ?2 - 1
            UNION SELECT cells, runs FROM rows WHERE file = ?1 AND cells = ?4 AND seen = ?2 - 1";
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
        let query = self.db.prepare_cached(query);
        let found =
            query.and_then(|mut it| it.query_map(params![file, reading, number, cells], read)?.collect());
        found.map_err(cannot("read", &self.path))
    }

    fn write(&self, statement: &str, values: impl rusqlite::Params) -> Result<()> {
        let statement = self.db.prepare_cached(statement);
        statement.and_then(|mut it| it.execute(values)).map(drop).map_err(cannot("write", &self.path))
    }
}
