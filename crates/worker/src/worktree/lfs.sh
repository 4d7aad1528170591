# Has git-lfs turn pointers into their content, from the objects beside those that the worktree borrows.
command -v git-lfs >/dev/null || exit 0

git config --replace-all filter.lfs.process 'git-lfs filter-process'
git config --replace-all filter.lfs.smudge 'git-lfs smudge -- %f'
git config --replace-all filter.lfs.clean 'git-lfs clean -- %f'
git config --replace-all filter.lfs.required true
# There is no credential here. An object that is not at hand stays a pointer, and Pinard does the uploads.
git config --replace-all lfs.url file:///dev/null
git config --replace-all lfs.skipdownloaderrors true
mkdir -p .git/hooks
[ -e .git/hooks/pre-push ] || { echo '#!/bin/sh' >.git/hooks/pre-push && chmod +x .git/hooks/pre-push; }
# git-lfs reads git's objects by itself, and does not follow the alternates of an alternate.
alternates=.git/objects/info/alternates
IFS= read -r objects <$alternates
if [ -f "$objects/info/alternates" ]; then
    { printf '%s\n' "$objects"; cat "$objects/info/alternates"; } >$alternates.new
    mv -f $alternates.new $alternates
fi

# `git lfs checkout` would bring back the files that a task has deleted, and leave out those that HEAD lacks.
work=.git/pinard-lfs
rm -rf $work
mkdir $work
# shellcheck disable=SC2016 # The inner shells expand it.
{
    git ls-files -z --cached --others --exclude-standard --deduplicate -- ':(attr:filter=lfs)' | xargs -0 sh -c '
        for file do
            [ -f "$file" ] && [ ! -L "$file" ] || continue
            [ "$(head -c 23 "./$file" | tr -d "\000")" != "version https://git-lfs" ] || printf "%s\000" "$file"
        done' sh >$work/pointers
    if [ -s $work/pointers ]; then
        GIT_INDEX_FILE=$work/index git update-index --add -z --stdin <$work/pointers
        GIT_INDEX_FILE=$work/index git checkout-index --all --prefix=$work/content/
        # Git takes a file whose size differs from the index's for modified, unless the index has none.
        xargs -0 git --literal-pathspecs ls-files -z --stage -- <$work/pointers | git update-index -z --index-info
        xargs -0 sh -c 'for file do mv -f "$0/$file" "./$file" || exit; done' $work/content <$work/pointers
        git update-index -q --refresh >/dev/null || :
    fi
}
rm -rf $work
