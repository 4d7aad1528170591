# Removes what a command that filled the disk has written since the time $1: the files larger than $2, from the
# worktree and from the folders that follow. A file that git knows is put back as it was.
since=$1 size=$2
shift 2
find "$@" -xdev -type f -newerct "$since" -size "$size" -delete
# shellcheck disable=SC2016 # For the inner shells.
if [ "$size" = +0 ]; then
    git ls-files --others -z | xargs -0 -r sh -c \
        'for name do shift; set -- "$@" "./$name"; done; find "$@" -maxdepth 0 -type f -newerct "$0" -delete' "$since"
else
    find . -xdev -path ./.git -prune -o -type f -newerct "$since" -size "$size" \
        -exec sh -c 'rm -f "$0"; git --literal-pathspecs checkout -q -- "$0"' {} \;
fi
