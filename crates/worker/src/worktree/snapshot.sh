# Writes the worktree's state as a bundle to standard output, or nothing if it is still "<head> <state>" as in $1.
# The other arguments are the run's own commits that the mirror holds, and standard input has the forge's.
#
# The state is HEAD if all is committed. Otherwise it is a commit of all files that are not ignored, whose parents are
# HEAD and what is being merged, and whose message has the merge's conflicts and message.
# shellcheck disable=SC2154,SC2086 # read_head sets the variables, and $merging is a list of options.
unchanged=$1
shift
read_head

merging=
[ ! -f .git/MERGE_HEAD ] || merging=$(sed 's/^/-p /' .git/MERGE_HEAD)
message=$(
    printf 'Snapshot\n\n'
    if [ "$merging" ]; then
        git -c core.quotePath=true ls-files --unmerged | sed 's/^/conflict /'
        [ ! -f .git/MERGE_MSG ] || sed 's/^/message /' .git/MERGE_MSG
    fi
)

# A copy of the index leaves the real one alone, and spares reading unchanged files. It needs the same timestamp,
# by which git knows which entries to distrust.
export GIT_INDEX_FILE="$GIT_DIR/pinard-index"
add_all() {
    # 1 means that something was skipped, such as a nested repository without a commit.
    git add --all --ignore-errors >&2 || [ $? = 1 ]
}
from_index() {
    cp -p .git/index "$GIT_INDEX_FILE" && add_all
}
from_head() {
    rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock" && git read-tree "$head" && add_all
}
# Another task may remove a file just as git reads it, and the index itself may be missing or damaged.
from_index || from_index || from_index || from_head
tree=$(git write-tree)

state=$head
if [ "$tree" != "$head_tree" ] || [ "$merging" ]; then
    # With HEAD's date, the same state is always the same commit.
    export GIT_AUTHOR_DATE="@$head_time +0000" GIT_COMMITTER_DATE="@$head_time +0000"
    state=$(printf '%s\n' "$message" | git commit-tree --no-gpg-sign -p "$head" $merging "$tree")
fi
[ "$head $state" != "$unchanged" ] || exit 0

# `git bundle` would need a ref in the worktree, and refuses when the mirror has everything already.
printf '# v2 git bundle\n'

printf '%s HEAD\n%s refs/pinard/state\n\n' "$head" "$state"
{
    printf '%s\n' "$state"
    for held do printf '^%s\n^%s^{tree}\n' "$held" "$held"; done
    sed 's/^/^/'
} | git pack-objects --revs --thin --delta-base-offset --stdout --quiet
