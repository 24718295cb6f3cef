//! Encrypts what passes through Temporal: inputs, journals, cookies and results.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf;
use ring::rand::{SystemRandom, generate};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Error;

const VARIABLE: &str = "RUTTER_FLEET_KEY";
const SHORTEST_KEY: usize = 32;

/// The format's version, which every sealed text begins with.
const VERSION: &str = "v1.";

/// The longest sealed order or report. Temporal takes 2 MiB in one message, which has a checkpoint in it too.
pub(super) const LARGEST_TEXT: usize = 240 << 10;

pub(super) struct Seal(hkdf::Prk);

/// JSON that is deflated, encrypted for one run, and written in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sealed(pub String);

impl Seal {
    pub fn from_environment() -> Result<Self, Error> {
        Self::new(std::env::var(VARIABLE).unwrap_or_default().trim())
    }

    fn new(key: &str) -> Result<Self, Error> {
        if key.len() < SHORTEST_KEY {
            return Err(Error::Usage(format!(
                "set {VARIABLE} to a random text of {SHORTEST_KEY} characters or more, the same on every \
                 machine of the fleet. `openssl rand -hex 32` makes one"
            )));
        }
        Ok(Self(hkdf::Salt::new(hkdf::HKDF_SHA256, b"rutter fleet").extract(key.as_bytes())))
    }

    /// Each run has a key of its own, so that nothing sealed for one can pass for another's.
    fn key(&self, run: &str) -> LessSafeKey {
        let purpose = [run.as_bytes()];
        LessSafeKey::new(self.0.expand(&purpose, &CHACHA20_POLY1305).expect("the key is short").into())
    }

    pub fn close(&self, run: &str, value: &impl Serialize) -> Sealed {
        let (json, mut bytes) = (serde_json::to_vec(value).expect("it is plain data"), Vec::new());
        DeflateEncoder::new(json.as_slice(), Compression::fast())
            .read_to_end(&mut bytes)
            .expect("it is in memory");
        let nonce: [u8; NONCE_LEN] =
            generate(&SystemRandom::new()).expect("the system has randomness").expose();
        let sealed = self.key(run).seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        sealed.expect("it is far below the cipher's limit");
        Sealed(format!("{VERSION}{}", BASE64_STANDARD.encode([&nonce, bytes.as_slice()].concat())))
    }

    pub fn open<T: DeserializeOwned>(&self, run: &str, sealed: &Sealed) -> Result<T, Error> {
        let other_version = || Error::Usage(format!("run {run} was stored by another version of rutter"));
        let text = sealed.0.strip_prefix(VERSION).ok_or_else(other_version)?;
        let mut bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
        let plain = bytes.split_first_chunk_mut().and_then(|(nonce, rest)| {
            self.key(run).open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()
        });
        let plain =
            plain.ok_or_else(|| Error::Usage(format!("run {run} was submitted with another {VARIABLE}")))?;
        serde_json::from_reader(std::io::BufReader::new(DeflateDecoder::new(&*plain)))
            .map_err(|_| other_version())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_run_open_it() {
        let [seal, other] = ["a", "b"].map(|letter| Seal::new(&letter.repeat(32)).unwrap());
        let sealed = seal.close("one", &"cookie");
        assert_eq!(seal.open::<String>("one", &sealed).unwrap(), "cookie");
        assert_ne!(seal.close("one", &"cookie").0, sealed.0);
        assert!(seal.open::<String>("two", &sealed).is_err());
        assert!(other.open::<String>("one", &sealed).is_err());
        assert!(seal.open::<String>("one", &Sealed(sealed.0[..11].into())).is_err());
        assert!(Seal::new("short").is_err());
    }
}
