# Makes the file $1 hold the $2 bytes of standard input, or leaves it as it was. Prints "excluded" if it is ignored
# by a rule in .git/info/exclude.
fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

case $1 in /*) file=$1 ;; *) file=./$1 ;; esac
# A link stays a link, and what it leads to is replaced.
hops=0
while [ -L "$file" ]; do
    [ $((hops += 1)) -le 40 ] || fail 'it is a loop of symbolic links'
    target=$(readlink "$file") || exit
    case $target in /*) file=$target ;; *) file=${file%/*}/$target ;; esac
done
case $file in */ | */. | */..) fail 'that names a folder' ;; esac
if [ -e "$file" ]; then
    [ -f "$file" ] || fail 'it is not a regular file'
    [ -w "$file" ] || fail 'it is read-only'
fi

# Only a rename within one file system is all or nothing. Git never adds anything named .git, so not even what a kill
# leaves here can be committed.
mkdir -p "${file%/*}/" && folder=$(mktemp -d "${file%/*}/.pinard-XXXXXX") || exit
trap 'rm -rf "$folder"' EXIT
staged=$folder/.git
# The copy is for the mode and the owner.
[ ! -e "$file" ] || cp -p "$file" "$staged" || exit
cat >"$staged" || exit
# A kill of the daemon looks like the end of the input.
[ "$(wc -c <"$staged")" -eq "$2" ] || fail 'the content did not arrive whole'
mv -f "$staged" "$file" || exit

rule=$(git -C "${file%/*}/" -c core.fsmonitor=false check-ignore --verbose -- "./${file##*/}" 2>/dev/null)
case $rule in
    .git/info/exclude:*:!*) ;;
    .git/info/exclude:*) echo excluded ;;
esac
