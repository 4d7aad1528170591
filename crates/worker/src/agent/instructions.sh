# Lists the instruction files, each followed by a NUL: those of the arguments that exist, and each AGENTS.md below.
for file do
    [ ! -f "$file" ] || printf '%s\0' "$file"
done

if ! git rev-parse --git-dir >/dev/null 2>&1; then
    # Git reads .gitignore only with a repository at hand.
    GIT_DIR=$(mktemp -d) || exit 0
    trap 'rm -rf "$GIT_DIR"' EXIT
    export GIT_DIR GIT_WORK_TREE="$PWD"
    git init --quiet --template= >&2
fi
# With no index, what is committed in an ignored folder is ignored too.
GIT_INDEX_FILE=/nonexistent/index git -c core.fsmonitor=false ls-files -z --others --exclude-standard \
    --exclude=node_modules/ --exclude=site-packages/ -- ':(glob)*/**/AGENTS.md' || :
