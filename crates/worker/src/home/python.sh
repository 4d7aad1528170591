# Makes python, python3, pip and pip3 one installation that a task can install into: that of the first python3.
# What it adds goes in $layer/bin, which is near the front of a task's PATH. A Python that does not work is left alone.
# shellcheck disable=SC2154 # files.sh sets the variables.
layer=$own/python
[ ! -e "$layer/ready" ] || exit 0
rm -rf "$layer"
python3=$(command -v python3) && "$python3" -c '' 2>/dev/null || exit 0
folder=${python3%/*}
# Where python is Python 2 and comes first, as in a virtual environment of that age, that is what the user has chosen.
first=$(printf '%s\n' "$PATH" | tr : '\n' | while IFS= read -r it; do
    if [ -x "$it/python" ] || [ -x "$it/python3" ]; then printf %s "$it" && break; fi
done)
if [ "$first" != "$folder" ] && "$first/python" -c 'import sys; sys.exit(sys.version_info[0] != 2)' 2>/dev/null; then
    exit 0
fi

# A read-only virtual environment takes no packages and has no user site, so a new one is laid over it.
over_venv='
import os, shlex, site, subprocess, sys, sysconfig, venv
if sys.prefix == sys.base_prefix or os.access(sysconfig.get_path("purelib"), os.W_OK):
    sys.exit(1)
layer, below = sys.argv[1], os.path.join(sys.prefix, "bin")
python = layer + "/bin/python"
venv.create(layer, symlinks=True)
with open("%s/lib/python%d.%d/site-packages/below.pth" % (layer, *sys.version_info[:2]), "w") as file:
    file.writelines("import site; site.addsitedir(%r)\n" % folder for folder in site.getsitepackages())
# Its scripts, such as pytest, have to see the new packages too.
for name in set(os.listdir(below)) - set(os.listdir(layer + "/bin")):
    script, wrapper = os.path.join(below, name), os.path.join(layer, "bin", name)
    if os.path.isfile(script) and os.access(script, os.R_OK):
        with open(script, "rb") as file:
            start = file.read(500)
        if start.startswith(b"#!") and os.fsencode(below + "/python") in start:
            with open(wrapper, "w") as file:
                file.write("#!/bin/sh\nexec %s %s \"$@\"\n" % (shlex.quote(python), shlex.quote(script)))
            os.chmod(wrapper, 0o755)
if not os.path.exists(layer + "/bin/pip"):
    subprocess.call([python, "-Im", "ensurepip", "--default-pip"])
'
if [ "$is_sandboxed" ] && { [ -f "$folder/../pyvenv.cfg" ] || [ "${folder##*/}" = shims ]; }; then
    if "$python3" -Ic "$over_venv" "$layer" >&2; then folder=$layer/bin && : >"$layer/ready"; else rm -rf "$layer"; fi
fi

python=$folder/python has_dead_shims=
if ! "$python" -c '' 2>/dev/null; then
    # pyenv has a shim for what any of its versions has, whether or not the chosen one does.
    [ ! -e "$python" ] || has_dead_shims=yes
    python=$folder/python3
fi

# Usage: supply NAME PROGRAM ARGUMENTS
supply() {
    [ ! -e "$layer/bin/$1" ] || return 0
    [ "$has_dead_shims" ] || [ "$(command -v "$1")" != "$folder/$1" ] || return 0
    mkdir -p "$layer/bin" &&
        printf '#!/bin/sh\nexec '\''%s'\'' %s "$@"\n' "$(printf %s "$2" | sed "s/'/'\\\\''/g")" "$3" >"$layer/bin/$1" &&
        chmod +x "$layer/bin/$1"
}
# Not to a shim of the same name, which may look on the PATH and find this again.
supply python "$folder/python3" '' && supply pip "$python" '-m pip' && supply pip3 "$folder/python3" '-m pip'
