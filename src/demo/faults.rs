//! The ways in which the forum can misbehave, and the choice of when it does.

use std::fmt;

use serde::Serialize;

/// When the forum misbehaves. Faults strike only on the pages of signed-in members.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Faults {
    #[default]
    Off,
    /// Each fault once: the first five as forms are asked for, the others as forms are submitted, in the
    /// order of [`Fault::ALL`]. Two submissions that have to succeed are enough to meet them all.
    Once,
    /// Each request meets one of the faults that fit it, with the chance `rate` (0 to 1). The same seed and
    /// the same requests give the same faults.
    Random { seed: u64, rate: f64 },
}

/// One way to misbehave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The request is answered 429, with `Retry-After`, and has no effect.
    RateLimit,
    /// The login ends, and the request is sent on to the sign-in page.
    LoginExpires,
    /// A modal dialog opens while the form is being filled in.
    Modal,
    /// As the pointer reaches the submit button, another button takes its place.
    Shift,
    /// The submit button is several screens down.
    OffScreen,
    /// The submission is answered 502, and is not stored.
    Lost,
    /// The submission is stored, and answered with the very same 502.
    StoredButError,
    /// The submission is stored, and the connection closes without an answer.
    StoredButDropped,
}

/// What a member's request is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Page,
    Form,
    Submission,
}

impl Fault {
    pub const ALL: [Self; 8] = [
        Self::RateLimit,
        Self::LoginExpires,
        Self::Modal,
        Self::Shift,
        Self::OffScreen,
        Self::Lost,
        Self::StoredButError,
        Self::StoredButDropped,
    ];

    /// Where it strikes when each fault comes once.
    fn usual_occasion(self) -> Occasion {
        match self {
            Self::Lost | Self::StoredButError | Self::StoredButDropped => Occasion::Submission,
            _ => Occasion::Form,
        }
    }

    fn fits(self, occasion: Occasion) -> bool {
        matches!(self, Self::RateLimit | Self::LoginExpires) || self.usual_occasion() == occasion
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RateLimit => "the site answered 429",
            Self::LoginExpires => "the login expired",
            Self::Modal => "a modal dialog interrupted",
            Self::Shift => "the page shifted under the click",
            Self::OffScreen => "the button was off screen",
            Self::Lost => "a submission was lost",
            Self::StoredButError => "a submission was stored, but answered 502",
            Self::StoredButDropped => "a submission was stored, and the connection dropped",
        })
    }
}

/// Picks the fault for each request, and remembers it.
pub(crate) struct Saboteur {
    faults: Faults,
    dice: fastrand::Rng,
    pub sprung: Vec<Fault>,
}

impl Saboteur {
    pub fn new(faults: Faults) -> Self {
        let seed = if let Faults::Random { seed, .. } = faults { seed } else { 0 };
        Self { faults, dice: fastrand::Rng::with_seed(seed), sprung: Vec::new() }
    }

    pub fn strike(&mut self, occasion: Occasion) -> Option<Fault> {
        let mut all = Fault::ALL.into_iter();
        let fault = match self.faults {
            Faults::Once => {
                all.find(|fault| fault.usual_occasion() == occasion && !self.sprung.contains(fault))
            }
            Faults::Random { rate, .. } if self.dice.f64() < rate => {
                self.dice.choice(all.filter(|fault| fault.fits(occasion)).collect::<Vec<_>>())
            }
            Faults::Off | Faults::Random { .. } => None,
        };
        self.sprung.extend(fault);
        fault
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sprung(seed: u64, rate: f64) -> Vec<Fault> {
        let mut saboteur = Saboteur::new(Faults::Random { seed, rate });
        for occasion in [Occasion::Page, Occasion::Form, Occasion::Submission].repeat(200) {
            assert!(saboteur.strike(occasion).is_none_or(|fault| fault.fits(occasion)));
        }
        saboteur.sprung
    }

    #[test]
    fn random_faults_follow_the_seed_and_the_rate() {
        assert_eq!(sprung(1, 0.25), sprung(1, 0.25));
        assert_ne!(sprung(1, 0.25), sprung(2, 0.25));
        assert!((100..200).contains(&sprung(1, 0.25).len()));
        assert!(Fault::ALL.iter().all(|fault| sprung(1, 0.25).contains(fault)));
        assert_eq!([sprung(1, 0.0).len(), sprung(1, 1.0).len()], [0, 600]);
    }
}
