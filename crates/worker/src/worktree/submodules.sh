# Keeps each submodule at the commit that its parent's index names. Git's merges move only the index, and the next
# `git add --all` would take the old checkout for a change and undo them.
# The arguments come in fours, parents first: the parent's folder, and the submodule's path, name and mirror.
unset GIT_DIR GIT_WORK_TREE

# The commit that this script last checked out.
placed_ref=refs/pinard/placed

create() {
    git init --quiet --template= "$dir"
    git -C "$dir" config --replace-all remote.origin.fetch '+refs/remotes/origin/*:refs/remotes/origin/*'
    keep_lfs_pointers "$dir"
}

place() {
    parent=$1 path=$2 name=$3 mirror=$4 dir=$1/$2
    [ -e "$parent/.git" ] || return 0
    entry=$(git -C "$parent" ls-files --stage -- ":(literal)$path" | sed -n 1p)
    placed=
    [ ! -e "$dir/.git" ] || placed=$(git -C "$dir" rev-parse --quiet --verify $placed_ref) || :
    case $entry in
        "160000 "*" 0	"*) wanted=$(printf '%s\n' "$entry" | cut -d' ' -f2) ;;
        "")
            [ -z "$placed" ] || rm -rf "$dir"
            return 0
            ;;
        # A conflict, or plain files by now.
        *) return 0 ;;
    esac

    # No task is working, so these are what a kill left.
    rm -f "$dir"/.git/*.lock
    [ "$placed" ] || create
    # Written each time, since the vignoble may have been moved. With these, a task's own `git submodule update` works.
    git_dir=$(git -C "$dir" rev-parse --absolute-git-dir)
    printf '%s\n' "$mirror/objects" >"$git_dir/objects/info/alternates"
    git -C "$dir" config --replace-all remote.origin.url "$mirror"
    git -C "$parent" config --replace-all "submodule.$name.url" "$mirror"
    [ "$wanted" != "$placed" ] || return 0

    if [ "$placed" ]; then
        at=$(git -C "$dir" rev-parse HEAD)
        # A task has moved it on purpose.
        [ "$at" = "$placed" ] || [ "$at" = "$wanted" ] || return 0
    fi
    if git -C "$dir" cat-file -e "$wanted"; then
        git -C "$dir" checkout --quiet --force --detach "$wanted"
        git -C "$dir" update-ref $placed_ref "$wanted"
    else
        # The daemon could not get it and has said so. An empty folder at least changes nothing.
        rm -rf "$dir"
        mkdir -p "$dir"
    fi
}

while [ $# != 0 ]; do
    place "$1" "$2" "$3" "$4"
    shift 4
done
