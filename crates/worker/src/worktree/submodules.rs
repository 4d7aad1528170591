//! Checks submodules out from the mirrors that the daemon has fetched, with no network and no credential.

use std::path::Path;

use pinard_git::Mirror;
use pinard_sandbox::Command;
use pinard_types::TaskError;
use tokio_util::sync::CancellationToken;

use super::{Known, Worktree};

const PLACE: &str = concat!(include_str!("prelude.sh"), include_str!("submodules.sh"));

impl Worktree<'_> {
    /// Brings the submodules in line with the index, unless a task is working.
    pub(super) async fn place_submodules(&self, known: &mut Known) -> Result<(), TaskError> {
        let base = &self.checkout.base;
        if known.submodules.0 != *base {
            known.submodules = (base.clone(), self.list_submodules().await?);
        }
        let args: Vec<_> = known.submodules.1.iter().map(String::as_str).collect();
        if args.is_empty() || !known.is_idle() {
            return Ok(());
        }
        let environment = self.offline(&self.layout.dir);
        let command = Command { cancel: CancellationToken::new(), ..environment.script(PLACE, &args) };
        environment.require("check out the submodules", command).await.map(drop)
    }

    /// The script's arguments. They come from the base commit, and so from no task.
    async fn list_submodules(&self) -> Result<Vec<String>, TaskError> {
        let (mut args, mut parents) = (vec![], vec![(".".to_owned(), self.mirror.clone(), self.checkout.base.clone())]);
        while let Some((folder, parent, commit)) = parents.pop() {
            for submodule in parent.submodules(&commit).await.map_err(TaskError::blocked)? {
                let mirror = Mirror::at(&submodule.mirror);
                if mirror.holds(&submodule.commit).await.map_err(TaskError::blocked)? {
                    let inside = Path::new(&folder).join(&submodule.path).display().to_string();
                    args.extend([folder.clone(), submodule.path, submodule.name, mirror.path().display().to_string()]);
                    parents.push((inside, mirror, submodule.commit));
                }
            }
        }
        Ok(args)
    }
}
