# shellcheck shell=sh
# For the tests of worktree.rs: bob pushes, the command $1 visits his commit, and the chore $2 of the script $3 runs.
set -eu
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=work
git config user.name bob
git config user.email bob@example.com
commit() { touch "$1" && git add "$1" && git commit --quiet -m "$1"; }
commit base
commit bobs
git update-ref refs/remotes/origin/work HEAD
git checkout --quiet -b mine HEAD^
rm .git/logs/HEAD
commit mine
sh -c "$1" >&2
sh -c "$3" chore "$2" work "$(git rev-parse mine^)" leftovers merge '' main ''
