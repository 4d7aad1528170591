//! Chooses what goes wrong, and kills and restarts the daemon.

use std::{
    collections::{BTreeMap, HashMap},
    fmt, io,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use fastrand::Rng;
use tokio::process::Child;

use super::witness::Witness;
use crate::world::{
    Home, eventually,
    proxy::{Fate, Faults, Peer, is_write, kind},
};

/// The longest that the daemon lives if no write gets it killed.
const LONGEST_LIFE: Duration = Duration::from_secs(6);
const LONGEST_BLOCK: Duration = Duration::from_secs(2);

pub struct Saboteur(Mutex<State>);

struct State {
    dice: Rng,
    kills_left: usize,
    /// Kills by chance are so many times rarer, so that work on a slow forge gets far enough to meet them.
    rarity: u32,
    /// Held while it has not been killed.
    daemon: Option<Child>,
    killed: Option<Child>,
    /// How often each kind of write has been seen.
    writes: HashMap<String, usize>,
    silence: Silence,
    blocked_until: Instant,
    tally: Tally,
}

#[derive(PartialEq, Eq)]
enum Silence {
    Over,
    Wanted,
    Begun,
}

impl Saboteur {
    pub fn new(seed: u64, kills: usize, rarity: u32) -> Self {
        let (dice, writes, tally) = (Rng::with_seed(seed), HashMap::new(), Tally::default());
        Self(Mutex::new(State {
            dice,
            kills_left: kills,
            rarity,
            daemon: None,
            killed: None,
            writes,
            silence: Silence::Over,
            blocked_until: Instant::now(),
            tally,
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn tally(&self) -> Tally {
        self.state().tally.clone()
    }

    /// Runs one daemon after another until the kills are used up. It fails if one ends in any other way.
    pub async fn rage(&self, home: &Home, with_silence: bool, witness: &mut Witness) -> Result<(), String> {
        let mut dice = self.state().dice.fork();
        let longest_life = LONGEST_LIFE * self.state().rarity;
        self.state().silence = if with_silence { Silence::Wanted } else { Silence::Over };
        while self.state().kills_left > 0 {
            self.state().daemon = Some(home.spawn_daemon(home.command(&["daemon"])));
            if eventually(async || (self.state().silence == Silence::Over).then_some(())).await.is_none() {
                self.kill("at a random moment").unwrap();
                self.state().kills_left = 0;
                return Err("the daemon waits for ever for a forge that is silent".into());
            }
            tokio::select! {
                _ = eventually(async || self.state().daemon.is_none().then_some(())) => {}
                () = super::a_while(&mut dice, longest_life) => {}
            }
            self.kill("at a random moment").unwrap();
            let mut killed = self.state().killed.take().unwrap();
            if let Some(code) = killed.wait().await.unwrap().code() {
                self.state().kills_left = 0;
                return Err(format!("the daemon ended by itself, with {code}"));
            }
            witness.look(home);
            super::restarts::retry(home).await;
        }
        Ok(())
    }
}

impl Faults for Saboteur {
    /// SIGKILL, unless the daemon has had it already.
    fn kill(&self, moment: &str) -> io::Result<()> {
        let mut state = self.state();
        let Some(mut daemon) = state.daemon.take() else { return Ok(()) };
        daemon.start_kill()?;
        state.killed = Some(daemon);
        state.kills_left -= 1;
        state.tally.count(&format!("kills {moment}"), 1);
        Ok(())
    }

    fn silence_is_over(&self) {
        self.state().silence = Silence::Over;
    }

    fn decide(&self, peer: Peer, line: &str) -> Fate {
        let mut state = self.state();
        // In a campaign, every request to GraphQL is a query.
        let is_write = peer != Peer::Model && is_write(line) && kind(line) != "POST graphql";
        let fate = match state.silence {
            // A daemon that has yet to reach the forge once takes a fault for a wrong address, and says so.
            _ if state.kills_left == 0 || (state.writes.is_empty() && !is_write) => Fate::Pass,
            Silence::Wanted if is_write => {
                (state.silence, _) = (Silence::Begun, state.writes.entry(kind(line)).or_default());
                Fate::Silence
            }
            Silence::Wanted | Silence::Begun => Fate::Pass,
            Silence::Over if peer != Peer::Model && Instant::now() < state.blocked_until => Fate::Blocked,
            Silence::Over if is_write => state.fate_of_write(line),
            Silence::Over => state.fault(if peer == Peer::Model { 0.2 } else { 0.02 }),
        };
        let name = format!("{fate:?}");
        if !name.starts_with("Kill") && name != "Pass" {
            let name = if let Fate::Stall(_) = fate { "Stall" } else { &name };
            state.tally.count(&format!("faults of {peer:?}: {name}"), 1);
        }
        fate
    }
}

impl State {
    /// Each kind of write is first killed before, and then after. From there on it is left to chance.
    fn fate_of_write(&mut self, line: &str) -> Fate {
        // The status note is edited so often that it would use up all the kills.
        let odds = if ["PUT issues/notes", "PATCH issues/comments"].contains(&&*kind(line)) { 60 } else { 12 };
        let seen = self.writes.entry(kind(line)).or_default();
        *seen += 1;
        match (*seen, self.dice.u32(..odds * self.rarity)) {
            (1, _) | (3.., 0) => Fate::KillBefore,
            (2, _) | (_, 1 | 2) => Fate::KillAfter,
            (_, 3) => Fate::KillDuring(Duration::from_secs(2).mul_f64(self.dice.f64())),
            (_, 4) => {
                self.blocked_until = Instant::now() + LONGEST_BLOCK.mul_f64(self.dice.f64());
                Fate::Blocked
            }
            _ => self.fault(0.2),
        }
    }

    fn fault(&mut self, chance: f64) -> Fate {
        if self.dice.f64() >= chance {
            return Fate::Pass;
        }
        match self.dice.u32(..12) {
            0 => Fate::Refuse(429),
            1..=3 => Fate::Refuse([500, 502, 503][self.dice.usize(..3)]),
            4 | 5 => Fate::ErrorAfter(502),
            6..=8 => Fate::LoseReply,
            9 | 10 => Fate::CutBody,
            _ => Fate::Stall(Duration::from_secs(2).mul_f64(self.dice.f64())),
        }
    }
}

/// What a campaign has been through.
#[derive(Clone, Default)]
pub struct Tally(BTreeMap<String, usize>);

impl Tally {
    pub fn count(&mut self, what: &str, more: usize) {
        *self.0.entry(what.into()).or_default() += more;
    }

    pub fn add(&mut self, other: Self) {
        other.0.iter().for_each(|(what, more)| self.count(what, *more));
    }

    pub fn has_killed_around(&self, write: &str) -> bool {
        ["before", "after"].iter().all(|moment| self.0.contains_key(&format!("kills {moment} {write}")))
    }

    pub fn kills(&self) -> usize {
        self.0.iter().filter(|(what, _)| what.starts_with("kills")).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:6} {what}"))
    }
}
