#!/bin/sh
# Every option of price.sh must be described in the README.
awk '
    FILENAME == "README.md" { readme = readme $0 "\n"; next }
    $1 ~ /^--[a-z-]+[)]$/ {
        option = substr($1, 1, length($1) - 1)
        if (!index(readme, "`" option " ")) {
            print "error: README.md does not describe the option " option
            missing = 1
        }
    }
    END { exit missing }
' README.md price.sh
