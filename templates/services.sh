# Functions that a line of the policy's `services` can call. Each starts an empty, private server on its usual port.

# start_postgres [USER [DATABASE]]: any password will do, and the user may do everything.
start_postgres() {
    PGUSER=${1:-postgres} PGHOST=localhost PGPORT=${PGPORT:-5432}
    export PGUSER PGHOST PGPORT
    unset PGDATA PGSERVICE
    (
        for folder in "$(pg_config --bindir 2>/dev/null)" /usr/lib/postgresql/*/bin; do
            test -x "$folder/initdb" && PATH=$folder:$PATH && break
        done
        data=$(mktemp -d "${TMPDIR:-/tmp}/postgres.XXXXXX") || exit
        # PostgreSQL refuses to run as root.
        as=; test "$(id -u)" = 0 && as="unshare --map-user=1"
        $as true || { echo "PostgreSQL cannot run as root here: be an ordinary user, or list your server's port"; exit 1; }
        options="-h 127.0.0.1 -c unix_socket_directories= -c fsync=off -c dynamic_shared_memory_type=mmap"
        $as initdb --no-sync --auth=trust --encoding=UTF8 --username="$PGUSER" "$data" >/dev/null &&
            $as pg_ctl start --silent --wait -D "$data" -l "$data/log" -o "$options" || { cat "$data/log"; exit 1; }
        test "${2:-$PGUSER}" = postgres || createdb "${2:-$PGUSER}"
    )
}

start_redis() {
    redis-server --bind 127.0.0.1 --save '' --dir "${TMPDIR:-/tmp}" --daemonize yes --pidfile '' >/dev/null || return
    for _ in $(seq 100); do
        redis-cli ping >/dev/null 2>&1 && return
        sleep 0.05
    done
    return 1
}
