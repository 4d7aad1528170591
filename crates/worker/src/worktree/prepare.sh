# Readies a worktree for a task. Standard input has a line "<ref> <id>" for each remote branch, and then each tag.
objects=$1 is_idle=$2 has_new_settings=$3 name=$4 email=$5 origin=$6
given=$(cat)
wanted=$(printf '%s\n' "$given" | sed '/^refs.tags/,$d')
tags=$(printf '%s\n' "$given" | sed -n '/^refs.tags/p' | sort)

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

# One tag that cannot be set, as when a task has made v1/x and the project gets v1, must not keep out the others.
change_tags() {
    orders=$(cat)
    [ -z "$orders" ] || printf '%s\n' "$orders" | git update-ref --no-deref --stdin ||
        printf '%s\n' "$orders" | while read -r order; do
            printf '%s\n' "$order" | git update-ref --no-deref --stdin || :
        done
}
# Only what has changed since the last list is touched, so a task's own tags stay.
last=.git/pinard-tags
[ -f $last ] || echo >$last
if [ "$tags" != "$(cat $last)" ]; then
    printf '%s\n' "$tags" | comm -23 $last - | sed -n 's/^\(refs[^ ]*\) .*/delete \1/p' | change_tags
    printf '%s\n' "$tags" | comm -13 $last - | sed -n 's/^refs/update &/p' | change_tags
    # Thousands of loose refs would slow every git command.
    git pack-refs || :
    printf '%s\n' "$tags" >$last.new
    mv -f $last.new $last
fi

present=$(git for-each-ref --format='%(refname) %(objectname)' refs/remotes/origin/)
[ "$present" != "$wanted" ] || exit 0
# Removals go first and on their own: git cannot turn a/b into a in one step.
printf '%s\n' "$present" | while read -r ref _; do
    case $wanted in *"$ref "*) ;; *) [ -z "$ref" ] || printf 'delete %s\n' "$ref" ;; esac
done | git update-ref --no-deref --stdin
printf '%s\n' "$wanted" | sed -n 's/^refs/update &/p' | git update-ref --no-deref --stdin
