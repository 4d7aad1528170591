# Makes a worktree in an empty folder, in the state that snapshot.sh recorded.
objects=$1 branch=$2 head=$3 state=$4

git init --quiet --template= --initial-branch="$branch"
mkdir -p .git/hooks .git/info
printf '%s\n' "$objects" >.git/objects/info/alternates
{
    # No gc: it would work on behind a task's back.
    printf '[core]\n\tlogAllRefUpdates = true\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n'
    # Whatever origin's address says, git reaches it through the program git-remote-pinard, which asks the broker.
    printf '[remote "origin"]\n\tvcs = pinard\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
    printf '[push]\n\tdefault = current\n\tautoSetupRemote = true\n'
} >>.git/config
keep_lfs_pointers .
git read-tree --reset -u "$state"
git update-ref -m 'worktree made' HEAD "$head"

# What a developer's own ignore file keeps out of commits. A project that commits such files is left to do so.
rules_for() {
    printf '%s\n' "$1"
    case $1 in node_modules/ | *.egg-info/)
        # Among a test's inputs, these are somebody's work.
        for inputs in fixtures __fixtures__ testdata 'test[-_]data' 'test*/data'; do
            printf '!**/%s/**/%s\n' "$inputs" "$1"
        done
        ;;
    esac
}
for made in node_modules/ .nyc_output/ __pycache__/ '*.pyc' '*.egg-info/' .venv/ .tox/ .nox/ .pytest_cache/ .mypy_cache/ \
    .ruff_cache/ .hypothesis/ .coverage .gradle/ .terraform/ .eslintcache; do
    rules_for "$made" >.git/pinard-rules
    [ -n "$(git ls-files --cached --ignored --exclude-from=.git/pinard-rules | head -n 1)" ] || cat .git/pinard-rules
done >.git/info/exclude
rm .git/pinard-rules
git -c core.quotePath=false ls-files -- ':(glob)**/Cargo.toml' ':(glob)**/pom.xml' | sed 's|[^/]*$|target/|' |
    while IFS= read -r made; do
        [ -e "$made" ] || printf '/%s\n' "$made"
    done | sed 's/[][*?\\]/\\&/g' >>.git/info/exclude
[ "$state" != "$head" ] || exit 0

# shellcheck disable=SC2046 # One word for each parent.
set -- $(git rev-parse "$state^@")
shift
if [ $# = 0 ]; then
    # An ignored file is in a snapshot only because it was added by force, and must stay so.
    git ls-files --cached --ignored --exclude-standard -z >.git/pinard-forced
    git read-tree --reset "$head"
    git update-index --add -z --stdin <.git/pinard-forced
    rm .git/pinard-forced
    exit 0
fi

printf '%s\n' "$@" >.git/MERGE_HEAD
git cat-file commit "$state" | sed -n 's/^message //p' >.git/MERGE_MSG
conflicts=$(git cat-file commit "$state" | sed -n 's/^conflict //p')
[ -n "$conflicts" ] || exit 0
{
    printf '%s\n' "$conflicts" | while read -r mode id stage path; do
        printf '0 %s\t%s\n' "$id" "$path"
    done
    printf '%s\n' "$conflicts" | while read -r mode id stage path; do
        # The base of a criss-cross merge belongs to no commit, so the snapshot lacks it.
        if git cat-file -e "$id"; then printf '%s %s %s\t%s\n' "$mode" "$id" "$stage" "$path"; fi
    done
} | git update-index --index-info
