# Goes before each of the other scripts, which run in the sandbox with the worktree as their folder.
set -eu
export LC_ALL=C GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD" GIT_NO_REPLACE_OBJECTS=1
export GIT_AUTHOR_NAME=Pinard GIT_AUTHOR_EMAIL=pinard@invalid GIT_COMMITTER_NAME=Pinard GIT_COMMITTER_EMAIL=pinard@invalid

git() {
    command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false -c core.safecrlf=false "$@"
}

# Whatever the machine's own settings say, Git LFS files stay pointers until lfs.sh has content for them.
keep_lfs_pointers() {
    for key in process smudge clean; do git -C "$1" config --replace-all "filter.lfs.$key" ''; done
    git -C "$1" config --replace-all filter.lfs.required false
}

# Sets head, head_tree and head_time, or exits with 66 if this is no longer the clone that was made.
# shellcheck disable=SC2034,SC2086 # The other scripts read them; one word for each.
read_head() {
    [ -f .git/objects/info/alternates ] || exit 66
    found=$(git rev-list --max-count=1 --no-commit-header --format='%H %T %ct' HEAD --) || {
        status=$?
        # 128 is git's own verdict. A git that is missing or was killed says nothing of the worktree.
        [ $status = 128 ] && exit 66
        exit $status
    }
    set -- $found
    head=$1 head_tree=$2 head_time=${3:-0}
}

