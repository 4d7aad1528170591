# What sshd runs for the bot's key. It serves a scratch copy of the project, and hands each update on to the simulator
# before it takes it, so that the verdict and all that follows a push are the simulator's.
# Usage: sh gitlab-shell.sh GITLAB-URL-WITH-LOGIN FOLDER
set -eu
printf '%s\n' "$SSH_ORIGINAL_COMMAND" >>"$2/commands"
service=${SSH_ORIGINAL_COMMAND%% *}
project=$(printf '%s\n' "${SSH_ORIGINAL_COMMAND#* }" | tr -d "'")
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null PROJECT_URL="$1$project"

copy=$(mktemp -d "$2/copy.XXXXXX")
git clone --quiet --mirror --template= "$PROJECT_URL" "$copy" </dev/null >&2
mkdir -p "$copy/hooks"
cat >"$copy/hooks/update" <<'HOOK'
#!/bin/sh
said=$(git push --force-with-lease="$1:$2" "$PROJECT_URL" "$3:$1" 2>&1) && exit 0
printf '%s\n' "$said" | sed -n 's/^remote: //p'
exit 1
HOOK
chmod +x "$copy/hooks/update"
exec git "${service#git-}" "$copy"
