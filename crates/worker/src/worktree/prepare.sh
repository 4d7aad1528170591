# Readies a worktree for a task. Standard input has a line "<ref> <commit>" for each remote branch.
objects=$1 is_idle=$2 has_new_settings=$3 name=$4 email=$5 origin=$6
wanted=$(cat)

# The vignoble may have been moved.
alternates=.git/objects/info/alternates
if [ -f $alternates ] && ! { IFS= read -r old <$alternates && [ "$old" = "$objects" ]; }; then
    printf '%s\n' "$objects" >$alternates
fi
read_head

if [ "$is_idle" ]; then
    find .git -name objects -prune -o -type f \( -name '*.lock' -o -name packed-refs.new \) -exec rm -f {} +
fi
if [ "$has_new_settings" ]; then
    git config --replace-all user.name "$name"
    git config --replace-all user.email "$email"
    git config --replace-all remote.origin.url "$origin"
fi

present=$(git for-each-ref --format='%(refname) %(objectname)' refs/remotes/origin/)
[ "$present" != "$wanted" ] || exit 0
# Removals go first and on their own: git cannot turn a/b into a in one step.
printf '%s\n' "$present" | while read -r ref _; do
    case $wanted in *"$ref "*) ;; *) [ -z "$ref" ] || printf 'delete %s\n' "$ref" ;; esac
done | git update-ref --no-deref --stdin
printf '%s\n' "$wanted" | sed -n 's/^refs/update &/p' | git update-ref --no-deref --stdin
