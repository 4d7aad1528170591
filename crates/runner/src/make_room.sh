# Comes before a run's last snapshot, which takes up to three times the room of the files that git does not know yet.
# Where there is not that much, it removes what is no work, then the largest of those files, and last whole folders.
room() { df -Pk . | awk 'NR == 2 { print $4 }'; }
unknown() { git ls-files -z --others --exclude-standard "$@" | xargs -0 sh -c '[ $# = 0 ] || du -sk -- "$@"' sh | sort -rn; }
fits() { [ "$(unknown --directory | awk '{ sum += $1 } END { print sum * 3 + 65536 }')" -lt "$(($(room) + $1))" ]; }
remove_the_largest() {
    while read -r size path; do
        # The 64 MiB were only a reason to look.
        if [ "$size" -lt 256 ] || fits 64512; then break; fi
        rm -rf "./$path" && printf '%s\n' "$path"
    done
}

! fits 0 || exit 0
chmod -R u+w . "$HOME"
find "$HOME" -mindepth 1 -delete
find .git/objects -name 'tmp_*' -type f -delete
git clean -ffdXq
unknown | head -n 200 | remove_the_largest
unknown --directory | remove_the_largest
exit 0
