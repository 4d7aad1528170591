#!/bin/sh
# Usage of check: NAME EXPECTED ORDER [OPTION...], with ";" between the order's lines.
failures=0

check() {
    name=$1 expected=$2 order=$3
    shift 3
    actual=$(echo "$order" | awk '{ gsub(";", "\n"); print }' | sh price.sh "$@" 2>&1)
    if [ "$actual" = "$expected" ]; then
        echo "ok: $name"
    else
        echo "FAILED: $name: expected $expected, got $actual"
        failures=$((failures + 1))
    fi
}

check "lines add up" 77.00 "Morgon,3,14.00;Chablis,2,17.50"
check "VAT is added" 50.40 "Morgon,3,14.00" --vat 20

[ "$failures" -eq 0 ]
