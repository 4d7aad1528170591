//! What Linux tells of a process.

use std::{fs, time::Duration};

use crate::Result;

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub struct Process(pub u32);

impl Process {
    /// The time of all its threads, and of the children that have ended.
    pub fn cpu(&self) -> Result<Duration> {
        let ticks: u64 = (14..=17).map(|number| self.stat(number)).sum::<Result<_>>()?;
        Ok(TICK * u32::try_from(ticks)?)
    }

    /// It grows with each child that ends, however short its life was.
    pub fn page_faults_of_children(&self) -> Result<u64> {
        self.stat(11)
    }

    pub fn living_children(&self) -> Result<usize> {
        let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(all.filter(|&pid| Self(pid).stat(4).is_ok_and(|parent| parent == u64::from(self.0))).count())
    }

    /// A size such as `VmRSS`, in millions of bytes.
    pub fn megabytes(&self, name: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let size = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1));
        Ok(size.ok_or(format!("/proc shows no {name}"))?.parse::<f64>()? * 1024.0 / 1e6)
    }

    /// A field, numbered as in proc_pid_stat(5). The second is the name, which may hold anything.
    fn stat(&self, number: usize) -> Result<u64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0))?;
        let field = stat.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(number - 3));
        Ok(field.ok_or("/proc shows too short a stat")?.parse()?)
    }
}
