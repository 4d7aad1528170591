# shellcheck shell=sh
# For the tests of worktree.rs: bob pushes, the command $1 visits his commit, and the chore $2 of the script $3 runs.
# The branch `published` stands for the last tip that the daemon knows the worktree to have contained.
set -eu
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=work
git config user.name bob
git config user.email bob@example.com
commit() { touch "$1" && git add "$1" && git commit --quiet -m "$1"; }
commit base
git branch published
commit bobs
git update-ref refs/remotes/origin/work HEAD
git checkout --quiet -b mine HEAD^
rm .git/logs/HEAD
commit mine
sh -c "$1" >&2
sh -c "$3" chore "$2" work "$(git rev-parse published)" leftovers merge '' main ''
echo "has $(git ls-files | xargs)"
