# shellcheck shell=sh
# The chores of worktree.rs. Findings go to descriptor 3 as "tag value" lines; git and its hooks talk to stderr.
set -eu
exec 3>&1 1>&2
export GIT_EDITOR=:
git_dir=$(git rev-parse --git-dir)

# Reports the files on standard input as conflicts; fails if there are none.
conflicts() {
    sed 's/^/conflict /' | grep . >&3
}

refused() {
    echo refused >&3
    exit 0
}

unmerged_files() {
    git -c core.quotePath=false diff --name-only --diff-filter=U
}

# The files whose conflict markers come from neither side of the merge.
marked_files() {
    for side in HEAD MERGE_HEAD; do
        git -c core.quotePath=false diff --name-only -G'^(<{7}|>{7}) ' "$side" --
    done | sort | uniq -d
}

commit_leftovers() {
    if [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ]; then
        echo "(a rebase is unfinished: continue it or abort it)" | conflicts
        exit 0
    elif [ -f "$git_dir/MERGE_HEAD" ]; then
        if marked_files | conflicts; then exit 0; fi
        git add --all
        # A commit-msg hook may refuse the merge's own message, and a repair can change only the one that is given.
        git commit --quiet --no-edit --cleanup=strip || git commit --quiet -m "$1" || refused
    else
        git add --all
        if ! git diff --cached --quiet; then
            git commit --quiet -m "$1" || refused
            echo "committed $(git rev-parse HEAD)" >&3
        fi
    fi
}

# Moves the commits after $2 onto $1, or leaves everything as it was and fails.
replay() {
    [ -z "$(git rev-list --merges "$2..HEAD")" ] || return 1
    : >"$git_dir/PINARD_REBASE"
    git rebase --quiet --onto "$1" "$2" && status=0 || status=1
    undo_own_rebase
    return "$status"
}

# Also cleans up after a rebase that a crash cut short.
undo_own_rebase() {
    if [ -f "$git_dir/PINARD_REBASE" ]; then
        git rebase --abort 2>/dev/null || :
        rm "$git_dir/PINARD_REBASE"
    fi
}

# A conflict is left in the files, for an agent to resolve.
merge() {
    git merge --quiet -m "$2" "$1" && return
    unmerged_files | conflicts || refused
    exit 0
}

report_incoming() {
    git log --reverse --max-count=50 --format='incoming %h %an: %s' "HEAD..$1" -- >&3
}

contains() {
    git merge-base --is-ancestor "$2" "$1"
}

# Where the branch has been, less any move that the next one undid, such as a rebase that was aborted or taken back.
# HEAD's reflog would not do: it also has what was only checked out.
places() {
    here=$(git symbolic-ref --quiet HEAD) || return 0
    git reflog --format=%H "$here" -- | uniq | {
        after='' this=''
        while read -r before; do
            [ "$before" = "$after" ] || echo "$this"
            after=$this this=$before
        done
        echo "$this"
    }
}

# Whether the tip $1 has people's work. What the branch once contained was rewritten here on purpose, and may be forced
# over. $2 is such a tip too, which a worktree that was made anew would not know of.
is_foreign() {
    unseen=$({ places && echo "$2"; } | sed -n 's/^./^&/p' | git rev-list --stdin -1 "$1" ^HEAD) || exit 1
    [ -n "$unseen" ]
}

# Sets tip to the remote branch's, and own to the last commit of HEAD's that was on that branch.
locate() {
    tip=$(git rev-parse --quiet --verify "refs/remotes/origin/$1" || :)
    published=$(git rev-parse --quiet --verify "$2^{commit}" || :)
    own=$tip
    if [ -n "$tip" ] && [ -n "$published" ] && contains HEAD "$published"; then own=$published; fi
}

# Whether a person has rewritten what we had pushed, or taken it back. If so, it says what.
was_rewritten() {
    [ -n "$tip" ] && ! contains "$tip" "$own" || return 1
    git log --reverse --max-count=50 --format='incoming %h was taken off the branch: %s' "$tip..$own" -- >&3
    report_incoming "$tip"
}

# Leaves what HEAD adds to $2 as an unfinished merge on top of $1, with the message $3.
# A plain merge of $1 would bring back the commits that it had replaced.
carry_over() {
    git merge --quiet --no-ff --no-commit -m "$3" "$(git commit-tree -p "$2" -m "$3" "$1^{tree}")" || [ -f "$git_dir/MERGE_HEAD" ]
    git update-ref HEAD "$1"
    # The commit leaves out a parent that HEAD contains.
    git rev-parse "$1^" >"$git_dir/MERGE_HEAD"
    if unmerged_files | conflicts; then exit 0; fi
    commit_leftovers "$3"
}

# Makes one commit with the message $1 of all that GitLab has not seen, unless they all have that message.
hide_messages() {
    git log --format=%B HEAD --not --remotes=origin | grep -qvxF -e "$1" -e '' || return 0
    # shellcheck disable=SC2046 # One word for each commit.
    parents=$(git merge-base --independent $(git rev-list --boundary HEAD --not --remotes=origin | sed -n 's/^-//p'))
    # shellcheck disable=SC2046,SC2086
    git reset --quiet --soft "$(git commit-tree $(printf -- '-p %s ' $parents) -m "$1" 'HEAD^{tree}')"
}

gather() {
    message=$3 merge_message=$4 method=$5 target=refs/remotes/origin/$6 reword=$7
    undo_own_rebase
    commit_leftovers "$message"

    locate "$1" "$2"
    if was_rewritten; then
        # That stands, so only what was never pushed moves.
        replay "$tip" "$own" || carry_over "$tip" "$own" "$message"
    elif [ -n "$tip" ] && is_foreign "$tip" "$published"; then
        report_incoming "$tip"
        replay "$tip" "$own" || merge "$tip" "$merge_message"
    fi
    echo level >&3

    if [ -n "$method" ] && ! contains HEAD "$target"; then
        { [ "$method" = rebase ] && replay "$target" "$target"; } || merge "$target" "$merge_message"
    fi
    [ -z "$reword" ] || hide_messages "$message"
}

inspect() {
    locate "$1" "$2"
    if ! was_rewritten && [ -n "$tip" ] && is_foreign "$tip" "$published"; then report_incoming "$tip"; fi
}

uncommit() {
    git reset --quiet --soft HEAD^
}

start_over() {
    git checkout --quiet --force --no-track -B "$1" "refs/remotes/origin/$2"
    git clean --quiet --force -d
}

"$@"
