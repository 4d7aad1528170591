#!/bin/sh
# Prints the total of an order. Each line of the order is "wine,bottles,price".
set -eu

fail() {
    echo "price.sh: $1" >&2
    exit 2
}

vat=0
while [ $# -gt 0 ]; do
    case $1 in
        --vat) vat=$2; shift 2 ;;
        *) fail "unknown option $1" ;;
    esac
done

LC_ALL=C awk -F, -v vat="$vat" '
    { total += $2 * $3 }
    END { printf "%.2f\n", total * (1 + vat / 100) }
'
