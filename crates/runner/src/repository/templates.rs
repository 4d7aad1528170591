//! What a merge request's description takes from the repository.

use pinard_policy::{Run, description};

use super::Repository;
use crate::{Error, Result};

impl Repository {
    /// The repository's template for a merge request's description, as it was when the run began.
    ///
    /// One that is not text has stopped the run at its start, unless `mr.template` has changed since. The run's base is
    /// settled by now, so nobody could fix the file for it.
    pub(crate) async fn mr_template(&self, run: &Run) -> Result<Option<String>> {
        let template = self.find_template(run).await?;
        Ok(template.and_then(|text| text.inspect_err(|error| tracing::warn!("{}: {error}", run.id())).ok()))
    }

    /// The inner error is for a template that is not text.
    pub(crate) async fn find_template(&self, run: &Run) -> Result<Option<Result<String>>> {
        let (mirror, wanted) = (self.mirror().await?, self.vigne.mr.template.as_deref());
        let Some(base) = run.base() else { return Ok(None) };
        for path in self.dialect().template_paths(wanted) {
            if let Some(bytes) = mirror.read(base, &path).await? {
                // UTF-16 with no mark passes for UTF-8, but for its zeros.
                let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
                return Ok(Some(text.map(|text| description::template(text, run)).ok_or_else(|| {
                    Error::failed(format!(
                        "the merge request template `{path}` is not UTF-8 text; save it as UTF-8 and push it to `{}`",
                        run.target()
                    ))
                })));
            }
        }
        match wanted {
            Some(name) => Err(Error::failed(format!(
                "`mr.template` is {name}, but `{}` has no such template; add it, or fix the key",
                run.target()
            ))),
            None => Ok(None),
        }
    }

    /// The line that names those of the changed files that decide what CI or Pinard itself runs; empty if there are none.
    pub async fn warning(&self, changed_files: &[String]) -> Result<String> {
        let project = self.project().await?;
        Ok(description::warning(changed_files, |path| self.dialect().is_ci_file(path, &project)))
    }
}
