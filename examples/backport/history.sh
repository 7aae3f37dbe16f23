#!/bin/sh
# Makes a history in a copy of this folder, and pushes it to a new remote beside that.
set -eu
cd "$(dirname "$0")"
if git ls-files --error-unmatch history.sh >/dev/null 2>&1; then
    echo "This folder is in a repository already. Run history.sh in a fresh copy of it." >&2
    exit 1
fi
# The replies name commits, so neither your settings nor your clock may reach their ids.
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Example GIT_AUTHOR_EMAIL=example@example.com GIT_AUTHOR_DATE=2025-01-01T12:00:00Z
export GIT_COMMITTER_NAME=Example GIT_COMMITTER_EMAIL=example@example.com GIT_COMMITTER_DATE=2025-01-01T12:00:00Z

commit() { git add ./*.py && git commit -q -m "$1"; }
git init -q -b main --object-format=sha1

cat > stats.py <<'END'
def mean(numbers):
    return sum(numbers) / len(numbers)
END
commit "Add mean"
git branch release-1

git mv stats.py averages.py
commit "Rename stats to averages"

cat > averages.py <<'END'
def mean(numbers):
    return sum(numbers) / len(numbers) if numbers else 0
END
commit "Give 0 as the mean of no numbers"

echo "from statistics import median" > middle.py
commit "Add median"

git add -A && git commit -q -m "Add the mission"
git clone -q --bare . "$PWD.git"
git remote add origin "$PWD.git" && git fetch -q origin
