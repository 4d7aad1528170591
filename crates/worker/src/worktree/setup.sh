# Runs the setup command in $1. What it leaves untracked is no part of the change, so git is told to ignore it.
exec >&2
untracked() {
    git -c core.quotePath=false ls-files --others --exclude-standard --directory --no-empty-directory | LC_ALL=C sort
}
# A failed try may have left files, so the first list stays.
before=.git/pinard-before-setup
[ -f $before ] || untracked >$before
/bin/sh -c "$1" || exit
mkdir -p .git/info
untracked | LC_ALL=C comm -13 $before - | sed 's/[][*?\\]/\\&/g; s|^|/|' >>.git/info/exclude
