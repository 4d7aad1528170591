//! A process group that cannot outlive its owner.

use std::{
    io,
    process::Stdio,
    sync::{LazyLock, mpsc},
    thread,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, Command},
    runtime::Handle,
    sync::oneshot,
};

/// Waits on a pipe that only we hold. The system closes it however we end, also on SIGKILL.
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM; read -r _; kill -s KILL 0";

/// A process group that is killed when this value is dropped, or when this process dies.
pub(crate) struct Group {
    id: Pid,
    /// Leads the group. Until it is reaped, the id cannot pass to a stranger.
    _watchdog: Child,
}

impl Group {
    /// Starts `command` in a new group. The watchdog starts first, so that the command is never unwatched.
    pub async fn spawn(mut command: Command) -> io::Result<(Self, Child)> {
        on_lasting_thread(move || {
            let mut watchdog = Command::new("/bin/sh");
            watchdog.args(["-c", WATCHDOG]).env_clear().current_dir("/").process_group(0);
            let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            let id = watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
            let group = Self { id: id.ok_or(io::ErrorKind::NotFound)?, _watchdog: watchdog };
            let child = command.process_group(group.id.as_raw_nonzero().get()).kill_on_drop(true).spawn()?;
            Ok((group, child))
        })
        .await
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if the whole group has ended already.
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

type Job = Box<dyn FnOnce() + Send>;

/// Bubblewrap's `--die-with-parent` fires when the *thread* that spawned it ends, and a runtime's threads come and go.
async fn on_lasting_thread<T: Send + 'static>(job: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        // Without the thread the channel closes, which each caller then reports.
        let _ = thread::Builder::new().name("spawner".into()).spawn(|| jobs.into_iter().for_each(|job| job()));
        sender
    });
    let (sender, result) = oneshot::channel();
    let runtime = Handle::current();
    let _ = JOBS.send(Box::new(move || {
        let _context = runtime.enter();
        let _ = sender.send(job());
    }));
    result.await.map_err(|_| io::Error::other("the thread that starts processes is gone"))?
}
