"""What is known about each program's commands, as named groups of command patterns.

A policy names a group as `@destructive`. An entry is a command pattern, with two additions: `a|b` stands for one entry
with each, and a last operand of `$` means that there are no more operands.
"""

from guardrails.functions.shell.commands.programs import INTERPRETERS


def _entries(text: str) -> tuple[str, ...]:
    return tuple(entry.strip() for line in text.splitlines() for entry in line.split(",") if entry.strip())


_RUNNERS = "npm|pnpm|yarn|bun"

GROUPS = {
    # Formats a disk or stops the machine.
    "machine": _entries("""
        mkfs*|mke2fs|mkswap|newfs*|wipefs|blkdiscard|sgdisk, fdisk|sfdisk|parted !-l !--list
        diskutil erase*|zerodisk|randomdisk|secureerase|partitiondisk|reformat, rm --no-preserve-root
        shutdown|reboot|halt|poweroff, systemctl poweroff|reboot|halt, init|telinit [06]
    """),
    # Needs more rights, or changes accounts, services or the machine's setup.
    "administration": _entries("""
        sudo|doas|su|pkexec, userdel|deluser|groupdel|delgroup|passwd|chpasswd, iptables|ip6tables|ufw, nft flush|delete
        mount *, umount|swapoff, crontab !-l, killall|killall5, pkill -u, pkill .|.[*], chmod -R *777, chmod *+s
        systemctl stop|disable|mask|kill|isolate, service * stop, launchctl unload|bootout|disable
        ip ** del|delete|flush, journalctl --vacuum-time|--vacuum-size|--vacuum-files
        csrutil disable, spctl --master-disable
    """),
    # Discards work, data or infrastructure. `verbs.py` recognises the commands that say so by name.
    "destructive": _entries(f"""
        git $*, git reset --hard, git clean !-n, git checkout|switch -f, git checkout ** .|*[*]*|:/
        git restore ** .|*[*]*|:/ !--staged, git restore ** .|*[*]*|:/ --worktree, git rm -f -r !--cached
        git stash drop|clear, git branch -D, git branch -d -f, git filter-*, git reflog expire|delete, git prune !-n
        git push -f|--force-with-lease|-d|--mirror|--prune !-n, git push ** [+:]* !-n, git update-ref -d
        git gc --prune=now|--prune=all, git worktree remove --force|-f, git submodule deinit --force|-f
        git read-tree --reset -u, git checkout-index -f -a, git lfs prune, git-filter-repo|bfg
        hg purge|strip|rollback, hg revert --all|-a, hg update|up --clean|-C, svn revert -R|--recursive, jj abandon
        svn delete|rm|del ** *://*, git remote remove|rm, git tag -d, git branch -M * *

        shred|srm|wipe, lvremove|vgremove|pvremove|lvreduce, cryptsetup luksformat|lukserase|lukskillslot|luksremovekey
        mdadm --zero-superblock, nvme format|sanitize, hdparm --security-erase, zfs rollback, zpool labelclear
        badblocks -w, virsh undefine, vboxmanage unregistervm, wsl --unregister, tmutil delete*|thinlocalsnapshots

        docker|podman ** prune, docker|podman volume rm|remove, docker|podman rm|rmi|kill *$*, docker|podman rmi -f
        docker|podman image rm|remove -f, docker|podman rm -v|--volumes|--all, docker|podman system reset
        docker|podman machine|stack|service|secret|config|node|swarm rm|remove|leave|reset
        docker|podman compose down|rm -v|--volumes|--rmi, docker-compose|podman-compose down|rm -v|--volumes|--rmi
        kubectl|oc scale|drain, kubectl|oc replace --force, kubectl|oc apply --prune, kubeadm reset
        helm del|un|rollback, nomad ** stop, gh cache delete

        terraform|tofu|terragrunt ** apply -destroy|--destroy, terraform|tofu|terragrunt ** taint|force-unlock
        terraform|tofu|terragrunt state push, pulumi down|dn, aws s3 sync --delete, gsutil ** rsync -d
        aws ** schedule-key-deletion|close-account|disable-key|stop-instances|stop-db-*, rclone sync|move|cleanup|rmdirs
        mc mirror --remove, heroku ** pg:reset|pg:backups:restore|pg:copy|config:unset, railway down
        fly|flyctl ** unset, fly|flyctl scale count 0, gh repo archive, npm|pnpm|yarn ** unpublish|deprecate
        cargo|gem yank, firebase hosting:disable, netlify env:unset, restic|borg ** compact, consul leave

        dropdb|dropuser|pg_dropcluster|pg_resetwal, pg_restore --clean|-c, mysqladmin ** shutdown, flyway ** clean|undo
        redis-cli|valkey-cli ** flush*|del|unlink|shutdown, alembic ** downgrade, goose|dbmate ** down|down-to|reset
        liquibase ** rollback*, migrate ** down, atlas schema clean, drizzle-kit push* --force
        * ** db:schema:load|db:structure:load|db:setup|db:seed:replant|doctrine:fixtures:load|flywayclean|flyway:clean
        * ** manage.py|*/manage.py ** flush, python*|django-admin|manage.py ** migrate * zero
        rabbitmqctl ** reset|force_reset, kafka-* --reset-offsets --execute, celery ** purge
        curl -X=delete ** *:9200*|*:6333*|*:5984*|*:8983*|*:7700*|*:15672*, curl ** *_delete_by_query*
        gh|glab api -X=delete, az rest --method=delete, gpg --delete-secret-keys|--delete-secret-and-public-keys
        conda|mamba|micromamba env remove, sqlite3 ** .restore*, vault ** disable|seal
        doppler secrets unset, {_RUNNERS} ** destroy*|nuke*
    """),
    # Publishes, deploys, or sends something to another machine.
    "publish": _entries(f"""
        git push !-n, git remote set-url, npm pu*|unpublish, pnpm|bun|uv|poetry|hatch|flit|pdm publish, yarn ** publish
        cargo publish !-n, twine upload, gem push, mvn ** deploy, *gradle* ** publish*, dotnet nuget push
        docker|podman ** push, docker --push, helm push|install|upgrade, kubectl apply, pulumi up|update
        terraform|tofu|terragrunt apply, vercel, make ** deploy*|publish*|release
        {_RUNNERS} run deploy*|publish*|release
        gcloud ** deploy, aws s3 cp|sync|mv, gh * create|merge|comment|edit|close|review|upload, gh secret set
        gh workflow run, gh api */* -f|-F !-X=get, gh api gists !-X=get, gh api -f=*mutation*, gh api --input !-X=get
        gh api -X=[pd]*, ssh !-G, scp|sftp, rsync ** *:* !-n, nc !-z, ncat|socat|telnet|sendmail|mail, http p*
        dig ** *$*, nslookup *$*, * deploy
    """),
    # Sends a body with a request.
    "upload": _entries("""
        curl -d|--data-binary|--data-raw|--data-ascii|--data-urlencode !-G, curl --json|-F|--form-string|-T|-K
        curl -d=*@*|--data-binary=*@*|--data-ascii=*@*|--data-urlencode=*@*, curl -X=[pd]*
        wget --post-data|--post-file|--method
    """),
    # Prints a credential.
    "reveal": _entries("""
        gh auth token, gh auth status --show-token, gcloud auth ** print-*, gcloud secrets versions access
        aws configure get|export-*, aws secretsmanager get-*, aws ssm get-parameter* --with-decryption
        az account get-access-token, az keyvault secret show|download, kubectl get secret*, kubectl config view --raw
        security find-*-password|dump-keychain, git credential*, vault read, vault kv get, op read, heroku auth:token
        export -p, declare -x
    """),
    # Reads a repository and changes nothing.
    "git-read": _entries("""
        git log|show|diff|status|blame|grep|shortlog|describe|rev-parse|rev-list|merge-base|name-rev !--output
        git ls-files|ls-tree|cat-file|show-ref|for-each-ref|count-objects|check-ignore|diff-tree|verify-pack|cherry
        git fsck !--lost-found, git worktree|stash list, git stash|reflog|remote show, git remote get-url
        git branch|tag --list|--contains|--merged !-d !-D, git config --get|--get-all|--get-regexp|--list
        git branch|tag|remote|reflog $, git symbolic-ref * $ !-d !--delete
        git config * $ !--unset !--unset-all !--remove-section
    """),
}

_DATABASE_CLIENTS = """psql pgcli mysql mariadb mycli sqlite3 litecli duckdb mongosh mongo cqlsh clickhouse
    clickhouse-client sqlcmd sqlplus snowsql snow bq cockroach usql cypher-shell influx turso wrangler supabase
    prisma trino beeline"""

# Groups that depend on the code that a program is given: the programs, and a regular expression to find in that code.
CODE_GROUPS = {
    "database-change": (
        frozenset(_DATABASE_CLIENTS.split()),
        r"(?i)\b(?:drop\s+\w|truncate\s+[\w\"`]|delete\s+from\b|detach\s+delete\b|update\s+\S+\s+set\b"
        r"|(?:drop\w*|deleteMany|updateMany|remove)\s*\()",
    ),
    "removing-code": (
        INTERPRETERS | {"rails", "artisan", "manage.py", "django-admin"},
        r"\b(?:rmtree|rm_rf?|remove_tree|remove_dir|remove_entry\w*|removeSync|emptyDirSync|rimraf|rmSync)\b"
        r"|\b(?:rm|rmdir|rmdirSync|remove)\([^()]*recursive"
        r"|\bexec(?:ute\w*)?\(\s*\\?[\"'`]+\s*(?i:drop\s+(?:table|database|schema)\s+(?!if\b)|truncate\s|delete\s+from)"
        r"|\.(?:drop_all|drop_database|dropDatabase|flushall|flushdb|delete_all|destroy_all)\b|\.all\(\)\.delete\(",
    ),
}

# Flags with which a command only describes itself or what it would do.
HELP_FLAGS = frozenset({"--help", "-help"})
VERSION_FLAGS = (["--version"], ["-V"], ["-version"])  # as the only argument
DRY_RUN_FLAGS = frozenset({"--dry-run", "--dryrun", "--what-if", "--pretend", "--preview-only"})
# For other programs `-h` may name a host, or mean "halt".
SHORT_HELP_PROGRAMS = frozenset(
    {"git", "gh", "docker", "podman", "kubectl", "helm", "terraform", "tofu", "pulumi", "az", "gcloud", "fly", "vercel"}
)
# These run a task of the project, which may never see the flag or may ignore it.
IGNORE_DRY_RUN = frozenset({"npm run", "npm run-script", "pnpm run", "yarn run", "bun run", "redis-cli", "valkey-cli"})
