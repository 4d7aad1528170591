# Readies a worktree for a task. Standard input has a line "<ref> <id>" for each remote branch and each tag.
objects=$1 is_idle=$2 has_new_settings=$3 name=$4 email=$5 origin=$6
given=.git/pinard-given

# The vignoble may have been moved.
alternates=.git/objects/info/alternates
if [ -f $alternates ] && ! { IFS= read -r old <$alternates && [ "$old" = "$objects" ]; }; then
    printf '%s\n' "$objects" >$alternates
fi
read_head
rm -f $given $given.*
sort >$given
tags=$(sed -n '/^refs.tags/p' $given)


if [ "$is_idle" ]; then
    find .git -name objects -prune -o -type f \( -name '*.lock' -o -name packed-refs.new \) -exec rm -f {} +
fi
if [ "$has_new_settings" ]; then
    git config --replace-all user.name "$name"
    git config --replace-all user.email "$email"
    git config --replace-all remote.origin.url "$origin"
fi

# A repository may have many thousand branches, so only what differs is changed.
sed '/^refs.tags/d' $given >$given.wanted
git for-each-ref --format='%(refname) %(objectname)' refs/remotes/origin/ | sort >$given.present
comm -13 $given.present $given.wanted >$given.new
comm -23 $given.present $given.wanted >$given.old
if [ ! -e .git/packed-refs ] && [ -d .git/refs/heads ] && [ ! -s $given.present ]; then
    { echo '# pack-refs with: sorted '; sed 's/\(.*\) \(.*\)/\2 \1/' $given.new; } >$given.packed
    mv $given.packed .git/packed-refs
elif [ -s $given.new ] || [ -s $given.old ]; then
    # Removals go first and on their own: git cannot turn a/b into a in one step.
    sed 's/ .*//' $given.new >$given.names
    sed 's/ .*//' $given.old | comm -23 - $given.names | sed 's/^/delete /' | git update-ref --no-deref --stdin
    sed 's/^/update /' $given.new | git update-ref --no-deref --stdin
    [ "$(wc -l <$given.new)" -lt 50 ] || git pack-refs --all || :
fi
rm -f $given $given.*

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
