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

git lfs checkout >&2
# That leaves out what a snapshot has and HEAD has not.
# shellcheck disable=SC2016 # The inner shell expands it.
git ls-files -z --modified --others --exclude-standard -- ':(attr:filter=lfs)' | xargs -0 sh -c '
    for file do
        [ -f "$file" ] && [ ! -L "$file" ] && git lfs pointer --check --file="$file" 2>/dev/null || continue
        git lfs smudge -- "$file" <"$file" >.git/pinard-content && cat .git/pinard-content >"$file"
    done
    rm -f .git/pinard-content' sh
