#!/bin/sh
# Starts drover with the loader and libraries that came with it. A symbolic link to this file works too.
self=$(readlink -f -- "$0") || exit 1
folder=${self%/*/*}/lib/drover
case $folder in
*[:\;]*) echo "drover: move $folder to a path without a colon or a semicolon" >&2 && exit 1 ;;
esac
exec "$folder/ld.so" --library-path "$folder" "$folder/drover" "$@"
