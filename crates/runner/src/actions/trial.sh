# Runs a test command on other files than the change's, and then puts the change back.
#
# The files are those of $base, and then for each three further arguments one of $state: whole if the numbers are "-",
# and else so many of its old lines and its new ones from that number on. With no command, it only puts the change back.
# The exit code is the command's, or 125 if it could not be run.
command=$1 base=$2 state=$3
shift 3

own_git() {
    git --literal-pathspecs -c core.hooksPath=/dev/null "$@"
}
put_back() {
    own_git read-tree --reset -u "$state" && own_git clean -ffdq
}
keep() {
    if [ "$2" != - ]; then
        { own_git cat-file blob "$base:$1" | head -n "$2" && echo && own_git cat-file blob "$state:$1" | tail -n "+$3"; } >"$1"
    elif own_git cat-file -e "$state:$1" 2>/dev/null; then
        own_git checkout --quiet "$state" -- "$1"
    else
        own_git rm --quiet --force --ignore-unmatch -- "$1"
    fi
}
# Nothing is cleaned in between: the old .gitignore may not cover what the tests need.
try() {
    own_git read-tree --reset -u "$base" || return 125
    while [ $# -gt 0 ]; do
        keep "$1" "$2" "$3" || return 125
        shift 3
    done
    # Python would take what it has compiled here for the real file's, if that has the same size and second.
    PYTHONDONTWRITEBYTECODE=1 sh -c "$command"
}

put_back || exit 125
[ "$command" ] || exit 0
try "$@"
status=$?
put_back || exit 125
exit $status
