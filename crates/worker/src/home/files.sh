# Writes files into the private home: after $1 come their names and texts in turn. One that a task has changed stays.
# shellcheck disable=SC2034 # python.sh follows, and reads it.
is_sandboxed=$1
shift
own=$HOME/.local/share/pinard

while [ $# != 0 ]; do
    file=$HOME/$1 last=$own/given/$1
    mkdir -p "${file%/*}" "${last%/*}" || exit
    if [ ! -s "$file" ] || { [ -f "$file" ] && [ "$(cat "$file")" = "$(cat "$last" 2>/dev/null)" ]; }; then
        rm -f "$file" "$last" && printf %s "$2" >"$file" && printf %s "$2" >"$last" || exit
    fi
    shift 2
done

